"""Holds a request to each built-in provider against the types of its maker's SDK.

    python3 tests/sdk_types.py

It installs the SDKs under `target`, and has a test capture the requests from a mock.
"""

import collections.abc
import json
import os
import subprocess
import sys
import types
import typing
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / "target/sdk"
SDKS = ["anthropic==2.25.0", "openai==3.76.1", "mistralai==3.14.0", "groq==1.7.0", "openrouter"]


def faults(value, kind, where, extra):
    """Unlike pydantic, it refuses a key that the type lacks, unless that is among `extra`."""
    from typing_extensions import get_args, get_origin, get_type_hints, is_typeddict

    written, kind = kind, getattr(kind, "__value__", kind)
    origin, parts = get_origin(kind), get_args(kind)
    if hasattr(get_origin(written), "__value__"):  # Nullable[T]
        return [] if value is None else faults(value, get_args(written)[0], where, extra)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, part, where, extra) for part in parts), key=lambda it: (len(it), -len(str(it))))
    if origin is typing.Annotated:
        return faults(value, parts[0], where, extra)
    if origin is typing.Literal:
        return [] if value in parts else [f"{where}: {value!r} is not one of {parts}"]
    if is_typeddict(kind) and isinstance(value, dict):
        fields, marked = get_type_hints(kind), get_type_hints(kind, include_extras=True)
        needed = [key for key, it in marked.items() if str(it).split("[")[0].endswith(".Required")]
        found = [f"{where}: {key} is missing" for key in needed if key not in value]
        found += [f"{where}: {key} is unknown" for key in value if key not in {*fields, *extra}]
        return found + [it for key in value if key in fields for it in faults(value[key], fields[key], f"{where}.{key}", extra)]
    if origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return []
    if parts and origin not in (dict, collections.abc.Mapping) and isinstance(value, list):
        return [it for at, item in enumerate(value) for it in faults(item, parts[0], f"{where}[{at}]", extra)]
    if kind in (object, typing.Any) or kind is type(value) or (kind, type(value)) == (float, int):
        return []
    return [f"{where}: {value!r:.40} is no {kind!r:.80}"] * 9


def check():
    from anthropic.types.message_create_params import MessageCreateParamsStreaming as Messages
    from groq.types.chat.completion_create_params import CompletionCreateParams as Groq
    from mistralai.client.models import ChatCompletionStreamRequestTypedDict as Mistral
    from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as Chat
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as Responses
    from openrouter.components import ChatRequestTypedDict as OpenRouter

    # Those without an SDK for this API tell their users to take OpenAI's.
    providers = {name: (Chat, []) for name in ("xai", "gemini", "ollama", "llamacpp", "vllm", "lmstudio")}
    providers |= {name: (Messages, []) for name in ("anthropic", "bedrock", "azure")}
    providers |= {
        "vertex": (Messages, ["anthropic_version"]),
        "openai": (Responses, []),
        "openrouter": (OpenRouter, []),
        "deepseek": (Chat, ["reasoning_content"]),
        "groq": (Groq, []),
        "mistral": (Mistral, []),
    }
    failed = False
    for name, (kind, extra) in providers.items():
        body = json.loads((ROOT / f"target/tmp/requests/{name}.json").read_text())
        # The SDK moves it into the path.
        found = faults({"model": "m"} | body if name == "vertex" else body, kind, name, extra)
        print("\n".join(dict.fromkeys(found)) or f"{name}: ok")
        failed |= bool(found)
    return failed


if sys.prefix == str(VENV):
    sys.exit(check())
subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
subprocess.run([VENV / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *SDKS], check=True)
subprocess.run(["cargo", "test", "--locked", "--test", "it", "providers::built_in"], cwd=ROOT, check=True)
os.execv(VENV / "bin/python", [VENV / "bin/python", __file__])
