"""Ways to leave examples out. Rows of one source look alike, so leaving out random rows would flatter any model."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from pointsman.judge.builtin.network import Network, Weights
from training.calibration import Calibration, calibrate
from training.corpus import OWN, Example
from training.fitting import Trainer

COUNT = 4
_SOURCES = (
    # Spread so that every kind keeps a source to learn from.
    "scholarqa mbpp nq-open longbench-write twin-swebench swebench-lite llmrouter-commongen",
    "expertqa arena-hard-v2 bfcl-live twin-mtrag llmrouter-math llmrouter-trivia_qa",
    "clinc150 humaneval hellobench twin-qmsum mmlu llmrouter-arc_challenge llmrouter-openbook_qa",
    "uncommonroute-bench biggen-bench llmrouter-commonsense_qa llmrouter-agentverse-logicgrid",
)
_FOLD_OF = {source: fold for fold, sources in enumerate(_SOURCES) for source in sources.split()}


@dataclass(frozen=True)
class Fold:
    weights: Weights
    left_out: list[Example]


def by_source(example: Example) -> int | None:
    """Our own prompts have one author, so whole languages are left out of them instead. English always stays."""
    if example.file == OWN:
        return None if example.language == "en" else _bucket(example.language)
    return _FOLD_OF.get(example.source, _bucket(example.source))


def by_group(example: Example) -> int:
    return _bucket(example.group)


def cross_train(trainer: Trainer, fold_of: Callable[[Example], int | None]) -> list[Fold]:
    return [
        Fold(
            trainer.fit([example for example in trainer.examples if fold_of(example) != fold]),
            [example for example in trainer.examples if fold_of(example) == fold],
        )
        for fold in range(COUNT)
    ]


def calibration(folds: list[Fold]) -> Calibration:
    unseen = []
    for fold in folds:
        network = Network(fold.weights)
        unseen += [(example, network.read(example.wording.words)) for example in fold.left_out]
    return calibrate(unseen)


def _bucket(name: str) -> int:
    return zlib.crc32(name.encode()) % COUNT
