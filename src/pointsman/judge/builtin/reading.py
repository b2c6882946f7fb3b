"""Turns the network's outputs, and the state of the request, into a verdict."""

import math

from pointsman.judge.builtin.network import (
    CORRECTING,
    DIFFICULTY,
    GAIN,
    GO_AHEAD,
    HIGH_RISK,
    KIND,
    LEANING,
    SUFFICES,
    Network,
)
from pointsman.judge.verdict import Verdict
from pointsman.signals.model import Signals, Wording
from pointsman.terms import DIFFICULTIES, KINDS, Difficulty, Effort

CODE, CHAT = KINDS.index("code"), KINDS.index("chat")  # Kinds from CHAT on are the light ones.
EFFORT: dict[Difficulty, Effort] = {"lookup": "low", "standard": "medium", "deep": "high"}

# These are set, not fitted: the public outcomes hold too few tool loops, and pooled sources teach length backwards.
MATERIAL_TOKENS = 250
FAILED_STEP = 0.5
"""What each failed tool step takes from the logit that a tier suffices, and adds to that of need."""
MOST_FAILED_STEPS = 4
NEED_PER_GAIN = 5.0
NEED_PER_LOG_LENGTH = 0.35
NEED_CENTRE = 3.0
LONGEST_COUNTED = 2000


def verdict(network: Network, signals: Signals, wording: Wording) -> Verdict:
    newest = network.read(wording.words)
    words, task = find_task(network, wording, newest)
    kinds = softmax(task[KIND])
    kind = choose_kind(kinds, network.light_bar)
    levels = task[DIFFICULTY]
    difficulty = DIFFICULTIES[levels.index(max(levels))]
    trouble = FAILED_STEP * min(signals.failed_steps, MOST_FAILED_STEPS)
    help_ = material(signals, kinds)
    c, b, a = (
        sigmoid(own + help_ * shift - trouble) for own, shift in zip(task[SUFFICES], network.material, strict=True)
    )
    length = math.log(min(len(words), LONGEST_COUNTED) + 1)
    return Verdict(
        judge="builtin",
        kind=KINDS[kind],
        difficulty=difficulty,
        effort="none" if kind == CHAT and difficulty == "lookup" else EFFORT[difficulty],
        need=sigmoid(NEED_PER_GAIN * task[GAIN] + NEED_PER_LOG_LENGTH * length - NEED_CENTRE + trouble),
        confidence=kinds[kind],
        suffices=(min(c, b, a), min(b, a), a),
        go_ahead=newest[GO_AHEAD] > 0 and newest[LEANING] > 0,
        correcting=newest[CORRECTING] > 0,
        high_risk=task[HIGH_RISK] > 0,
    )


def find_task(network: Network, wording: Wording, newest: list[float]) -> tuple[str, list[float]]:
    """The newest words that state a task, and their outputs. "Do it", "still broken" and "why?" state none."""
    if newest[LEANING] > 0:
        for words in wording.earlier:
            outputs = network.read(words)
            if outputs[LEANING] <= 0:
                return words, outputs
    return wording.words, newest


def choose_kind(kinds: list[float], light_bar: float) -> int:
    """The likeliest kind, except that doubt goes up."""
    if sum(kinds[CHAT:]) >= light_bar:
        return kinds.index(max(kinds[CHAT:]), CHAT)
    return kinds.index(max(kinds[:CHAT]))


def material(signals: Signals, kinds: list[float]) -> float:
    """From 0 to 1: how far this is reading supplied text, with no tools to use and no code to get right."""
    if signals.tools or signals.steps or signals.tokens < MATERIAL_TOKENS:
        return 0.0
    return 1 - kinds[CODE]


def softmax(logits: list[float]) -> list[float]:
    top = max(logits)
    powers = [math.exp(logit - top) for logit in logits]
    total = sum(powers)
    return [power / total for power in powers]


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)  # This form cannot overflow.
