"""Each case measures something large beside something small, or beside the usual tool."""

import os
import random
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from ..peers.trial import COLUMNS
from .model import CALLS_OF_A_READER, FINISHED, STREAMING, TURNS
from .site import Site
from .terminal import END_OF_FRAME, Terminal

DISPLAY_TICK_MS = 16
FILES = int(os.environ.get("FILES", "100000"))
BACKSPACE = "\x7f"


@dataclass(frozen=True)
class Figure:
    title: str
    base: float
    measured: float
    limit: float


Figures = Iterator[Figure]


def ratio(title: str, base: float, measured: float, at_most: float) -> Figure:
    return Figure(f"{title}; at most {at_most:g} ×", base, measured, base * at_most)


def agents(binary: Path) -> Figures:
    with Site(binary) as site:
        few, many = ([site.run(f"PLAY fan {size}") for _ in range(3)] for size in (100, 1000))
    cpu = [median(run.cpu_seconds for run in runs) for runs in (few, many)]
    yield ratio("1,000 subagents against 100: CPU s", cpu[0], cpu[1], 11)
    peak = [median(run.peak_mib for run in runs) for runs in (few, many)]
    yield ratio("1,000 subagents against 100: peak MiB", peak[0], peak[1], 3)


def echo_ms(terminal: Terminal) -> float:
    """The 99th percentile of the time from a key to its echo, at a fast typist's pace."""
    times, pauses = [], random.Random(1)
    for _ in range(200):
        start = time.monotonic()
        terminal.type("Ω")
        times.append(terminal.wait_for("Ω") - start)
        terminal.type(BACKSPACE)
        terminal.watch(pauses.uniform(0.04, 0.06))
    return 1000 * quantiles(times, n=100)[-1]


def echo(binary: Path) -> Figures:
    with Site(binary) as site, Terminal(site) as terminal:
        terminal.watch(1)
        idle = echo_ms(terminal)
        terminal.type("PLAY crowd 100\r")
        terminal.wait_for(STREAMING)
        terminal.watch(2)
        busy = echo_ms(terminal)
        terminal.wait_for(STREAMING)
    title = (
        "Key to echo, 99th percentile, 100 agents streaming against none: ms; at most a tick more"
    )
    yield Figure(title, idle, busy, idle + DISPLAY_TICK_MS)


def frame_ms(terminal: Terminal, provoke: Callable[[int], None]) -> float:
    """The screen's CPU time for each frame that it draws meanwhile."""
    terminal.watch(2)
    before, frames = terminal.cpu_seconds(), 0
    for turn in range(100):
        provoke(turn)
        frames += terminal.watch(0.03).count(END_OF_FRAME.encode())
    return 1000 * (terminal.cpu_seconds() - before) / frames


def frame_costs(binary: Path, lines: int) -> list[float]:
    with Site(binary) as site:
        with Terminal(site, f"PLAY prose {lines}") as terminal:
            terminal.wait_for(FINISHED)
            typing = frame_ms(terminal, lambda turn: terminal.type(BACKSPACE if turn % 2 else "x"))
            resizing = frame_ms(terminal, lambda turn: terminal.resize(COLUMNS - 1 - turn % 50))
        with Terminal(site, f"PLAY code {lines}") as terminal:
            terminal.wait_for(STREAMING)
            return [typing, resizing, frame_ms(terminal, lambda _: None)]


def frames(binary: Path) -> Figures:
    moments = ["after a key", "after a resize", "while its code block streams"]
    short, long = frame_costs(binary, 100), frame_costs(binary, 100_000)
    for moment, base, measured in zip(moments, short, long, strict=True):
        yield ratio(f"A frame {moment}, 100,000 lines against 100: CPU ms", base, measured, 1.5)


