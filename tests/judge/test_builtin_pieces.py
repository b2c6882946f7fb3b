"""Cutting text into pieces, checked against the plain way of doing it."""

import random

import numpy as np
import pytest

from pointsman.judge.builtin import WEIGHTS
from pointsman.judge.builtin.network import FORMAT, Weights
from pointsman.judge.builtin.pieces import CLOSING, OPENING, WINDOW, Vocabulary, slots, substring_hashes, window

PIECES = ["?", " ", "a", "b", "锁", "😀", " a", "ab", "死锁", "bab", " abab", "abababababab"]


def vocabulary():
    hashes = [0, *(substring_hashes(piece)[len(piece) - 1, 0] for piece in PIECES[1:])]
    return Vocabulary(np.array(hashes, np.uint64), np.array([len(piece) for piece in PIECES], np.uint8))


def longest_first(text):
    while text:
        row = max((row for row, piece in enumerate(PIECES) if text.startswith(piece)), default=0)
        yield row
        text = text[len(PIECES[row]) :]


@pytest.mark.parametrize("memory", [0, 2000, 10**9])
def test_cutting_takes_the_longest_piece_each_time_however_many_words_are_remembered(monkeypatch, memory):
    monkeypatch.setattr("pointsman.judge.builtin.pieces._MOST_KNOWN_BYTES", memory)
    cutter, draw = vocabulary(), random.Random(0)
    for _ in range(300):
        text = "".join(draw.choices([*PIECES, "死", "\0", "\n", "A", "\ud800"], k=draw.choice([0, 1, 5, 40, 400])))
        assert cutter.cut(text).tolist() == list(longest_first(window(text)))


def test_case_width_and_spacing_are_folded():
    assert window("  ＦＩＸ\t it\r\nNow ") == " fix it ¶ now"


def test_only_the_ends_of_a_long_text_are_read():
    assert window("a" * OPENING + "b" * 100_000 + "c" * CLOSING) == " " + "a" * (OPENING - 1) + "c" * CLOSING


@pytest.mark.parametrize("character", ["ﷺ", "İ", "x\n"])
def test_text_that_grows_when_folded_stays_within_the_window(character):
    assert len(window(character * WINDOW)) == WINDOW


def test_every_shipped_piece_can_be_found():
    weights = Weights.load(WEIGHTS)
    assert len(np.unique(slots(weights.hashes))) == len(weights.hashes) == len(weights.table)
    assert weights.lengths[0] == 1 and (np.diff(weights.lengths.astype(int)) >= 0).all()
    assert WEIGHTS.stat().st_size < 20_000_000


def test_weights_of_another_format_are_refused(tmp_path):
    np.savez(tmp_path / "old.npz", format=FORMAT + 1)
    with pytest.raises(ValueError, match="retrain or reinstall"):
        Weights.load(tmp_path / "old.npz")
