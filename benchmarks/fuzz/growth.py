"""Looks for time that grows faster than the input, by swelling one or two places of a sample."""

import gc
import time
from random import Random
from typing import Any

import msgspec

from benchmarks.fuzz.damage import ODD_TEXT, copied, rendered, slots, vocabulary
from benchmarks.fuzz.targets import Fuzzed

SIZES = (32 << 10, 128 << 10, 512 << 10, 2 << 20, 8 << 20)
_SUSPECT = 8
"""Four times the input takes four times as long if time is linear, and sixteen times if it is quadratic."""
_TOO_SHORT_TO_TELL = 0.02
_STANDS_OUT = 0.4


def check(fuzzed: Fuzzed, seed: int) -> None:
    """Goes on to a larger size for as long as the growth looks suspect, and raises if that is confirmed."""
    before, strikes = 0.0, 0
    for size in SIZES:
        data, what = swollen(fuzzed, seed, size)
        seconds = _timed(fuzzed, data, seed)
        if before:
            strikes = strikes + 1 if seconds > before * _SUSPECT else 0
            if not strikes and (seconds > _TOO_SHORT_TO_TELL or size > SIZES[1]):
                return
        if (strikes >= 2 and seconds > _STANDS_OUT) or seconds > 5 * _STANDS_OUT * max(1, size >> 18):
            raise TimeoutError(f"{what}: {seconds:.2f} s for {len(data) >> 10} KiB, {before:.2f} s for a quarter")
        before = seconds


def swollen(fuzzed: Fuzzed, seed: int, size: int) -> tuple[bytes, str]:
    """The same seed swells the same places in the same way."""
    chance = Random(seed)
    document = copied(chance.choice(fuzzed.samples))
    places = list(slots(document))
    items = [place for place in places if isinstance(place[0], list)] or places
    chosen = [chance.choice(chance.choice((places, items))) for _ in range(chance.choice((1, 1, 2)))]
    what = [
        _swell(holder, key, value, size, chance)
        for holder, key, value in [(*at, copied(at[0][at[1]])) for at in chosen]
    ]
    return rendered(document, stream=fuzzed.streams), " and ".join(what)


def _swell(holder: Any, key: Any, value: Any, size: int, chance: Random) -> str:
    if isinstance(holder, list):
        run = [value, *copied(holder[key + 1 : key + chance.choice((1, 1, 2, 3))])]
        unit, distinct = msgspec.json.encode(run), chance.random() < 0.6
        if len(unit) < SIZES[0]:
            count = size // len(unit)
            holder[key:key] = [_numbered(item, n) if distinct else item for n in range(count) for item in run]
        return f"many {'distinct' if distinct else 'equal'} {unit[:120]!r}"
    if isinstance(value, str):
        unit_text = chance.choice((value, chance.choice(ODD_TEXT), chance.choice(vocabulary()))) or "a"
        unit_text += chance.choice(("", "", " ", "\n"))
        holder[key] = chance.choice(("", value)) + unit_text * (size // len(unit_text)) + chance.choice(("", value))
        return f"{key} as many {unit_text[:60]!r}"
    count = size // (len(msgspec.json.encode(value)) + len(key) + 8)
    holder.update({f"{key}{n}": value for n in range(count)})
    return f"many members like {key}"


def _numbered(value: Any, number: int, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _numbered(member, number, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_numbered(item, number, key) for item in value]
    if isinstance(value, int) and key.endswith("index"):
        return value + number
    return f"{value}{number}" if isinstance(value, str) and key.endswith(("id", "name", "ignature")) else value


def _timed(fuzzed: Fuzzed, data: bytes, seed: int) -> float:
    gc.disable()  # A collection falls on one run by chance.
    try:
        start = time.process_time()
        fuzzed.run(data, Random(seed))
        return time.process_time() - start
    finally:
        gc.enable()
