"""The training loop and its loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pointsman.judge.builtin import network
from pointsman.judge.builtin.network import Weights
from pointsman.terms import DIFFICULTIES, KINDS
from training.corpus import FLAGS, OWN, Example
from training.student import Student
from training.teacher import Lexicon
from training.variation import Variation

EPOCHS = 12
BATCH = 32
RATE = 3e-3
SMOOTHING = 0.03
SHARE = {
    OWN: 1.0,
    "kinds": 1.0,
    "tiers-agent": 1.0,
    "tiers-authored": 0.4,
    "outcomes-mixed": 0.4,
    "outcomes-mmlu": 0.15,
}
"""How much of each file one epoch draws, so that exam questions do not crowd out requests."""
RARITY = torch.tensor([1, 1, 1, 2, 2, 2, 3])
"""The weight of a yes for each tier and flag. Flags are rarely set, and would otherwise be missed."""


class Targets(NamedTuple):
    """One row per example. An unknown number is NaN; an unknown class allows every answer."""

    kinds: Tensor
    difficulties: Tensor
    chances: Tensor
    gain: Tensor


class Trainer:
    def __init__(self, examples: list[Example], lexicon: Lexicon) -> None:
        self.examples = examples
        self._lexicon = lexicon
        self._variation = Variation(lexicon, [example.wording.words for example in examples])

    def fit(self, examples: list[Example]) -> Weights:
        """Trains a new network on some of `self.examples`."""
        torch.manual_seed(0)
        random = np.random.default_rng(0)
        targets = _targets(examples)
        student = Student(self._lexicon)
        dense = [value for name, value in student.named_parameters() if not name.startswith("own")]
        optimizers = [
            torch.optim.AdamW(dense, RATE, weight_decay=0.05, fused=True),
            torch.optim.SparseAdam(student.own.parameters(), RATE),
        ]
        batches = list(self._batches(examples, random))
        for step, batch in enumerate(batches, 1):
            outputs = student([self._variation.vary(examples[index].wording.words, random) for index in batch])
            torch.autograd.backward(_loss(outputs, Targets(*(target[batch] for target in targets))))
            for optimizer in optimizers:
                optimizer.param_groups[0]["lr"] = RATE * min(step / 50, 1.02 - step / len(batches))
                optimizer.step()
                optimizer.zero_grad()
        return student.export()

    def _batches(self, examples: list[Example], random: np.random.Generator) -> Iterator[np.ndarray]:
        shares = np.array([SHARE[example.file] for example in examples])
        sizes = np.array([self._variation.size(example.wording.words) for example in examples])
        for _ in range(EPOCHS):
            drawn = np.flatnonzero(random.random(len(examples)) < shares)
            drawn = drawn[np.argsort(sizes[drawn] * random.uniform(0.4, 2.5, len(drawn)))]  # Less padding.
            batches = np.array_split(drawn, len(drawn) // BATCH)
            yield from (batches[index] for index in random.permutation(len(batches)))


def _targets(examples: list[Example]) -> Targets:
    return Targets(
        torch.tensor([[kind in (one.kinds or KINDS) for kind in KINDS] for one in examples]),
        torch.tensor([[level in (one.difficulties or DIFFICULTIES) for level in DIFFICULTIES] for one in examples]),
        torch.tensor(
            [
                [*(one.suffices or [np.nan] * 3), *(one.flags.get(flag, np.nan) for flag in ("leaning", *FLAGS))]
                for one in examples
            ]
        ),
        torch.tensor([np.nan if one.gain is None else one.gain for one in examples]),
    )


def _loss(outputs: Tensor, targets: Targets) -> Tensor:
    logits = outputs[:, network.SUFFICES.start : network.GAIN]
    chances = functional.binary_cross_entropy_with_logits(
        logits, targets.chances.nan_to_num(), reduction="none", pos_weight=RARITY
    )
    gain = (outputs[:, network.GAIN] - targets.gain.nan_to_num()).square()
    return (
        _class_loss(outputs[:, network.KIND], targets.kinds)
        + 0.5 * _class_loss(outputs[:, network.DIFFICULTY], targets.difficulties)
        + 0.4 * (chances * targets.chances.isfinite()).sum(1)
        + 8.0 * gain * targets.gain.isfinite()
    ).mean()


def _class_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    logs = logits.log_softmax(1)
    return -logs.masked_fill(~allowed, -torch.inf).logsumexp(1) - SMOOTHING * logs.mean(1)
