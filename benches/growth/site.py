"""A temporary home, a repository and the scripted model, for one measurement."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

OPEN_FILES = 1024
HELD = 3  # an exit code
SCRATCH = os.environ.get("TMPDIR", "/var/tmp")


@dataclass(frozen=True)
class Run:
    answer: str
    cpu_seconds: float
    peak_mib: float


class Site:
    def __init__(self, binary: Path, notes: int = 3) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="growth-", dir=SCRATCH))
        self.data, self.repo = self.root / "data", self.root / "repo"
        self.command = ["prlimit", f"--nofile={OPEN_FILES}", str(binary)]
        self.env = {
            "HOME": str(self.root),
            "OUTRIDER_HOME": str(self.data),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self.model = subprocess.Popen(
            [sys.executable, "-B", "-m", "benches.growth.model"],
            cwd=Path(__file__).resolve().parents[2],
            stdout=subprocess.PIPE,
        )
        assert self.model.stdout
        url = f"http://127.0.0.1:{int(self.model.stdout.readline())}/v1"
        settings = f"model = 'mock/m'\nproviders.mock.base_url = '{url}'\nlimits.parallel = 128\n"
        self.write("../data/config.toml", settings + "review.policy = 'never'\n")
        for note in range(notes):
            lines = (f"note {note} line {line} ".ljust(63, "x") + "\n" for line in range(128))
            self.write(f"notes/{note}.txt", "".join(lines))
        self.git("init", "-qb", "main")
        self.commit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_engine()
        self.model.kill()
        self.model.wait()
        shutil.rmtree(self.root, ignore_errors=True)

    def write(self, name: str, text: str) -> None:
        path = Path(os.path.normpath(self.repo / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def timed(self, *command: str) -> float:
        """Runs a command in the repository, and returns the seconds that it took."""
        start, quiet = time.monotonic(), subprocess.DEVNULL
        subprocess.run(command, cwd=self.repo, env=self.env, stdin=quiet, stdout=quiet, check=True)
        return time.monotonic() - start

    def git(self, *arguments: str) -> float:
        settings = ["user.name=bench", "user.email=bench@example.invalid", "maintenance.auto=false"]
        return self.timed("git", *(word for it in settings for word in ("-c", it)), *arguments)

    def commit(self) -> None:
        self.git("add", "-A")
        self.git("commit", "-qm", "Add files")

    def stop_engine(self) -> None:
        stop = [*self.command, "stop"]
        subprocess.run(stop, cwd=self.repo, env=self.env, capture_output=True, check=False)

    def run(self, prompt: str, *flags: str) -> Run:
        """`outrider run`, to its end or to a hold. `{pid}` in the prompt is its process id."""
        pipe = subprocess.PIPE
        with tempfile.TemporaryFile() as log:
            command = [*self.command, "run", *flags]
            process = subprocess.Popen(
                command, cwd=self.repo, env=self.env, stdin=pipe, stdout=pipe, stderr=log
            )
            assert process.stdin and process.stdout
            process.stdin.write(prompt.replace("{pid}", str(process.pid)).encode())
            process.stdin.close()
            # The peak that `wait4` reports would include this process's, from before the exec.
            peak_kib = 0
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                with suppress(OSError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
                time.sleep(0.02)
            _, process.returncode, usage = ended
            log.seek(0)
            if os.waitstatus_to_exitcode(process.returncode) not in (0, HELD):
                raise RuntimeError(f"{prompt[:40]!r} failed: {log.read()[-500:]!r}")
        answer = process.stdout.read().decode()
        return Run(answer, usage.ru_utime + usage.ru_stime, peak_kib / 1024)

    def output(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.repo, env=self.env, text=True)

    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file())
