"""The scripted model: an HTTP server that plays the workload and checks that it was done."""

import asyncio
import json
from pathlib import Path

from . import dialects, workload
from .agents import Peer
from .bill import MARKER, Bill
from .dialects import Call, Frames, History, Json

STREAM_HEADER = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n"
Reply = tuple[list[str], list[Call]]


async def read_head(reader: asyncio.StreamReader) -> tuple[str, dict[str, str]]:
    """The first line and the headers of an HTTP message."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    pairs = (line.lower().partition(":") for line in lines)
    return first, {name: value.strip() for name, _, value in pairs}


async def read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    parts = []
    while size := int(await reader.readuntil(b"\r\n"), 16):
        parts.append((await reader.readexactly(size + 2))[:-2])
    await reader.readexactly(2)
    return b"".join(parts)


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def stream(writer: asyncio.StreamWriter, frames: Frames) -> None:
    """Send each delta at its own deadline, so that one late delta does not delay the rest."""
    loop = asyncio.get_running_loop()
    start, finished = loop.time(), asyncio.Event()

    def send(sent: int) -> None:
        if writer.is_closing():
            finished.set()
            return
        due = max(sent + 1, int((loop.time() - start) / workload.PACE))
        data = b"".join(frames.deltas[sent:due])
        if due < len(frames.deltas):
            writer.write(_chunk(data))
            loop.call_at(start + (due + 1) * workload.PACE, send, due)
        else:
            writer.write(_chunk(data + frames.tail) + _chunk(b""))
            finished.set()

    writer.write(STREAM_HEADER + _chunk(frames.head))
    loop.call_at(start + (workload.PACE if frames.deltas else 0), send, 0)
    await finished.wait()


class Mock:
    def __init__(self, peer: Peer, repo: Path, agents: int) -> None:
        self.peer, self.repo, self.agents = peer, repo, agents
        self.reset()

    def reset(self) -> None:
        self.verified: set[int] = set()
        self.parent_verified = False
        self.problems: list[str] = []
        self.open_streams = self.peak_streams = 0
        self.requests = {"parent": 0, "subagent": 0, "other": 0}
        self.first_bytes: dict[str, int] = {}
        self.first_at: dict[str, float] = {}
        self.exchanges: list[tuple[dialects.Dialect, bytes, Reply]] = []

    def bill(self) -> Bill:
        """Worked out afterwards, so that it takes nothing from the timed run."""
        bill = Bill()
        for dialect, body, (texts, calls) in self.exchanges:
            request = json.loads(body)
            reply = "".join(texts + [call.name + json.dumps(call.arguments) for call in calls])
            bill.add(request, reply, dialect is dialects.ANTHROPIC or MARKER in request)
        return bill

    def failure(self) -> str | None:
        """Why the run does not count, or None if it does."""
        if self.problems:
            return self.problems[0]
        if len(self.verified) != self.agents:
            return f"{len(self.verified)} of {self.agents} subagents made their reads"
        return None if self.parent_verified else "the parent never sent back every answer"

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                line, headers = await read_head(reader)
                body = await read_body(reader, headers)
                method, target, _ = line.split()
                dialect = dialects.BY_PATH.get(target.partition("?")[0])
                if method == "POST" and dialect:
                    await self._answer(dialect, body, writer)
                else:
                    writer.write(NOT_FOUND)
        except (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            pass
        finally:
            writer.close()

    async def _answer(
        self, dialect: dialects.Dialect, body: bytes, writer: asyncio.StreamWriter
    ) -> None:
        request: Json = json.loads(body)
        history = dialect.read(request)
        # Requests without tools (titles, summaries) may quote a prompt but are not the script's.
        said = "\n".join(history.user_texts) if request.get("tools") else ""
        if brief := workload.BRIEF_PATTERN.search(said):
            role, reply = "subagent", self._subagent(int(brief[1]), history)
        elif workload.PROMPT in said:
            role, reply = "parent", self._parent(history)
        else:
            role, reply = "other", (["Hello."], [])
        self.requests[role] += 1
        self.exchanges.append((dialect, body, reply))
        self.first_bytes.setdefault(role, len(body))
        self.first_at.setdefault(role, asyncio.get_running_loop().time())
        weight = int(role == "subagent")
        self.open_streams += weight
        self.peak_streams = max(self.peak_streams, self.open_streams)
        await stream(writer, dialect.frame(*reply))
        self.open_streams -= weight

    def _subagent(self, agent: int, history: History) -> Reply:
        results = history.tool_results
        for index, result in enumerate(results):
            if not all(mark in result for mark in workload.note_marks(index)):
                self.problems.append(f"read {index} of subagent {agent} gave {result[:300]!r}")
                return ["The read failed."], []
        if len(results) < workload.READS:
            path = workload.note_path(self.repo, len(results))
            return workload.BEFORE_READ, [self.peer.read(path)]
        self.verified.add(agent)
        return workload.answer(agent), []

    def _parent(self, history: History) -> Reply:
        results = history.tool_results
        if not results:
            return [], [self.peer.launch(agent) for agent in range(self.agents)]
        seen = "\n".join(history.user_texts + results)
        missing = [agent for agent in range(self.agents) if workload.answer_mark(agent) not in seen]
        if not missing:
            self.parent_verified = True
            return workload.PARENT_ANSWER, []
        if len(results) == self.agents and (waits := self.peer.collect(results)):
            return [], waits
        self.problems.append(f"{len(missing)} answers missing; last result {results[-1][:300]!r}")
        return ["Answers are missing."], []
