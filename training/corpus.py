"""The examples: public routing data and our own model-labelled prompts, with every label in one shape."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pointsman.signals.model import Signals, Wording
from pointsman.terms import DIFFICULTIES, KINDS
from training import labels

PROMPTS = Path(__file__).with_name("prompts")
OWN = "prompts"
FILES = ("kinds", "tiers-authored", "tiers-agent", "outcomes-mixed", "outcomes-mmlu")
FLAGS = ("go_ahead", "correcting", "high_risk")
Row = dict[str, Any]


@dataclass(frozen=True)
class Example:
    """A label that is not known is empty. `kinds` and `difficulties` list every answer that would be right."""

    file: str
    source: str
    group: str
    signals: Signals
    wording: Wording
    row: Row = field(default_factory=dict)
    language: str = ""
    kinds: tuple[str, ...] = ()
    difficulties: tuple[str, ...] = ()
    suffices: tuple[float, ...] = ()
    flags: dict[str, bool] = field(default_factory=dict)
    gain: float | None = None


def load(data: Path) -> list[Example]:
    examples = [_public(file, row) for file in FILES for row in _rows(data / f"{file}.jsonl")]
    return examples + [example for path in sorted(PROMPTS.glob("*.tsv")) for example in _own(path)]


def bucket(name: str, count: int) -> int:
    return zlib.crc32(name.encode()) % count


def read(messages: list[Row]) -> tuple[Signals, Wording]:
    said = [message["content"] for message in reversed(messages) if message["role"] == "user"]
    steps = sum(message["role"] == "tool" for message in messages)
    return Signals(tokens=len(json.dumps(messages)) // 4, steps=steps), Wording(said[0], tuple(said[1:5]))


def _rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _public(file: str, row: Row) -> Example:
    source = labels.SAME_SOURCE.get(row["source"], row["source"])
    example = Example(file, source, row["group"], *read(row["messages"]), row, row.get("lang", ""))
    kinds = (row["kind"],) if "kind" in row else labels.KINDS_OF.get(row["group"], labels.KINDS_OF.get(source, ()))
    light = bool(kinds) and set(kinds) <= {"chat", "fetch"}
    flags = {} if source in labels.CONVERSATIONS else {"leaning": False, "go_ahead": False, "correcting": False}
    if source not in labels.MAY_BE_RISKY or light:
        flags["high_risk"] = False
    example = replace(example, kinds=kinds, flags=flags, difficulties=("lookup",) if light else ())
    if "scores" in row:
        return replace(example, gain=labels.gain(file, row["scores"]))
    if file == "tiers-agent":
        return replace(example, suffices=labels.suffices(row["tier"]))
    if file == "tiers-authored" and row["group"] not in labels.UNDERRATED:
        difficulties = labels.DIFFICULTIES_OF_TIER[row["tier"]]
        return replace(example, suffices=labels.suffices(row["tier"]), difficulties=difficulties)
    difficulty = "lookup" if light else labels.DIFFICULTY_OF_SOURCE.get(source)
    return _with_priors(example, kinds[0], difficulty) if difficulty else example


def _own(path: Path) -> Iterator[Example]:
    for number, line in enumerate(path.read_text(encoding="utf-8").rstrip("\n").split("\n"), 1):
        fields = line.split("\t")
        if len(fields) != 5 or fields[0] not in (*KINDS, "-") or fields[1] not in (*DIFFICULTIES, "-"):
            raise ValueError(f"{path}:{number}: expected kind, difficulty, language, flags and text, between tabs")
        kind, difficulty, language, marked, text = fields
        text = text.replace("\\n", "\n")
        flags = {"leaning": kind == "-"} | {flag: flag in marked.split(",") for flag in FLAGS}
        example = Example(OWN, path.stem, text, *read([{"role": "user", "content": text}]), {}, language, flags=flags)
        if kind == "-":  # With no earlier words to go by, the catch-all is the safe reading.
            kind, difficulty = "work", "standard"
        yield _with_priors(replace(example, kinds=(kind,)), kind, difficulty)


def _with_priors(example: Example, kind: str, difficulty: str) -> Example:
    *suffices, gain = labels.PRIORS[kind, difficulty]
    return replace(example, difficulties=(difficulty,), suffices=tuple(suffices), gain=gain)
