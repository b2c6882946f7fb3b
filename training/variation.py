"""Varies each text as it is drawn, so that the network learns what is asked rather than how one source writes."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from training.teacher import COMPONENTS, LANGUAGES, Lexicon, common_words

Pieces = NDArray[np.integer]

REPUNCTUATED, TRANSLATED, THINNED = 0.25, 0.4, 0.1
CHOICES = 3
NEAR, NEARLY_AS_NEAR = 0.5, 0.06
"""Cosines: the least for a translation, and how far behind the best one another may be."""
_NO_MARKS = str.maketrans("", "", "?.!,？。！，؟।¿")


class Variation:
    def __init__(self, lexicon: Lexicon, texts: list[str]) -> None:
        vocabulary = lexicon.vocabulary()
        self._cuts = {text: [vocabulary.cut(form) for form in (text, _repunctuated(text))] for text in texts}
        used = np.unique(np.concatenate([cut for cuts in self._cuts.values() for cut in cuts]))
        self._dictionaries = _dictionaries(lexicon, [row for row in used if lexicon.pieces[row].strip().isalpha()])

    def size(self, text: str) -> int:
        return len(self._cuts[text][0])

    def vary(self, text: str, random: np.random.Generator) -> Pieces:
        pieces: Pieces = self._cuts[text][int(random.random() < REPUNCTUATED)]
        if random.random() < TRANSLATED:
            dictionary = self._dictionaries[random.integers(len(self._dictionaries))]
            pieces = dictionary[pieces, random.integers(CHOICES, size=len(pieces))]
        if len(pieces) > 6:
            kept = random.random(len(pieces)) > THINNED
            kept[0] = True
            pieces = pieces[kept]
        return pieces


def _repunctuated(text: str) -> str:
    bare = text.translate(_NO_MARKS)
    return bare if bare != text else f"{text}?"


def _dictionaries(lexicon: Lexicon, rows: list[int]) -> list[NDArray[np.int32]]:
    """For each language, word for word: the common words that the teacher puts nearest to each of `rows`."""
    directions = functional.normalize(lexicon.meanings[:, :COMPONENTS], dim=1)
    own = torch.tensor(rows)[:, None]
    dictionaries = []
    for words in _word_lists(lexicon):
        targets = torch.tensor(words)
        rarity = 0.02 * torch.arange(10, len(words) + 10).log()
        # Taking away the language's mean direction leaves what a word says, not what language it is in.
        centred = functional.normalize(directions[targets] - directions[targets].mean(0), dim=1)
        found = [
            (part @ centred.T).sub_(rarity - rarity.mean()).topk(CHOICES) for part in torch.split(directions[rows], 256)
        ]
        cosines, nearest = map(torch.cat, zip(*found, strict=True))
        nearest = nearest.where(cosines > cosines[:, :1] - NEARLY_AS_NEAR, nearest[:, :1])
        dictionary = np.arange(len(lexicon.pieces), dtype=np.int32).repeat(CHOICES).reshape(-1, CHOICES)
        dictionary[rows] = targets[nearest].where(cosines[:, :1] > NEAR, own).numpy()
        dictionaries.append(dictionary)
    return dictionaries


def _word_lists(lexicon: Lexicon) -> list[list[int]]:
    """Each language's own words, commonest first. Every list also holds stray English words, which are left out."""
    row_of = {piece: row for row, piece in enumerate(lexicon.pieces)}
    english = dict(common_words("en").values())
    lists = [
        [
            row_of[piece]
            for piece, (word, frequency) in common_words(language).items()
            if piece in row_of and frequency >= english.get(word, 0)
        ]
        for language in LANGUAGES.split()
    ]
    thai = [row for piece, row in row_of.items() if "ก" <= piece[-1] <= "๛" and len(piece.strip()) > 1]  # Has no list.
    return [*lists, thai]
