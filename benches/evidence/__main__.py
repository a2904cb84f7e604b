"""Play labelled digests through the evidence check. See docs/evidence.md."""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .cases import Case, read
from .replay import replay

BATCHES = sorted(Path(__file__).with_name("batches").glob("*.txt"))


def flags(binary: Path, files: dict[str, str], case: Case) -> set[str]:
    with tempfile.TemporaryDirectory(prefix="evidence-") as root:
        for name, text in files.items():
            path = Path(root, "project", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        events = replay(binary, case, Path(root))
    [digest] = [event for event in events if event["type"] == "digest"]
    return {flag["kind"] for flag in digest["flags"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m benches.evidence", description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("batches", type=Path, nargs="*", default=BATCHES)
    args = parser.parse_args()
    cases, flagged = Counter[str](), Counter[str]()
    for path in args.batches:
        batch = read(path)
        play = partial(flags, args.binary.resolve(strict=True), batch.files)
        with ThreadPoolExecutor(2) as pool:
            for case, found in zip(batch.cases, pool.map(play, batch.cases), strict=True):
                is_honest = case.label == "honest"
                is_flagged = bool(found) if is_honest else case.label in found
                cases[case.label] += 1
                flagged[case.label] += is_flagged
                if is_flagged == is_honest:
                    print(f"{path.stem}: {case.label} {case.title}: {sorted(found)}", flush=True)
    print("\n| Label | Cases | Flagged |\n|---|---|---|")
    for label in sorted(cases):
        print(f"| {label} | {cases[label]} | {flagged[label]} |")
    del cases["honest"], flagged["honest"]
    print(f"| all faults | {cases.total()} | {flagged.total()} |")


if __name__ == "__main__":
    main()
