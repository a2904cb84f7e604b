"""Writes `catalogue.tsv` from the model tables of pi-ai, which npm fetches.

python3 assets/models/generate.py [VERSION]
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PACKAGE = "@earendil-works/pi-ai"
# Outrider's name for each provider, and the package's.
PROVIDERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "gemini": "google",
    "xai": "xai",
    "deepseek": "deepseek",
    "mistral": "mistral",
    "groq": "groq",
    "openrouter": "openrouter",
}
COLUMNS = "provider id window max_output efforts price tier_above tier_price"


def efforts(model: dict[str, Any]) -> Iterator[str]:
    """A level that the table leaves out is taken, except for the two highest."""
    levels = model.get("thinkingLevelMap", {})
    for level in ("off", "minimal", "low", "medium", "high", "xhigh", "max"):
        if model["reasoning"] and levels.get(level, level not in ("xhigh", "max")):
            yield "none" if level == "off" else level


def price(cost: dict[str, float]) -> str:
    rates = (cost["input"], cost["cacheRead"], cost["cacheWrite"], cost["output"])
    # A router's price depends on where it sends the request.
    return "" if min(rates) < 0 else ",".join(f"{rate:g}" for rate in rates)


def row(provider: str, model: dict[str, Any]) -> str:
    tiers = model["cost"].get("tiers", [])[:1]
    fields = [provider, model["id"], model["contextWindow"], model["maxTokens"]]
    fields += [",".join(efforts(model)), price(model["cost"])]
    fields += [it for tier in tiers for it in (tier["inputTokensAbove"], price(tier))]
    return "\t".join(map(str, fields)).rstrip("\t")


def main(version: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", f"{PACKAGE}@{version}"], cwd=folder, check=True)
        with tarfile.open(next(Path(folder).iterdir())) as archive:

            def read(name: str) -> Any:
                file = archive.extractfile(f"package/{name}")
                assert file is not None
                return json.load(file)

            about = read("package.json")
            credit = f"{PACKAGE} {about['version']} by {about['author']}, {about['license']}"
            lines = [f"# Made by generate.py from {credit} licence.", f"# {COLUMNS}"]
            lines.append(
                "# A price is US dollars a million tokens: input, cached, written, output."
            )
            for provider, theirs in PROVIDERS.items():
                tables = read(f"dist/providers/data/{theirs}.json").values()
                models = [it for table in tables for it in table.values() if it["type"] == "chat"]
                lines += sorted(row(provider, model) for model in models)
    Path(__file__).with_name("catalogue.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "latest")
