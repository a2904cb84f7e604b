"""One measurement, printed as JSON: `trial MODE PEER BINARY AGENTS TIMEOUT`.

It is started as process 1 of new network and PID namespaces. Every other process in
sight therefore belongs to the agent, and the mock in this process is all that it can reach.
"""

import asyncio
import fcntl
import json
import os
import re
import resource
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import suppress
from pathlib import Path

from . import workload
from .agents import PEERS, Peer, Site
from .dialects import Json
from .mock import Mock

SCRATCH = "/var/tmp"  # Codex wants its home outside the system's temporary folder
SAMPLE_SECONDS = 0.1
SETTLE_SECONDS, IDLE_SECONDS = 5, 10
COLUMNS, ROWS = 160, 45
FORKED_WITHOUT_EXEC = 0x40  # in the flags of /proc/PID/stat
ESCAPE_OR_SPACE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_].*?(?:\x07|\x1b\\))|\s", re.DOTALL)
# What a plain terminal answers; programs that ask would otherwise wait for a timeout.
TERMINAL_ANSWERS = {
    b"\x1b[c": b"\x1b[?62;22c",
    b"\x1b[0c": b"\x1b[?62;22c",
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b[?u": b"\x1b[?0u",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    **{b"\x1b]4;%d;?" % n: b"\x1b]4;%d;rgb:8080/8080/8080\x1b\\" % n for n in range(16)},
}
TERMINAL_QUERY = re.compile(b"|".join(map(re.escape, TERMINAL_ANSWERS)))


class Failed(Exception):
    """The run does not count."""


def tree() -> dict[int, list[str]]:
    """The agent's processes, each with the fields of /proc/PID/stat that follow its name."""
    stats = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            with suppress(OSError):
                stats[int(name)] = Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()
    return stats


def tree_mib() -> float:
    """The summed PSS of the agent's processes."""
    stats, kib = tree(), 0
    for pid, stat in stats.items():
        parent = stats.get(int(stat[1]))
        if int(stat[6]) & FORKED_WITHOUT_EXEC and parent and parent[20] == stat[20]:
            continue  # between vfork and exec, a child reports its parent's memory as its own
        with suppress(OSError):
            if pss := re.search(
                r"^Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE
            ):
                kib += int(pss[1])
    return kib / 1024


def tree_cpu() -> float:
    """User and system seconds of the agent's processes, ended ones included."""
    ticks = sum(int(field) for stat in tree().values() for field in stat[11:15])
    reaped = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ticks / os.sysconf("SC_CLK_TCK") + reaped.ru_utime + reaped.ru_stime


def end_tree() -> None:
    while pids := tree():
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()


