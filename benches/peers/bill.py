"""What requests would cost, by the providers' rules for caching, at one set of prices."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .dialects import Json

# In US dollars for a million tokens. Only a marked cache charges for writes.
INPUT, CACHE_READ, CACHE_WRITE, OUTPUT = 2.0, 0.2, 2.5, 10.0
BYTES_OF_A_TOKEN = 4
SHORTEST_CACHED = 1024  # tokens
AUTOMATIC_STEP = 128  # tokens
BLOCKS_SEARCHED = 20  # back from a marker
MARKER = "cache_control"
# The model never reads these.
ENVELOPE = {MARKER, "id", "call_id", "tool_call_id", "tool_use_id", "type", "status", "index"}


@dataclass(frozen=True)
class Block:
    text: bytes
    is_marked: bool


def _text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(_text, value))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    schemas = ("parameters", "input_schema", "input")
    fields = ((key, it) for key, it in value.items() if key not in ENVELOPE)
    return "".join(json.dumps(it) if key in schemas else _text(it) for key, it in fields)


def _blocks(request: Json) -> Iterator[Block]:
    """In the order in which a provider lays them out."""
    system = request.get("system") or request.get("instructions") or []
    parts = [*request.get("tools", []), *(system if isinstance(system, list) else [system])]
    for message in request.get("messages") or request["input"]:
        content = message.get("content")
        listed = content if isinstance(content, list) else [content]
        parts += [{**message, "content": None}, *listed]
    for part in parts:
        # Claude Code's first block is a header for the provider, which is not a part of the prompt.
        if (text := _text(part)) and not text.startswith("x-anthropic-billing-header"):
            yield Block(text.encode(), isinstance(part, dict) and MARKER in part)


class Bill:
    def __init__(self) -> None:
        self.cached: set[bytes] = set()
        self.tokens = dict.fromkeys(("input", "read", "written", "output"), 0.0)

    def add(self, request: Json, reply: str, needs_markers: bool) -> None:
        blocks, model = list(_blocks(request)), request.get("model", "").encode()
        if MARKER in request:
            blocks[-1] = Block(blocks[-1].text, True)
        prompt = b"".join(block.text for block in blocks)
        read, written = (
            self._marked(model, blocks) if needs_markers else self._automatic(model, prompt)
        )
        sizes = len(prompt) - read - written, read, written, len(reply.encode())
        for kind, size in zip(self.tokens, sizes, strict=True):
            self.tokens[kind] += size / BYTES_OF_A_TOKEN

    def _automatic(self, model: bytes, prompt: bytes) -> tuple[int, int]:
        """OpenAI's: the longest start that was seen before is read, in whole steps."""
        step, prefix, read = AUTOMATIC_STEP * BYTES_OF_A_TOKEN, hashlib.sha1(model), 0
        for end in range(step, len(prompt) + 1, step):
            prefix.update(prompt[end - step : end])
            if prefix.digest() in self.cached and end >= SHORTEST_CACHED * BYTES_OF_A_TOKEN:
                read = end
            self.cached.add(prefix.digest())
        return read, 0

    def _marked(self, model: bytes, blocks: list[Block]) -> tuple[int, int]:
        """Anthropic's: an entry is written only at a marker, and found only shortly before one."""
        prefix, size, ends = hashlib.sha1(model), 0, []
        read, new = 0, {}
        for block in blocks:
            prefix.update(block.text)
            size += len(block.text)
            ends.append((size, prefix.digest()))
            if block.is_marked and size >= SHORTEST_CACHED * BYTES_OF_A_TOKEN:
                found = (end for end, key in ends[-BLOCKS_SEARCHED:] if key in self.cached)
                read = max(read, max(found, default=0))
                new[prefix.digest()] = size
        self.cached.update(new)
        return read, max(new.values(), default=0) - read

    def dollars(self) -> float:
        prices = INPUT, CACHE_READ, CACHE_WRITE, OUTPUT
        return sum(n * price for n, price in zip(self.tokens.values(), prices, strict=True)) / 1e6
