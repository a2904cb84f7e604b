"""The scripted model, in a process of its own. It prints its port, and serves until it is killed.

An agent's first message holds `PLAY SCENE NUMBER`, which says what it is to do.
"""

import asyncio
import json
import re
import time

from ..peers.dialects import BY_PATH, Call
from ..peers.mock import NOT_FOUND, Reply, read_body, read_head, stream

CHAT = BY_PATH["/v1/chat/completions"]
# Letters that appear nowhere else, so that a terminal's raw output can be searched for them.
STREAMING, FINISHED = "Ж", "Ю"
CALLS_OF_A_READER = 44  # a little over 100 events
TURNS = 400
DIGEST = "RESULT: success\nSUMMARY: Done.\nDETAILED RESPONSE: {}\nTL;DR: Done."


def task(scene: str, **more: str) -> Call:
    brief = {"description": "Work", "prompt": f"PLAY {scene}", "subagent_type": "explore"}
    return Call("task", brief | more)


def read(note: int) -> Call:
    return Call("read", {"path": f"notes/{note}.txt"})


def prose(lines: int) -> str:
    return "".join(f"Line {n} says **little**, at `some` length.\n\n" for n in range(lines // 2))


def code(first: int, count: int, mark: str = "") -> list[str]:
    return [f'let line_{n} = say("{mark}", {n});\n' for n in range(first, first + count)]


class Model:
    def __init__(self) -> None:
        self.replied_at = 0.0
        self.launch_seconds = 0.0
        self.launched_at = 0.0
        self.cpu_at_turn: list[float] = []

    def reply(self, scene: str, size: int, results: int, waited: float) -> Reply:
        """`waited` is how long Outrider took from the last reply to this request."""
        match scene, results:
            case "fan", 0:
                return [], [task("worker 0")] * size
            case "worker", 0 | 1 | 2:
                return ["reading "] * 5, [read(results)]
            case "worker", _:
                return [DIGEST.format("finding " * 200)], []
            case "history", 0:
                return [], [task(f"reader {CALLS_OF_A_READER}")] * size
            case "evidence", 0:
                return [], [task(f"reader {size}")]
            case "reader", 0:
                return [], [read(note) for note in range(size)]
            case "reader", _:
                cited = (f"notes/{n}.txt:2 says `note {n} line 1`." for n in range(20))
                return [DIGEST.format(" ".join(cited))], []
            case "forks", 0:
                return [], [Call("list", {})]
            case "forks", 1 if size:
                return [], [task("brief 0", execution_mode="fork_context")] * size
            case "worktree", 0:
                return [], [task("brief 0", subagent_type="general", isolation="worktree")]
            case "brief", _:
                self.launch_seconds = waited
                return [DIGEST.format("Nothing to do.")], []
            case "worktree", _:
                return [str(self.launch_seconds)], []
            case "writers", 0:
                self.launched_at = time.monotonic()
                kind = {"subagent_type": "general", "isolation": "worktree"}
                return [], [task("writer 0", **kind)] * size
            case "writer", 0:
                return [], [Call("bash", {"command": "echo more | tee -a notes/[012].txt"})]
            case "writer", _:
                now = time.monotonic()
                return [DIGEST.format(f"RAN {now - self.launched_at} ENDED {now} ")], []
            case "checkpoint", 0:
                return [], [Call("write", {"path": f"new{size}.txt", "content": "New.\n"})]
            case "turns", turn:
                # The size is the engine's process id, and this is the clock of its CPU time.
                self.cpu_at_turn[turn:] = [time.clock_gettime(~size << 3 | 2)]
                if turn < TURNS + 10:
                    return [], [Call("read", {"path": f"notes/{turn}.txt", "limit": 1})]
                spent = self.cpu_at_turn
                return [" ".join(str(spent[at + 10] - spent[at - 5]) for at in (10, TURNS))], []
            case "grep", 0:
                return [], [Call("grep", {"pattern": "ne+dle"})]
            case "commands", 0:
                # A plain `true` is known only to read, and would always run as a reader's does.
                return [], [Call("bash", {"command": "sh /dev/null"})] * size
            case "crowd", 0:
                return [], [task("talker 0")] * size
            case "talker", _:
                words = [
                    f"word{n}{STREAMING}" + ("\n\n" if n % 40 == 0 else " ") for n in range(200)
                ]
                return words * 60, []
            case "prose", _:
                return [prose(size) + FINISHED], []
            case "code", _:
                return ["```rust\n" + "".join(code(0, size)), *code(size, 6000, STREAMING)], []
            case "history", _:
                return [FINISHED], []
        return [str(waited)], []

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                line, headers = await read_head(reader)
                if line.startswith("GET"):
                    writer.write(NOT_FOUND)
                    continue
                waited = time.monotonic() - self.replied_at
                history = CHAT.read(json.loads(await read_body(reader, headers)))
                scene, size = re.findall(r"PLAY (\w+) (\d+)", "\n".join(history.user_texts))[-1]
                reply = self.reply(scene, int(size), len(history.tool_results), waited)
                await stream(writer, CHAT.frame(*reply))
                self.replied_at = time.monotonic()
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()


async def main() -> None:
    server = await asyncio.start_server(Model().serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
