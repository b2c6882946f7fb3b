"""Corrects the network's confidence, using its outputs on sources that it was trained without."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pointsman.judge.builtin import network, reading
from pointsman.judge.builtin.network import Weights
from pointsman.terms import KINDS
from training.corpus import OWN, Example

SENT_DOWN = 0.025
"""The share of demanding prompts that may be taken for chat or fetch."""
SHRINKAGE = 3.0
"""Holds back the shift for supplied material, which only two sources measure."""

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Calibration:
    temperature: float
    light_bar: float
    material: float

    def apply(self, weights: Weights) -> Weights:
        scale = np.ones(network.OUTPUTS, np.float32)
        scale[network.KIND] /= self.temperature
        return weights._replace(
            heads=weights.heads * scale,
            bias=weights.bias * scale,
            light_bar=np.array(self.light_bar, np.float32),
            material=np.array(self.material, np.float32),
        )


def calibrate(unseen: list[tuple[Example, list[float]]]) -> Calibration:
    labelled = [(one, outputs) for one, outputs in unseen if one.file in ("kinds", OWN) and not one.flags["leaning"]]
    logits = np.array([outputs[network.KIND] for _, outputs in labelled])
    right = np.array([KINDS.index(one.kinds[0]) for one, _ in labelled])
    temperature = _least(
        lambda value: -np.log(_softmax(logits / value)[np.arange(len(right)), right]).mean(), np.arange(0.5, 3, 0.05)
    )
    lightness = _softmax(logits / temperature)[right < reading.CHAT, reading.CHAT :].sum(1)
    light_bar = max(0.5, round(float(np.quantile(lightness, 1 - SENT_DOWN)), 2))
    steps = [(one, outputs) for one, outputs in unseen if one.file == "tiers-agent"]
    return Calibration(temperature, light_bar, _material_shift(steps))


def _material_shift(steps: list[tuple[Example, list[float]]]) -> float:
    logits = np.array([outputs[network.SUFFICES] for _, outputs in steps])
    shares = np.array(
        [reading.material(one.signals, one.wording, reading.softmax(out[network.KIND])) for one, out in steps]
    )
    signs = np.sign(np.array([one.suffices for one, _ in steps]) - 0.5)
    return _least(
        lambda shift: np.logaddexp(0, -signs * (logits + shift * shares[:, None])).sum() + SHRINKAGE * shift**2,
        np.arange(0, 6, 0.1),
    )


def _least(cost: Callable[[float], float], values: Iterable[float]) -> float:
    return round(float(min(values, key=cost)), 2)


def _softmax(logits: Array) -> Array:
    return np.array([reading.softmax(row) for row in logits.tolist()])