class Trial:
    def __init__(self, peer: Peer, binary: str, site: Site, mock: Mock, timeout: float) -> None:
        self.peer, self.site, self.mock, self.timeout = peer, site, mock, timeout
        scratch = site.home.with_name("tmp")
        for folder in (site.home, scratch):
            folder.mkdir()
        env = {
            "HOME": str(site.home),
            "TMPDIR": str(scratch),
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        workload.make_repo(site.repo, env)
        env |= peer.configure(site)
        self.command = ["env", "-i", *(f"{name}={value}" for name, value in env.items()), binary]

    async def headless(self, prompt: str) -> Json:
        self.mock.reset()
        peak_mib = 0.0

        async def sample() -> None:
            nonlocal peak_mib
            while True:
                peak_mib = max(peak_mib, await asyncio.to_thread(tree_mib))
                await asyncio.sleep(SAMPLE_SECONDS)

        with tempfile.TemporaryFile() as log:
            cpu, mock_cpu, start = tree_cpu(), time.thread_time(), time.monotonic()
            process = subprocess.Popen(  # noqa: ASYNC220 - the wait is on a thread, and is timed
                self.command + self.peer.headless(self.site, prompt),
                cwd=self.site.repo,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            sampler = asyncio.create_task(sample())
            try:
                status = await asyncio.wait_for(asyncio.to_thread(process.wait), self.timeout)
                wall = time.monotonic() - start
            except TimeoutError:
                raise Failed(f"over {self.timeout:g} s: {self.mock.failure()}") from None
            finally:
                sampler.cancel()
                end_tree()
            log.seek(0)
            output = log.read().decode(errors="replace")
        if status:
            raise Failed(f"exit status {status}: {output[-300:]!r}")
        if prompt != workload.PROMPT:
            return {}
        if failure := self.mock.failure():
            raise Failed(failure)
        if workload.PARENT_MARK not in output:
            raise Failed("the final answer was not printed")
        return {
            "wall_s": wall,
            "ideal_s": workload.IDEAL_SECONDS,
            "first_request_s": self.mock.first_at["parent"] - start,
            "cpu_s": tree_cpu() - cpu,
            "peak_mib": peak_mib,
            "peak_streams": self.mock.peak_streams,
            "parent_bytes": self.mock.first_bytes["parent"],
            "subagent_bytes": self.mock.first_bytes["subagent"],
            "mock_cpu_s": time.thread_time() - mock_cpu,
            "requests": self.mock.requests,
            "bill_usd": (bill := self.mock.bill()).dollars(),
            **{f"{kind}_tokens": count for kind, count in bill.tokens.items()},
        }

    async def screen(self, idle_seconds: float) -> Json:
        loop = asyncio.get_running_loop()
        terminal, program_side = os.openpty()
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        wanted = self.peer.ready.replace(" ", "").encode()
        drawn = bytearray()
        ready: asyncio.Future[float] = loop.create_future()

        def on_output() -> None:
            data = os.read(terminal, 1 << 16)
            for query in TERMINAL_QUERY.findall(data):
                os.write(terminal, TERMINAL_ANSWERS[query])
            if not ready.done():
                drawn.extend(data)
                if wanted in ESCAPE_OR_SPACE.sub(b"", drawn):
                    ready.set_result(time.monotonic())

        loop.add_reader(terminal, on_output)
        start = time.monotonic()
        process = subprocess.Popen(  # noqa: ASYNC220 - `end_tree` reaps it, not asyncio
            ["setsid", "--ctty", *self.command],
            cwd=self.site.repo,
            stdin=program_side,
            stdout=program_side,
            stderr=program_side,
        )
        try:
            prompt_at = await asyncio.wait_for(ready, self.timeout)
            await asyncio.sleep(SETTLE_SECONDS)
            cpu = tree_cpu()
            await asyncio.sleep(idle_seconds)
            if process.poll() is not None:
                raise Failed(f"the screen closed with status {process.returncode}")
            return {
                "prompt_ms": 1000 * (prompt_at - start),
                "idle_cpu_s": tree_cpu() - cpu,
                "idle_mib": tree_mib(),
            }
        except TimeoutError:
            raise Failed(f"no prompt after {ESCAPE_OR_SPACE.sub(b'', drawn)[-300:]!r}") from None
        finally:
            loop.remove_reader(terminal)
            end_tree()
            os.close(terminal)
            os.close(program_side)


async def measure(mode: str, peer: Peer, binary: str, agents: int, timeout: float) -> Json:
    with tempfile.TemporaryDirectory(prefix="bench-", dir=SCRATCH) as folder:
        home, repo = Path(folder, "home"), Path(folder, "repo")
        mock = Mock(peer, repo, agents)
        async with await asyncio.start_server(mock.serve, "127.0.0.1", 0, backlog=1024) as server:
            site = Site(home, repo, server.sockets[0].getsockname()[1], agents)
            trial = Trial(peer, binary, site, mock, timeout)
            # An unmeasured start comes first, so that first-run set-up is not counted.
            try:
                if mode == "screen":
                    await trial.screen(0)
                    return await trial.screen(IDLE_SECONDS)
                await trial.headless(workload.WARM_UP_PROMPT)
                return await trial.headless(workload.PROMPT)
            except Failed as failure:
                return {"error": str(failure)}


def main() -> None:
    if os.getpid() != 1 or os.readlink("/proc/self") != "1":
        sys.exit("a trial needs namespaces of its own; use `python3 -m benches.peers run`")
    mode, name, binary, agents, timeout = sys.argv[1:]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    print(json.dumps(asyncio.run(measure(mode, PEERS[name], binary, int(agents), float(timeout)))))


if __name__ == "__main__":
    main()
