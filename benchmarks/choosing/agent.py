"""Requests as Claude Code sends them, and the router's decision on them, with no socket between."""

import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pointsman import dialects, judge, policy, signals
from pointsman.catalog.registry import Registry
from pointsman.config import ConfigSource
from pointsman.policy.decision import Decision, StateSnapshot
from pointsman.presets import Policy
from pointsman.signals.model import JudgeInput, Signals
from pointsman.verdict import Verdict

Json = dict[str, Any]

CLAUDE = ("anthropic@claude-opus-5-5", "anthropic@claude-sonnet-5-5", "anthropic@claude-haiku-5-5")
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Read", "Edit", "Write", "Task")]


def json_lines(path: Path) -> list[Json]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def registry_of(models: Sequence[str] = CLAUDE) -> Registry:
    """These models, with the catalog's facts and prices."""
    return ConfigSource({"models": list(models)}, environ={}).current().registry


def read(messages: Sequence[Json], headers: Mapping[str, str]) -> tuple[Signals, JudgeInput]:
    """The signals of an interactive Claude Code's call with these messages."""
    body = {
        "model": "auto",
        "max_tokens": 32_000,
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "high"},
        "system": "You are Claude Code.",
        "tools": TOOLS,
        "messages": messages,
    }
    request = dialects.read_request("messages", json.dumps(body).encode())
    return signals.read(request, {"user-agent": "claude-cli/2.1.358 (external, cli)", **headers})


def decide(
    found: Signals, wording: JudgeInput, registry: Registry, rules: Policy, snapshot: StateSnapshot
) -> tuple[Verdict | None, Decision]:
    """The built-in judge's verdict and the policy's decision, in the router's order."""
    found = policy.with_prompt_steering(found, wording, registry, snapshot)
    verdict = None
    if policy.wants_verdict(found, registry, rules, snapshot):
        verdict, _ = judge.verdict_without_call(found, wording, registry, rules, snapshot)
    return verdict, policy.decide(found, verdict, registry, rules, snapshot)
