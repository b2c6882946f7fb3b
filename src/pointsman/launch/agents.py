"""The coding agents that can be launched, and the settings that put each on the router."""

import json
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from pointsman.config import files, home
from pointsman.errors import ConfigError
from pointsman.launch import gemini_home
from pointsman.launch.setup import Setup, Stage, merged, read_settings
from pointsman.terms import LAUNCH_HEADER

_CLAUDE_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "GATEWAY")
_CLAUDE_MODELS = (
    "ANTHROPIC_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    *(f"ANTHROPIC_DEFAULT_{line}_MODEL" for line in ("HAIKU", "SONNET", "OPUS", "FABLE")),
)
_GEMINI_WINDOW = 1_048_576
"""What Gemini CLI assumes of any model."""


class Agent(Struct, frozen=True):
    title: str
    install: str
    account: str
    """What would have paid without the router."""
    setup: Callable[[Stage], Setup]


def _claude(stage: Stage) -> Setup:
    # It names this file in its advice on how to resume, so the file must last, and suit every launch.
    with files.locked(settings := (home(stage.environ) / "claude.json").absolute()):
        status = {"type": "command", "command": _status_command(stage)}
        files.save(settings, json.dumps({"statusLine": status}).encode())
    return Setup(
        arguments=["--settings", str(settings)],
        variables={
            "ANTHROPIC_BASE_URL": stage.origin,
            "ANTHROPIC_AUTH_TOKEN": stage.token,
            "ANTHROPIC_CUSTOM_HEADERS": stage.header_after("ANTHROPIC_CUSTOM_HEADERS", "\n"),
            "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
            "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",  # Else an address in its settings files would beat ours.
            "POINTSMAN_LAUNCH": f"{stage.origin} {stage.launch.id}",
            "POINTSMAN_TOKEN": stage.token,
            **dict.fromkeys(_CLAUDE_MODELS, "auto"),
        },
        defaults={
            "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(stage.launch.window),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(stage.launch.max_output),
            "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",  # That line heads the prompt, and varies, so it spoils caching.
        },
        removed=[
            *("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_SUBAGENT_MODEL"),
            *(f"CLAUDE_CODE_USE_{cloud}" for cloud in _CLAUDE_CLOUDS),
        ],
    )


def _status_command(stage: Stage) -> str:
    """Our line comes under the user's own."""
    python = Path(sys.executable).as_posix()
    ours = shlex.join([python, "-P", "-m", "pointsman.cli.status_line"])
    folder = Path(stage.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    with suppress(ConfigError):  # Claude Code reports a broken file itself.
        match read_settings(folder / "settings.json"):
            case {"statusLine": {"command": str(theirs)}}:
                return f"printf '%s\\n' \"$(eval {shlex.quote(theirs)})\"; {ours}"
    return ours


def _codex(stage: Stage) -> Setup:
    provider = (
        f'{{name="Pointsman",base_url="{stage.origin}/v1",env_key="POINTSMAN_TOKEN",wire_api="responses",'
        f'http_headers={{{LAUNCH_HEADER}="{stage.launch.id}"}}}}'
    )
    settings = {
        "model": '"auto"',
        "model_provider": '"pointsman"',
        "model_providers.pointsman": provider,
        "model_context_window": stage.launch.window,
        "model_auto_compact_token_limit": stage.compact_at,  # Without it, Codex never recovers from an overflow.
    }
    return Setup(
        arguments=[word for name, value in settings.items() for word in ("-c", f"{name}={value}")],
        variables={"POINTSMAN_TOKEN": stage.token},
    )


def _opencode(stage: Stage) -> Setup:
    model = {
        "name": "auto",
        "reasoning": True,
        "attachment": True,
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
        "limit": {"context": stage.launch.window, "output": stage.launch.max_output},
    }
    provider = {
        "name": "Pointsman",
        "npm": "@ai-sdk/openai-compatible",
        "options": {
            "baseURL": f"{stage.origin}/v1",
            "apiKey": stage.token,
            "headers": {LAUNCH_HEADER: stage.launch.id},
        },
        "models": {"auto": model},
    }
    ours = {
        "model": "pointsman/auto",
        "small_model": "pointsman/auto",
        "enabled_providers": ["pointsman"],  # It takes up any provider whose key it finds.
        "provider": {"pointsman": provider},
    }
    name = "OPENCODE_CONFIG_CONTENT"
    return Setup(variables={name: json.dumps(merged(read_settings(stage.environ.get(name, ""), name), ours))})


def _gemini(stage: Stage) -> Setup:
    ours = {
        # A project's settings can select a sign-in that would pass the router by. It must then stop.
        "security": {"auth": {"selectedType": "gemini-api-key", "enforcedType": "gemini-api-key"}},
        "model": {"compressionThreshold": min(stage.compact_at / _GEMINI_WINDOW, 0.5)},
    }
    return Setup(
        variables={
            "GOOGLE_GEMINI_BASE_URL": stage.origin,
            "GEMINI_API_KEY": stage.token,
            "GEMINI_MODEL": "router-auto",  # To Gemini CLI, `auto` means its own router.
            "GEMINI_CLI_CUSTOM_HEADERS": stage.header_after("GEMINI_CLI_CUSTOM_HEADERS", ","),
            "GEMINI_CLI_HOME": gemini_home.prepare(stage.environ, ours),
        },
        removed=["GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC"],
    )


def _aider(stage: Stage) -> Setup:
    name, url, launch = "openai/auto", f"{stage.origin}/v1", stage.launch
    # A project's .env file beats the environment, but not these.
    call = {"api_base": url, "api_key": stage.token, "extra_headers": {LAUNCH_HEADER: launch.id}}
    settings = [{"name": name, "edit_format": "diff", "use_repo_map": True, "extra_params": call}]
    facts = {
        "litellm_provider": "openai",
        "mode": "chat",
        "max_input_tokens": launch.window,
        "max_output_tokens": launch.max_output,
        "supports_vision": True,
    }
    return Setup(
        arguments=[
            *("--model", name, "--weak-model", name, "--editor-model", name),
            *("--model-settings-file", stage.file("aider-settings.yml", settings)),
            *("--model-metadata-file", stage.file("aider-metadata.json", {name: facts})),
        ],
        variables={"OPENAI_API_BASE": url, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": stage.token},
    )


AGENTS = {
    "claude": Agent("Claude Code", "npm install -g @anthropic-ai/claude-code", "Claude subscription", _claude),
    "codex": Agent("Codex", "npm install -g @openai/codex", "ChatGPT subscription", _codex),
    "opencode": Agent("opencode", "npm install -g opencode-ai", "opencode sign-in or subscription", _opencode),
    "gemini": Agent("Gemini CLI", "npm install -g @google/gemini-cli", "Google sign-in or subscription", _gemini),
    "aider": Agent("aider", "uv tool install --python 3.12 aider-chat", "aider key or subscription", _aider),
}
"""By the name of the program."""
