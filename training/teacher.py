"""What is taken from the multilingual teacher: its word pieces, and what it makes of each one alone."""

import json
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from pointsman.judge.builtin.pieces import LONGEST_PIECE, Vocabulary, fold, slots, substring_hashes

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
SCRIPTS = {"LATIN", "CYRILLIC", "GREEK", "ARABIC", "HEBREW", "CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI"}
SCRIPTS |= {"DEVANAGARI", "BENGALI", "TAMIL", "TELUGU", "GUJARATI", "MODIFIER", "IDEOGRAPHIC"}
MEANING_SIZE = 256


@dataclass(frozen=True)
class Lexicon:
    """The pieces that ship, and the teacher's vector for each."""

    pieces: list[str]
    hashes: NDArray[np.uint64]
    lengths: NDArray[np.uint8]
    meanings: torch.Tensor

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.hashes, self.lengths)


def lexicon(cache: Path) -> Lexicon:
    chosen = sorted(_choose_pieces().items(), key=lambda item: len(item[0]))
    pieces = ["\0", *(piece for piece, _ in chosen)]
    vectors = torch.from_numpy(_piece_vectors(cache)[[0, *(index for _, index in chosen)]]).float()
    hashes = np.array([0, *map(_hash, pieces[1:])], np.uint64)
    return Lexicon(pieces, hashes, np.array([len(piece) for piece in pieces], np.uint8), _compress(vectors))


def _hash(piece: str) -> np.uint64:
    return np.uint64(substring_hashes(piece)[len(piece) - 1, 0])


def _choose_pieces() -> dict[str, int]:
    """Each folded piece with the teacher's index for its commonest spelling. The rarer of two in one slot is lost."""
    from huggingface_hub import hf_hub_download

    tokenizer = json.loads(Path(hf_hub_download(NAME, "tokenizer.json", revision=REVISION)).read_bytes())
    special = {token["id"] for token in tokenizer["added_tokens"]}
    listed = sorted(enumerate(tokenizer["model"]["vocab"]), key=lambda item: (len(item[1][0]) > 1, -item[1][1]))
    by_slot = {0: ("", 0)}
    for index, (spelling, _) in listed:
        piece = fold(spelling.replace("▁", " "))
        if index not in special and len(piece) <= LONGEST_PIECE and all(map(_in_a_kept_script, piece)):
            by_slot.setdefault(int(slots(np.array([_hash(piece)]))[0]), (piece, index))
    del by_slot[0]
    return dict(by_slot.values())


def _in_a_kept_script(character: str) -> bool:
    return not character.isalpha() or unicodedata.name(character, "").replace("-", " ").split(" ")[0] in SCRIPTS


def _piece_vectors(cache: Path) -> NDArray[np.float16]:
    """The teacher's sentence vector for every piece read alone. It takes minutes, so it is kept."""
    path = cache / f"pieces-{REVISION[:8]}.npy"
    if not path.exists():
        from transformers import AutoModel

        model = AutoModel.from_pretrained(NAME, revision=REVISION, dtype=torch.bfloat16).eval()
        vectors = []
        with torch.inference_mode():
            for ids in torch.arange(model.config.vocab_size).split(512):
                sentences = torch.stack([torch.zeros_like(ids), ids, torch.full_like(ids, 2)], 1)  # <s> piece </s>
                vectors.append(model(input_ids=sentences).last_hidden_state.float().mean(1).half())
        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, torch.cat(vectors).numpy())
    loaded: NDArray[np.float16] = np.load(path)
    return loaded


def _compress(vectors: torch.Tensor) -> torch.Tensor:
    """The leading principal components, half whitened so that a few loud directions do not drown the rest."""
    vectors = vectors - vectors.mean(0)
    variances, axes = torch.linalg.eigh(vectors.T @ vectors / len(vectors))
    compressed: torch.Tensor = vectors @ axes[:, -MEANING_SIZE:] / variances[-MEANING_SIZE:] ** 0.25
    return compressed / compressed.std()
