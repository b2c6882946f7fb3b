"""Three ways to look for an input that a target cannot take."""

import gc
import signal
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from types import FunctionType

from benchmarks.fuzz import growth
from benchmarks.fuzz.damage import damaged, parsed, rendered
from benchmarks.fuzz.targets import TARGETS

_INPUT_SECONDS = 2
_GROWTH_SECONDS = 8


def damaged_input(name: str, seed: int) -> bytes:
    fuzzed, chance = TARGETS[name], Random(seed)
    return damaged(chance.choice(fuzzed.samples), chance, stream=fuzzed.streams)


def try_seed(name: str, seed: int, *, grow: bool = False) -> None:
    with _cut_off(_GROWTH_SECONDS if grow else _INPUT_SECONDS):
        if grow:
            growth.check(TARGETS[name], seed)
        else:
            TARGETS[name].run(damaged_input(name, seed), Random(seed))


@contextmanager
def _cut_off(seconds: float) -> Iterator[None]:
    """Counts CPU time, so a busy machine makes no false finding."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"still working after {seconds:g} s")

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def search(name: str, seeds: Iterable[int], *, grow: bool = False) -> tuple[int, list[str]]:
    """How many inputs were tried, and one finding for each place that failed."""
    count, findings = 0, dict[str, str]()
    for seed in seeds:
        count += 1
        try:
            try_seed(name, seed, grow=grow)
        except Exception as error:
            findings.setdefault(
                str(error) if grow and "quarter" in str(error) else _place(error), f"seed {seed}: {_describe(error)}"
            )
    return count, list(findings.values())


def guided(name: str, seconds: int, seed: int) -> None:
    """Lets Atheris keep the inputs that reach new code. It ends the process, and saves an input that fails."""
    import atheris

    fuzzed = TARGETS[name]

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        chance = Random(seed)
        if len(data) < 16 or chance.random() < 0.05:
            return chance.randbytes(1) + rendered(chance.choice(fuzzed.samples), stream=fuzzed.streams)
        with suppress(RecursionError):
            if chance.random() < 0.7 and (document := parsed(data[1:])) is not None:
                return (chance.randbytes(1) + damaged(document, chance, stream=fuzzed.streams))[:most]
        return bytes(atheris.Mutate(data, most))

    for function in gc.get_objects():
        if type(function) is FunctionType and (function.__module__ or "").startswith("pointsman."):
            atheris.instrument_func(function)
    options = [f"-max_total_time={seconds}", f"-seed={seed + 1}", "-max_len=20000", "-len_control=0", "-verbosity=0"]
    atheris.Setup(
        [sys.argv[0], *options, "-timeout=20", "-print_final_stats=1"],
        lambda data: fuzzed.run(data[1:], Random(data[:1])),
        custom_mutator=mutate,
    )
    atheris.Fuzz()


def _place(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "pointsman" in frame.filename]
    frame = (frames or traceback.extract_tb(error.__traceback__)[2:])[-1 if frames else 0]
    return f"{type(error).__name__} in {frame.filename.rpartition('pointsman')[2]}:{frame.lineno}"


def _describe(error: Exception) -> str:
    return f"{_place(error)}: {str(error)[:300]}"
