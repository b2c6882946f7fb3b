"""The network in the form that learns. A piece's vector is computed from the teacher's, so that what is learned
from a word carries to its translations; `export` then writes the results out as a plain table.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pointsman.judge.builtin.network import OUTPUTS, Weights, pooling
from training.teacher import MEANING_SIZE, Lexicon

PIECE_SIZE = 24
HIDDEN_SIZE = 128
LEVELS = 31
"""The table holds whole numbers up to this size."""


class Student(nn.Module):
    def __init__(self, lexicon: Lexicon) -> None:
        super().__init__()
        self.lexicon = lexicon
        self.straight = nn.Linear(MEANING_SIZE, PIECE_SIZE)
        self.bent = nn.Sequential(nn.Linear(MEANING_SIZE, 128), nn.GELU(), nn.Linear(128, PIECE_SIZE))
        self.own = nn.Embedding(len(lexicon.hashes), PIECE_SIZE, sparse=True)  # What the teacher's vector misses.
        nn.init.zeros_(self.own.weight)
        self.hidden = nn.Linear(4 * PIECE_SIZE + 2, HIDDEN_SIZE, bias=False)
        self.heads = nn.Linear(HIDDEN_SIZE, OUTPUTS)

    def forward(self, texts: list[np.ndarray]) -> Tensor:
        pieces, shares, sizes = _pad(texts)
        distinct, places = torch.unique(pieces, return_inverse=True)
        vectors = functional.embedding(places, self._shared(self._drop(self.lexicon.meanings[distinct])))
        # Half the texts go without the pieces' own vectors, as text in an unseen language must.
        with_own = torch.rand(len(texts), 1, 1) < 0.5
        vectors = vectors + functional.embedding(places, self.own(distinct)) * with_own
        peaks = vectors.masked_fill(shares[:, 0, :, None] == 0, -torch.inf).max(1).values
        pooled = torch.cat([self._drop(torch.cat([(shares @ vectors).flatten(1), peaks], 1)), sizes], 1)
        outputs: Tensor = self.heads(self._drop(self.hidden(pooled).relu()))
        return outputs

    @torch.no_grad()
    def export(self) -> Weights:
        table = self._shared(self.lexicon.meanings) + self.own.weight
        steps = table.abs().amax(0) / LEVELS
        hidden = self.hidden.weight.T * torch.cat([steps.repeat(4), torch.ones(2)])[:, None]
        return Weights(
            self.lexicon.hashes,
            self.lexicon.lengths,
            (table / steps).round().to(torch.int8).numpy(),
            hidden.contiguous().numpy(),
            self.heads.weight.T.contiguous().numpy(),
            self.heads.bias.detach().numpy(),
            light_bar=np.array(0.5, np.float32),
            material=np.array(0, np.float32),
        )

    def _shared(self, meanings: Tensor) -> Tensor:
        vectors: Tensor = self.straight(meanings) + self.bent(meanings)
        return vectors

    def _drop(self, values: Tensor) -> Tensor:
        return functional.dropout(values, 0.1)


def _pad(texts: list[np.ndarray]) -> tuple[Tensor, Tensor, Tensor]:
    longest = max(map(len, texts))
    pieces = np.zeros((len(texts), longest), np.int64)
    shares = np.zeros((len(texts), 3, longest), np.float32)
    sizes = np.zeros((len(texts), 2), np.float32)
    for index, text in enumerate(texts):
        pieces[index, : len(text)] = text
        shares[index, :, : len(text)], sizes[index] = pooling(len(text))
    return torch.from_numpy(pieces), torch.from_numpy(shares), torch.from_numpy(sizes)
