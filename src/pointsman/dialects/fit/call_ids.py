"""The ids of earlier calls and items, as one target accepts them. A conversation maps the same way on every turn."""

import re
from collections import deque

from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.fit.rules import FitRules
from pointsman.dialects.fit.survey import mapped
from pointsman.dialects.gemini.wire import GENERATED_ID_PREFIX
from pointsman.dialects.request import Part, Reasoning, Text, ToolCall, ToolResult, Turn

_SHAPES = {
    "any": r"[^\n]+",
    "long": r"[^\n]{1,64}",
    "short": r"[^\n]{1,40}",
    "word": r"[A-Za-z0-9_-]{1,40}",
    "converse": r"[A-Za-z0-9_.:-]{1,64}",
    "nine": r"[A-Za-z0-9]{9}",
    "none": rf"{GENERATED_ID_PREFIX}[^\n]*",  # Gemini's encoder leaves such an id out.
}
_ONE = {rule: re.compile(shape) for rule, shape in _SHAPES.items()}
_MANY = {rule: re.compile(rf"(?:{shape}\n)*+") for rule, shape in _SHAPES.items()}
_ITEM_ID = re.compile(r"(msg|fc|ctc)_[\w-]{1,60}|(rs)_\w{1,60}", re.ASCII)
"""OpenAI looks reasoning up by its id, and its own have no dashes. Of the others it checks only the shape."""
_LONGEST_ITEM_ID = 64
_ITEM_PREFIXES: dict[type[Part], str] = {Text: "msg", ToolCall: "fc", Reasoning: "rs"}


def fit_call_ids(
    turns: list[Turn], calls: list[ToolCall], taken: frozenset[str], rules: FitRules
) -> tuple[list[Turn], frozenset[str]]:
    """Returns `turns` with an id of the right shape on each of its `calls` and their results, and the ids now `taken`.

    Some models number their calls afresh in every turn. Only a target that takes any id takes such repeats back.
    """
    shape = _shape(rules)
    given = [call.id for call in calls]
    repeats = shape == "any" and (rules.dialect == "chat" or rules.native)
    issued = list(map(ids.original, given)) if repeats else given
    now = taken.union(given)
    if len(now) == len(taken) + len(given) and issued == given and _MANY[shape].fullmatch("\n".join([*given, ""])):
        return turns, now
    used = set(taken)
    waiting: dict[str, deque[str]] = {}
    step: set[str] = set()

    def fit(part: Part) -> Part:
        if type(part) is ToolCall:
            sent = ids.original(part.id) if repeats else part.id
            while sent in (step if repeats else used) or not _ONE[shape].fullmatch(sent):
                digest = ids.derive(sent, len(step if repeats else used))
                sent = digest[:9] if shape == "nine" else (GENERATED_ID_PREFIX if shape == "none" else "call_") + digest
            used.add(sent)
            step.add(sent)
            waiting.setdefault(part.id, deque()).append(sent)
            return part if sent == part.id else replace(part, id=sent)
        if type(part) is ToolResult and (queue := waiting.get(part.call_id)):
            return replace(part, call_id=queue.popleft())
        return part

    fitted: list[Turn] = []
    for turn in turns:
        if turn.role == "assistant" and fitted and fitted[-1].role != "assistant":
            waiting.clear()
            step.clear()
        fitted.append(replace(turn, parts=list(map(fit, turn.parts))))
    return fitted, frozenset(used)


def _shape(rules: FitRules) -> str:
    rule = rules.quirks.call_ids
    if rules.dialect == "messages" and rule != "nine":
        return "word"
    if rules.dialect == "converse" and rule in ("any", "short"):
        return "word" if rules.quirks.converse_family == "claude" else "converse"
    # Only Chat stops at 40, and xAI's own ids are longer.
    return "long" if rule == "short" and rules.native and rules.dialect == "responses" else rule


def without_foreign_item_ids(turns: list[Turn], *, strip_all: bool) -> list[Turn]:
    """Returns `turns` without the Responses item ids that OpenAI cannot have issued, or without any."""

    def is_foreign(part: Part) -> bool:
        if type(part) is Reasoning and part.seal:
            return len(part.seal.id) > _LONGEST_ITEM_ID
        if not isinstance(part, Text | ToolCall | Reasoning) or not part.item_id:
            return False
        prefix = "ctc" if type(part) is ToolCall and part.custom else _ITEM_PREFIXES[type(part)]
        return strip_all or not (shaped := _ITEM_ID.fullmatch(part.item_id)) or prefix not in shaped.groups()

    def fit(part: Part) -> Part:
        if not is_foreign(part):
            return part
        return (
            replace(part, seal=replace(part.seal, id=""))
            if type(part) is Reasoning and part.seal
            else replace(part, item_id="")
        )

    return [
        mapped(turn, fit) if turn.role == "assistant" and any(map(is_foreign, turn.parts)) else turn for turn in turns
    ]
