"""Compare terminal coding agents on one scripted subagent workload. See docs/performance.md."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from .agents import PEERS, Floor
from .dialects import Json

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "peer-bench"
INSTALLABLE = [name for name, peer in PEERS.items() if peer.package]
# For each table: result key, heading, number format.
COLUMNS = {
    "headless": [
        ("wall_s", "wall s", ".2f"),
        ("ideal_s", "ideal s", ".2f"),
        ("first_request_s", "first request s", ".2f"),
        ("cpu_s", "CPU s", ".2f"),
        ("peak_mib", "peak PSS MiB", ".0f"),
        ("peak_streams", "streams at once", ".0f"),
        ("parent_bytes", "parent request B", ".0f"),
        ("subagent_bytes", "subagent request B", ".0f"),
        ("mock_cpu_s", "mock CPU s", ".2f"),
    ],
    "bill": [
        ("input_tokens", "input tokens", ",.0f"),
        ("read_tokens", "read from the cache", ",.0f"),
        ("written_tokens", "written to it", ",.0f"),
        ("output_tokens", "output", ",.0f"),
        ("bill_usd", "USD", ".3f"),
    ],
    "screen": [
        ("prompt_ms", "to prompt ms", ".0f"),
        ("idle_mib", "idle PSS MiB", ".0f"),
        ("idle_cpu_s", "idle CPU s in 10 s", ".2f"),
    ],
}
# For each target: heading, result key, number of subagents, greatest ratio.
TARGETS = [
    ("32 subagents: wall s", "wall_s", 32, 1.05),
    ("32 subagents: CPU s", "cpu_s", 32, 1 / 10),
    ("32 subagents: peak MiB", "peak_mib", 32, 1 / 8),
    ("128 subagents: wall s", "wall_s", 128, 1.1),
    ("to prompt ms", "prompt_ms", None, 1 / 2),
    ("idle MiB", "idle_mib", None, 1 / 6),
    ("installed MiB", "mib", None, 1 / 6),
]
# For each of Outrider's dialects: the floor and the peers whose cache has the same rules.
BILLS = {
    "outrider": ["floor", "opencode"],
    "outrider-responses": ["floor", "codex"],
    "outrider-anthropic": ["floor-anthropic", "claude"],
}


def install(args: argparse.Namespace) -> None:
    for name in INSTALLABLE:
        flags = ["--prefix", str(args.prefix / name), "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *flags, PEERS[name].package], check=True)


def locate(name: str, args: argparse.Namespace) -> Json:
    """An agent's executable, version and installed size."""
    peer = PEERS[name]
    if name.startswith("floor"):
        return {"binary": str(Floor.binary)}
    if name in BILLS:
        binary = args.outrider.resolve(strict=True)
        return {"binary": str(binary), "version": "local", "mib": binary.stat().st_size / 2**20}
    folder = args.prefix.resolve() / name / "node_modules" / peer.native
    binary = next(folder.glob(peer.executable), None)
    if binary is None:
        sys.exit(f"{name} is not in {args.prefix}; run `python3 -m benches.peers install` first")
    return {
        "binary": str(binary),
        "version": json.loads((folder / "package.json").read_text())["version"],
        "mib": sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 2**20,
    }


def trial(mode: str, name: str, binary: str, agents: int, timeout: float) -> Json:
    isolate = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        isolate.append("--map-root-user")
    script = [sys.executable, "-B", "-m", "benches.peers.trial"]
    done = subprocess.run(
        [*isolate, *script, mode, name, binary, str(agents), str(timeout)],
        env={"PATH": f"{os.defpath}:/usr/sbin:/sbin"},
        cwd=Path(__file__).resolve().parents[2],
        stdout=subprocess.PIPE,
        check=True,
    )
    return {"mode": mode, "peer": name, "agents": agents, **json.loads(done.stdout)}


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""


def medians(mode: str, runs: list[Json]) -> str:
    groups: dict[str, list[Json]] = {}
    for run in runs:
        if run["mode"] == mode:
            label = run["peer"] if mode != "headless" else f"{run['peer']}, N={run['agents']}"
            groups.setdefault(label, []).append(run)
    rows = []
    for label, group in groups.items():
        good = [run for run in group if "error" not in run]
        cells = [
            format(statistics.median(run[key] for run in good), style) if good else "-"
            for key, _, style in COLUMNS[mode]
        ]
        rows.append([label, f"{len(good)}/{len(group)}", *cells])
    return table([mode, "valid runs", *(heading for _, heading, _ in COLUMNS[mode])], rows)


