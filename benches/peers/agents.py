"""The agents under test: where each comes from, its settings, and the names of its tools."""

import json
import platform
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from . import workload
from .dialects import Call

ARCH = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
KEY = "dummy"


@dataclass(frozen=True)
class Site:
    """Where one trial takes place."""

    home: Path
    repo: Path
    port: int
    agents: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def write(self, name: str, text: str) -> None:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


class Peer:
    """The tool calls default to Outrider's; the other agents override what differs."""

    package = ""  # npm package and pinned version
    native = ""  # the package that holds this platform's executable
    executable = ""  # glob inside that package
    ready = ""  # text that shows that the prompt is drawn; empty if there is no screen

    def configure(self, site: Site) -> dict[str, str]:
        """Write the settings under `site.home` and return the environment to add."""
        return {}

    def headless(self, site: Site, prompt: str) -> list[str]:
        return ["run", prompt]

    def launch(self, agent: int) -> Call:
        brief = {"description": f"Survey {agent}", "prompt": workload.brief(agent)}
        return Call("task", {**brief, "subagent_type": "explore"})

    def collect(self, launch_results: list[str]) -> list[Call]:
        """Calls that wait for the answers, where launching does not."""
        return []

    def read(self, path: Path) -> Call:
        return Call("read", {"path": path.name})


@dataclass
class Floor(Peer):
    marks_cache: bool = False
    binary = Path(sys.executable)

    def headless(self, site: Site, prompt: str) -> list[str]:
        script = str(Path(__file__).with_name("floor.py"))
        return ["-IS", script, str(site.port), prompt, *["mark"] * self.marks_cache]


@dataclass
class Outrider(Peer):
    api: str = "chat"
    ready = "to main"

    def configure(self, site: Site) -> dict[str, str]:
        is_claude = self.api == "anthropic"
        site.write(
            "outrider/config.toml",
            f"""
            model = "mock/{"claude-sonnet-5-5" if is_claude else "m"}"
            [providers.mock]
            api = "{self.api}"
            base_url = "{site.url}{"" if is_claude else "/v1"}"
            [limits]
            parallel = {site.agents}
            """,
        )
        return {"OUTRIDER_HOME": str(site.home / "outrider")}


class Codex(Peer):
    package = "@openai/codex@0.177.3"
    native = f"@openai/codex-linux-{ARCH}"
    executable = "vendor/*/bin/codex"
    ready = "Ask Codex"

    def configure(self, site: Site) -> dict[str, str]:
        site.write(
            ".codex/config.toml",
            f"""
            model = "mock"
            model_provider = "mock"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            allow_login_shell = false
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            agents.max_threads = {site.agents}
            [features]
            apps = false
            plugins = false
            shell_snapshot = false
            daemon_auto_start = false
            [model_providers.mock]
            name = "mock"
            base_url = "{site.url}/v1"
            wire_api = "responses"
            env_key = "MOCK_KEY"
            [projects."{site.repo}"]
            trust_level = "trusted"
            """,
        )
        return {"MOCK_KEY": KEY}

    def headless(self, site: Site, prompt: str) -> list[str]:
        return ["exec", prompt]

    def launch(self, agent: int) -> Call:
        return Call("spawn_agent", {"message": workload.brief(agent)}, "multi_agent_v1")

    def collect(self, launch_results: list[str]) -> list[Call]:
        return [
            Call("wait_agent", {"targets": [target], "timeout_ms": 600_000}, "multi_agent_v1")
            for target in re.findall(r'"agent_id":\s*"([^"]+)"', "\n".join(launch_results))
        ]

    def read(self, path: Path) -> Call:
        return Call("exec_command", {"cmd": shlex.join(["cat", path.name])})


class Opencode(Peer):
    package = "opencode-ai@1.19.5"
    native = f"opencode-linux-{ARCH}"
    executable = "bin/opencode"
    ready = "Ask anything"

    def configure(self, site: Site) -> dict[str, str]:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{site.url}/v1", "apiKey": KEY},
            "models": {"m": {}},
        }
        config = {
            "model": "mock/m",
            "provider": {"mock": provider},
            "enabled_providers": ["mock"],
            "agent": {"title": {"disable": True}},
            "share": "disabled",
            "snapshot": False,
        }
        site.write(".config/opencode/opencode.json", json.dumps(config))
        off = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return {"OPENCODE_PURE": "1", **{f"OPENCODE_DISABLE_{name}": "1" for name in off}}

    def read(self, path: Path) -> Call:
        return Call("read", {"filePath": str(path)})


class Claude(Peer):
    package = "@anthropic-ai/claude-code@2.1.358"
    native = f"@anthropic-ai/claude-code-linux-{ARCH}"
    executable = "claude"
    ready = "❯"

    def configure(self, site: Site) -> dict[str, str]:
        state = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [KEY], "rejected": []},
            "projects": {str(site.repo): {"hasTrustDialogAccepted": True}},
        }
        site.write(".claude.json", json.dumps(state))
        site.write(".claude/settings.json", json.dumps({"permissions": {"defaultMode": "default"}}))
        return {
            "ANTHROPIC_BASE_URL": site.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY": str(site.agents),
            "CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": str(site.agents),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
            "CLAUDE_CODE_DISABLE_AGENT_PROGRESS_SUMMARIES": "1",
        }

    def headless(self, site: Site, prompt: str) -> list[str]:
        return ["-p", prompt]

    def launch(self, agent: int) -> Call:
        brief = {"description": f"Survey {agent}", "prompt": workload.brief(agent)}
        return Call("Agent", {**brief, "subagent_type": "Explore", "run_in_background": False})

    def read(self, path: Path) -> Call:
        return Call("Read", {"file_path": str(path)})


PEERS: dict[str, Peer] = {
    "floor": Floor(),
    "floor-anthropic": Floor(marks_cache=True),
    "outrider": Outrider(),
    "outrider-responses": Outrider("responses"),
    "outrider-anthropic": Outrider("anthropic"),
    "codex": Codex(),
    "claude": Claude(),
    "opencode": Opencode(),
}
