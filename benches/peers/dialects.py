"""The three streaming APIs: how to read a request and how to frame a reply."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any

Json = dict[str, Any]
TOKENS_IN, TOKENS_OUT = 1000, 20  # reported with every reply, so that nothing is compacted
_serial = count()


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json
    namespace: str | None = None


@dataclass
class History:
    user_texts: list[str] = field(default_factory=list)
    tool_results: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Frames:
    """A reply: `head` is sent at once, `deltas` are paced, `tail` follows the last delta."""

    head: bytes
    deltas: list[bytes]
    tail: bytes


@dataclass(frozen=True)
class Dialect:
    read: Callable[[Json], History]
    frame: Callable[[list[str], list[Call]], Frames]


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or [])


def _id(prefix: str) -> str:
    return f"{prefix}_{next(_serial):08}"


def _event(kind: str, **fields: Any) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _read_chat(request: Json) -> History:
    history = History()
    for message in request["messages"]:
        if message["role"] == "user":
            history.user_texts.append(_text(message["content"]))
        elif message["role"] == "tool":
            history.tool_results.append(_text(message["content"]))
    return history


def _frame_chat(texts: list[str], calls: list[Call]) -> Frames:
    envelope = {
        "id": _id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
    }

    def chunk(delta: Json, finish: str | None = None, **extra: Any) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps({**envelope, 'choices': [choice], **extra})}\n\n".encode()

    tail = []
    for index, call in enumerate(calls):
        function = {"name": call.name, "arguments": json.dumps(call.arguments)}
        entry = {"index": index, "id": _id("call"), "type": "function", "function": function}
        tail.append(chunk({"tool_calls": [entry]}))
    usage = {
        "prompt_tokens": TOKENS_IN,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    tail += [chunk({}, "tool_calls" if calls else "stop", usage=usage), b"data: [DONE]\n\n"]
    delta = cache(lambda text: chunk({"content": text}))
    return Frames(chunk({"role": "assistant"}), list(map(delta, texts)), b"".join(tail))


def _read_responses(request: Json) -> History:
    history = History()
    for item in request["input"]:
        if item.get("role") == "user":
            history.user_texts.append(_text(item["content"]))
        elif item.get("type") == "function_call_output":
            history.tool_results.append(_text(item["output"]))
    return history


def _frame_responses(texts: list[str], calls: list[Call]) -> Frames:
    response = {"id": _id("resp"), "object": "response"}
    message = {"type": "message", "id": _id("msg"), "role": "assistant", "content": []}
    head = _event("response.created", response=response)
    items: list[Json] = []
    if texts:
        head += _event("response.output_item.added", output_index=0, item=message)
        items.append({**message, "content": [{"type": "output_text", "text": "".join(texts)}]})
    for call in calls:
        item = {"type": "function_call", "id": _id("fc"), "call_id": _id("call"), "name": call.name}
        item["arguments"] = json.dumps(call.arguments)
        if call.namespace:
            item["namespace"] = call.namespace
        items.append(item)
    tail = [
        _event("response.output_item.done", output_index=index, item=item)
        for index, item in enumerate(items)
    ]
    usage = {
        "input_tokens": TOKENS_IN,
        "output_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    tail.append(_event("response.completed", response={**response, "usage": usage}))
    place = {"item_id": message["id"], "output_index": 0, "content_index": 0}
    delta = cache(lambda text: _event("response.output_text.delta", delta=text, **place))
    return Frames(head, list(map(delta, texts)), b"".join(tail))


def _read_anthropic(request: Json) -> History:
    history = History()
    for message in request["messages"]:
        if message["role"] != "user":
            continue
        content = message["content"]
        history.user_texts.append(_text(content))
        for part in [] if isinstance(content, str) else content:
            if part["type"] == "tool_result":
                history.tool_results.append(_text(part.get("content")))
    return history


def _frame_anthropic(texts: list[str], calls: list[Call]) -> Frames:
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": "m"}
    head = _event("message_start", message={**message, "content": [], "usage": usage})
    tail = []
    if texts:
        head += _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        tail.append(_event("content_block_stop", index=0))
    for index, call in enumerate(calls, start=1 if texts else 0):
        block = {"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": {}}
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        tail += [
            _event("content_block_start", index=index, content_block=block),
            _event("content_block_delta", index=index, delta=arguments),
            _event("content_block_stop", index=index),
        ]
    stop = {"stop_reason": "tool_use" if calls else "end_turn", "stop_sequence": None}
    tail += [_event("message_delta", delta=stop, usage=usage), _event("message_stop")]
    delta = cache(
        lambda text: _event(
            "content_block_delta", index=0, delta={"type": "text_delta", "text": text}
        )
    )
    return Frames(head, list(map(delta, texts)), b"".join(tail))


ANTHROPIC = Dialect(_read_anthropic, _frame_anthropic)
BY_PATH = {
    "/v1/chat/completions": Dialect(_read_chat, _frame_chat),
    "/v1/responses": Dialect(_read_responses, _frame_responses),
    "/v1/messages": ANTHROPIC,
}
