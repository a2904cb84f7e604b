"""How well the evidence check tells honest digests from faulty ones."""