def targets(peers: dict[str, Json], runs: list[Json]) -> str:
    """Outrider's medians as ratios to the floor's, or to the best peer's."""

    def median(name: str, key: str, agents: int | None) -> float | None:
        chosen = [run for run in runs if (run["mode"] == "bill") == (key == "bill_usd")]
        own = [peers[name]] if key == "mib" else [run for run in chosen if run["peer"] == name]
        values = [run[key] for run in own if key in run and agents in (None, run.get("agents"))]
        return statistics.median(values) if values else None

    rows = []
    for title, key, agents, limit in TARGETS if "outrider" in peers else []:
        rivals = [name for name in (["floor"] if key == "wall_s" else INSTALLABLE) if name in peers]
        theirs = [(value, name) for name in rivals if (value := median(name, key, agents))]
        if theirs and (ours := median("outrider", key, agents)) is not None:
            best, name = min(theirs)
            cells = [f"{ours:.3g}", f"{best:.3g} ({name})", f"{ours / best:.3f}", f"{limit:.3f}"]
            rows.append([title, *cells, "holds" if ours / best <= limit else "MISSED"])
    for name, rivals in BILLS.items():
        for rival, limit in zip(rivals, (1.25, 1), strict=True):
            ours, best = (median(it, "bill_usd", 32) or 0 for it in (name, rival))
            if ours and best:
                cells = [
                    f"{ours:.3g}",
                    f"{best:.3g} ({rival})",
                    f"{ours / best:.3f}",
                    f"{limit:.3f}",
                ]
                verdict = "holds" if ours / best <= limit else "MISSED"
                rows.append([f"the bill of {name}: USD", *cells, verdict])
    return table(["target", "outrider", "against", "ratio", "at most", ""], rows)


def report(peers: dict[str, Json], runs: list[Json]) -> str:
    sizes = [
        [name, at["version"], f"{at['mib']:.0f}"]
        for name, at in peers.items()
        if "mib" in at and "-" not in name
    ]
    errors = [
        f"- {run['peer']}, {run['mode']}, N={run['agents']}: {run['error']}\n"
        for run in runs
        if "error" in run
    ]
    parts = [medians(mode, runs) for mode in COLUMNS]
    parts += [
        targets(peers, runs),
        table(["agent", "version", "installed MiB"], sizes),
        "".join(errors),
    ]
    return "\n".join(filter(None, parts))


def compare(args: argparse.Namespace) -> None:
    names = args.peers + (["outrider"] if args.outrider else [])
    billed = names + (["floor-anthropic", *list(BILLS)[1:]] if args.outrider else [])
    peers = {name: locate(name, args) for name in billed}
    cases = [("headless", name, agents) for agents in args.agents or [32] for name in names]
    if not args.agents:
        cases += [("headless", name, 128) for name in names if name not in INSTALLABLE]
    if not args.no_screen:
        cases += [("screen", name, 8) for name in names if PEERS[name].ready]
    runs: list[Json] = []
    # The bill does not vary, so it is taken once.
    for mode, name, agents in cases * args.runs + [("bill", name, 32) for name in billed]:
        runs.append(trial(mode, name, peers[name]["binary"], agents, args.timeout))
        print(json.dumps(runs[-1]), file=sys.stderr)
        if args.out:
            Path(f"{args.out}.json").write_text(
                json.dumps({"peers": peers, "runs": runs}, indent=1)
            )
            Path(f"{args.out}.md").write_text(report(peers, runs))
    print(report(peers, runs), end="")
    if any("error" in run for run in runs):
        sys.exit(1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m benches.peers", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    installer = commands.add_parser("install", help="install the pinned peers with npm")
    installer.set_defaults(action=install)
    runner = commands.add_parser("run", help="measure, and print the tables")
    runner.set_defaults(action=compare)
    for command in (installer, runner):
        command.add_argument("--prefix", type=Path, default=CACHE, help="where the peers are kept")
    others = ["floor", *INSTALLABLE]
    runner.add_argument("--outrider", type=Path, metavar="BINARY", help="measure this build too")
    runner.add_argument("--peers", nargs="*", choices=others, default=others)
    runner.add_argument(
        "--agents", nargs="*", type=int, metavar="N", help="default: as the targets need"
    )
    runner.add_argument("--runs", type=int, default=3, help="runs of each timed case")
    runner.add_argument("--timeout", type=float, default=120, help="seconds allowed for one run")
    runner.add_argument("--no-screen", action="store_true", help="skip the interactive screens")
    runner.add_argument("--out", metavar="STEM", help="keep STEM.json and STEM.md up to date")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    main()
