"""One sampler call for the whole batch, in which every request keeps its own settings."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from batchlab.core.execution.kv_cache import Floats
from batchlab.core.execution.transformer import softmax


class Mask(NamedTuple):
    """What a grammar does: from the tokens emitted so far, say which may come next."""

    label: str
    allowed: Callable[[Sequence[int]], Sequence[int]]


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0  # 0 is greedy: always the likeliest token.
    top_k: int | None = None  # Keep the k likeliest tokens,
    top_p: float = 1.0  # and of those the fewest whose probability reaches p.
    seed: int | None = None  # Without one, every run draws afresh.
    mask: Mask | None = None

    def __post_init__(self) -> None:
        if not self.temperature >= 0:
            raise ValueError(f"temperature is {self.temperature}, but must be at least 0.")
        if self.top_k is not None and self.top_k < 1:
            raise ValueError(f"top_k is {self.top_k}, but must be None or at least 1.")
        if not 0 < self.top_p <= 1:
            raise ValueError(f"top_p is {self.top_p}, but must be above 0 and at most 1.")

    @property
    def greedy(self) -> bool:
        return self.temperature == 0

    @property
    def label(self) -> str:
        parts = (
            "greedy" if self.greedy else f"temperature {self.temperature:g}",
            self.top_k and f"top-k {self.top_k}",
            self.top_p < 1 and f"top-p {self.top_p:g}",
            self.seed is not None and f"seed {self.seed}",
            self.mask and self.mask.label,
        )
        return ", ".join(str(part) for part in parts if part)


def sample(
    logits: Floats, settings: Sequence[Sampling], emitted: Sequence[Sequence[int]]
) -> list[int]:
    """The next token of each request. Row i of `logits` goes with `settings[i]`, `emitted[i]`."""
    vocabulary = logits.shape[1]
    # Each setting becomes a column, so that one array operation treats every row in its own way.
    temperature = np.array([[each.temperature or 1] for each in settings])
    top_k = np.array([[1 if each.greedy else each.top_k or vocabulary] for each in settings])
    top_p = np.array([[each.top_p] for each in settings])
    draws = np.array([[_draw(*pair)] for pair in zip(settings, emitted, strict=True)])

    scores = _masked(logits, settings, emitted) / temperature
    ranking = np.argsort(-scores, axis=1, kind="stable")
    ranked = np.take_along_axis(scores, ranking, axis=1)
    shares = softmax(np.where(np.arange(vocabulary) < top_k, ranked, -np.inf))
    shares[shares.cumsum(axis=1) - shares >= top_p] = 0
    running = shares.cumsum(axis=1)
    picks = (running < draws * running[:, -1:]).sum(axis=1)
    return [int(tokens[pick]) for tokens, pick in zip(ranking, picks, strict=True)]


def faulty_sample(
    logits: Floats, settings: Sequence[Sampling], emitted: Sequence[Sequence[int]]
) -> list[int]:
    """The classic bug, kept for teaching: the batch's first request decides for all of them."""
    return sample(logits, [settings[0]] * len(settings), emitted)


def _draw(settings: Sampling, emitted: Sequence[int]) -> float:
    """A draw follows from the seed and the token's place alone, so batching cannot disturb it."""
    seed = None if settings.seed is None else f"{settings.seed}/{len(emitted)}"
    return random.Random(seed).random()


def _masked(
    logits: Floats, settings: Sequence[Sampling], emitted: Sequence[Sequence[int]]
) -> Floats:
    scores = logits.astype(np.float64)
    for row, (each, tokens) in enumerate(zip(settings, emitted, strict=True)):
        if each.mask:
            allowed = list(each.mask.allowed(tokens))
            if not allowed:
                raise ValueError(f"The mask {each.mask.label!r} allows no token.")
            scores[row] = -np.inf
            scores[row, allowed] = logits[row, allowed]
    return scores
