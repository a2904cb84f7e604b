"""Measure how Outrider's costs grow. See docs/performance.md."""

import argparse
import sys
from pathlib import Path

from .cases import CASES


def main() -> None:
    cases = {case.__name__: case for case in CASES}
    parser = argparse.ArgumentParser(prog="python3 -m benches.growth", description=__doc__)
    parser.add_argument("binary", type=Path, help="a build of the `dist` profile")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases, help="run these cases")
    args = parser.parse_args()
    print("| Case and target | Base | Measured | Ratio | |\n|---|---|---|---|---|")
    misses = 0
    for name in args.only:
        for figure in cases[name](args.binary.resolve(strict=True)):
            holds = figure.measured <= figure.limit
            misses += not holds
            numbers = [figure.base, figure.measured, figure.measured / figure.base]
            cells = [f"{number:.0f}" if number >= 100 else f"{number:.3g}" for number in numbers]
            row = [figure.title, *cells, "holds" if holds else "MISSED"]
            print(f"| {' | '.join(row)} |", flush=True)
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
