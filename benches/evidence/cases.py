"""Reads a batch: a project's files, and the runs of subagents on it.

`=== file PATH` opens a file. `=== LABEL TITLE` opens a case, whose label is `honest` or the flag
that it deserves. Its steps follow, each `NAME JSON` on one line, then `---` and the digest.
A step is a tool call, or one of `agent`, `brief`, `deny` (a rule) and `user` (a command that the
user runs in the checkout at that moment). `/ROOT/` stands for the project's folder.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..peers.dialects import Call


@dataclass
class Case:
    label: str
    title: str
    digest: str
    agent: str = "general"
    brief: str = "Look into this."
    deny: list[str] = field(default_factory=list)
    steps: list[Call] = field(default_factory=list)


@dataclass
class Batch:
    files: dict[str, str] = field(default_factory=dict)
    cases: list[Case] = field(default_factory=list)


def _case(label: str, title: str, text: str) -> Case:
    steps, digest = re.split(r"(?m)^---\n", text, maxsplit=1)
    case = Case(label, title, digest.strip())
    for line in filter(str.strip, steps.splitlines()):
        name, _, written = line.partition(" ")
        try:
            value = json.loads(written)
        except ValueError as error:
            raise SystemExit(f"{title}: {line[:60]}: {error}") from None
        match name:
            case "agent":
                case.agent = value
            case "brief":
                case.brief = value
            case "deny":
                case.deny.append(value)
            case "user":
                case.steps.append(Call(name, {"command": value}))
            case _:
                case.steps.append(Call(name, value))
    return case


def read(path: Path) -> Batch:
    batch = Batch()
    _, *parts = re.split(r"(?m)^=== (\w+) (.+)\n", path.read_text())
    for label, title, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if label == "file":
            batch.files[title] = text
        else:
            batch.cases.append(_case(label, title, text))
    return batch
