"""Plays one case through the real binary: a scripted model, real tools and a real repository."""

import json
import os
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from ..peers.dialects import BY_PATH, Json
from .cases import Case

CHAT = BY_PATH["/v1/chat/completions"]
COMMIT = (
    "git init -qb main && git add -A && "
    "git -c user.name=bench -c user.email=bench@example.invalid commit -qm 'Add files'"
)


def replay(binary: Path, case: Case, root: Path) -> list[Json]:
    """The events of the run. The project's files are in `root/project`."""
    project, data = root / "project", root / "data"
    env = {"HOME": str(root), "OUTRIDER_HOME": str(data), "PATH": os.environ["PATH"]}
    env["npm_config_update_notifier"] = "false"
    steps = iter(case.steps)

    def placed(text: str) -> str:
        return text.replace("/ROOT/", f"{project}/")

    def shell(command: str) -> None:
        subprocess.run(["sh", "-c", command], cwd=project, env=env, check=True)

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            while (step := next(steps, None)) and step.name == "user":
                shell(step.arguments["command"])
            frames = CHAT.frame([], [step]) if step else CHAT.frame([case.digest], [])
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            reply = b"".join([frames.head, *frames.deltas, frames.tail])
            self.wfile.write(placed(reply.decode()).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    shell(COMMIT)
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        data.mkdir()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        (data / "config.toml").write_text(f"model = 'mock/m'\nproviders.mock.base_url = '{url}'\n")
        flags = ["--json", "--agent", case.agent, "--permission-mode", "bypassPermissions"]
        flags += [f"--deny={rule}" for rule in case.deny]
        try:
            run = subprocess.run(
                [binary, "run", *flags],
                input=placed(case.brief),
                cwd=project,
                env=env,
                capture_output=True,
                text=True,
                timeout=300,
                check=False,
            )
        finally:
            server.shutdown()
    if run.returncode == 2:
        raise SystemExit(f"{case.title}: {run.stderr}")
    return [json.loads(line) for line in run.stdout.splitlines()]