def reopening_ms(binary: Path, events: int) -> float:
    with Site(binary, notes=CALLS_OF_A_READER) as site:
        site.run(f"PLAY history {events // 100}")
        with closing(sqlite3.connect(next(site.data.rglob("session.db")))) as store:
            assert store.execute("SELECT count(*) FROM events").fetchone()[0] >= events
        times = []
        for _ in range(7):
            with Terminal(site, "-c") as terminal:
                times.append(terminal.wait_for(FINISHED) - terminal.started_at)
    return 1000 * median(times)


def reopening(binary: Path) -> Figures:
    small, large = reopening_ms(binary, 1000), reopening_ms(binary, 100_000)
    yield ratio("Reopening 100,000 events against 1,000: ms to the last answer", small, large, 3)


def forks(binary: Path) -> Figures:
    sizes = []
    for count in (0, 50):
        with Site(binary) as site:
            site.run(f"PLAY forks {count}\n" + "A conversation of one megabyte.\n" * 31_250)
            sizes.append(site.stored_bytes() / 1e6)
    title = "The store with 50 forks of a 1 MB conversation against none: MB; under 2 more"
    yield Figure(title, sizes[0], sizes[1], sizes[0] + 2)


def fill(site: Site) -> None:
    """Commits `FILES` files, and changes 100 of them."""
    names = [f"src/{n // 2000}/{n // 50 % 40}/{n}.txt" for n in range(FILES)]
    for n, name in enumerate(names):
        site.write(name, f"A line of file {n}.\n" * 40 + ("needle\n" if n % 5000 == 1 else ""))
    site.commit()
    for name in names[:: FILES // 100]:
        site.write(name, "Changed.\n")


def add_worktree(site: Site, name: str) -> float:
    site.timed("sync")
    seconds = site.git("worktree", "add", "-q", "--detach", str(site.root / name))
    site.timed("sync")
    return seconds


def large_tree(binary: Path) -> Figures:
    with Site(binary) as site:
        fill(site)
        pairs = [
            (site.timed("rg", "-n", "ne+dle", "."), float(site.run("PLAY grep 0").answer))
            for _ in range(5)
        ]
        theirs, ours = map(median, zip(*pairs, strict=True))
        yield ratio(f"`grep` in {FILES:,} files against ripgrep: s", theirs, ours, 1.5)

        pairs = [
            (add_worktree(site, f"tree{turn}"), float(site.run("PLAY worktree 0").answer))
            for turn in range(3)
        ]
        theirs, ours = map(median, zip(*pairs, strict=True))
        yield ratio("A worktree of them against `git worktree add`: s", theirs, ours, 1.5)

        status = median(site.git("status") for _ in range(5))
        flag = "--permission-mode=acceptEdits"
        ours = median(float(site.run(f"PLAY checkpoint {n}", flag).answer) for n in range(5))
        yield ratio("A checkpoint and a write against `git status`: s", status, ours, 2)

        ours = median(run_writers(site, 1)[1] for _ in range(3))
        yield ratio(
            "From a writer's last reply to its diff against `git status`: s", status, ours, 2
        )


def run_writers(site: Site, count: int) -> tuple[float, float]:
    """The seconds until all have run a command, and from the last reply until all is held."""
    site.run(f"PLAY writers {count}", "--permission-mode=acceptEdits", "--review=always")
    held_at, held = time.monotonic(), site.output(*site.command, "review", "--json")
    times = re.findall(r"RAN ([\d.]+) ENDED ([\d.]+)", held)
    assert held.count("+more") == 3 * count, held[:500]
    return max(float(ran) for ran, _ in times), held_at - max(float(end) for _, end in times)


def many_writers(site: Site, count: int) -> tuple[float, float, float, float, float]:
    """One `git worktree add` in seconds and MiB, these writers in both, and a later one."""

    def mib(folder: Path) -> float:
        return float(site.output("du", "-sm", str(folder)).split()[0])

    fill(site)
    one, copy = add_worktree(site, "tree"), mib(site.root / "tree")
    seconds, disk = run_writers(site, count)[0], mib(site.data)
    later = []
    for turn in range(3):
        # So that it cannot start from a snapshot that is there already.
        site.write("src/0/0/1.txt", f"Changed again, {turn}.\n")
        site.output(*site.command, "review", "accept", "a1")
        site.timed("sync")
        later.append(run_writers(site, 1)[0])
    return one, copy, seconds, disk, median(later)


def writers(binary: Path) -> Figures:
    with Site(binary) as site:
        one, copy, seconds, disk, later = many_writers(site, 16)
    title = f"16 writers in {FILES:,} files against one `git worktree add`: s"
    yield ratio(title, one, seconds, 2)
    yield ratio("Their disk against one copy: MiB", copy, disk, 1.2)
    yield ratio("A later writer against the same: s", one, later, 0.1)


def plain_writers(binary: Path) -> Figures:
    """As where no overlay works. The first ones each need a copy of their own."""
    with Site(binary) as site:
        site.env["OUTRIDER_SANDBOX"] = "bubblewrap-basic"
        one, copy, seconds, disk, later = many_writers(site, 4)
    yield ratio("4 writers without overlays against one `git worktree add`: s", one, seconds, 6)
    yield ratio("Their disk against one copy: MiB", copy, disk, 4.8)
    yield ratio("A later one, in a finished worktree, against the same: s", one, later, 0.5)


def turns(binary: Path) -> Figures:
    with Site(binary, notes=TURNS + 10) as site:
        runs = [map(float, site.run("PLAY turns {pid}").answer.split()) for _ in range(5)]
    early, late = (1000 * median(sums) / 15 for sums in zip(*runs, strict=True))
    yield ratio(f"Turn {TURNS} against turn 10: CPU ms", early, late, 1.2)


def evidence(binary: Path) -> Figures:
    with Site(binary, notes=2000) as site:
        small, large = (
            1000 * median(float(site.run(f"PLAY evidence {reads}").answer) for _ in range(5))
            for reads in (200, 2000)
        )
    yield ratio("The evidence check of 2,000 reads against 200: ms", small, large, 12)


def output(binary: Path) -> Figures:
    with Site(binary) as site, Terminal(site, "PLAY crowd 1") as terminal:
        terminal.wait_for(STREAMING)
        terminal.watch(3)
        sizes = [len(frame) for frame in terminal.watch(3).split(END_OF_FRAME.encode())]
        terminal.resize(COLUMNS - 1)
        repaint = max(map(len, terminal.watch(0.5).split(END_OF_FRAME.encode())))
    title = "The mean frame of one streaming pane against a repaint: bytes"
    yield ratio(title, repaint, sum(sizes) / len(sizes), 0.5)


def command_ms(site: Site, mechanism: str, *flags: str) -> float:
    site.env["OUTRIDER_SANDBOX"] = mechanism
    answers = [site.run("PLAY commands 100", *flags).answer for _ in range(5)]
    seconds = median(float(re.findall(r"\d+\.\d+", answer)[0]) for answer in answers)
    return 1000 * seconds / 100


def confinement(binary: Path) -> Figures:
    in_checkout = "--permission-mode=acceptEdits"
    with Site(binary) as site:
        free = command_ms(site, "none", "--allow=Bash", "--agent=task")
        # There the files are recorded before and after each command, confined or not.
        recorded = command_ms(site, "none", "--allow=Bash")
        for mechanism, kind, flag, base in [
            ("bubblewrap", "read-only", "--agent=explore", free),
            ("bubblewrap", "on an overlay", "--agent=task", free),
            ("bubblewrap", "in the checkout", in_checkout, recorded),
            ("landlock", "read-only", "--agent=explore", free),
            ("landlock", "on an overlay", "--agent=task", free),
        ]:
            title = f"A command under {mechanism}, {kind}, against unconfined: ms; at most 25 more"
            yield Figure(title, base, command_ms(site, mechanism, flag), base + 25)


CASES = [
    agents,
    echo,
    frames,
    reopening,
    forks,
    turns,
    large_tree,
    writers,
    plain_writers,
    evidence,
    output,
    confinement,
]
