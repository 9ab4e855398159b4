"""A decoder-only transformer, tiny and untrained: two layers, one head, seeded random weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from batchlab.core.execution.kv_cache import Floats, PagedCache
from batchlab.core.execution.ragged import RaggedBatch

VOCABULARY = 64
WIDTH = 32
LAYERS = 2

_FREQUENCIES = np.geomspace(2, 0.05, WIDTH // 2)


@dataclass(frozen=True, eq=False)
class Layer:
    query: Floats
    key_value: Floats
    attention_out: Floats
    up: Floats
    down: Floats

    def project(self, hidden: Floats) -> tuple[Floats, Floats]:
        """Each token's query, and its key and value side by side."""
        normal = _normalised(hidden)
        return normal @ self.query, normal @ self.key_value

    def finish(self, hidden: Floats, attended: Floats) -> Floats:
        hidden = hidden + attended @ self.attention_out
        return hidden + np.tanh(_normalised(hidden) @ self.up) @ self.down


class Transformer:
    def __init__(self, seed: int = 0) -> None:
        random = np.random.default_rng(seed)

        def weights(inputs: int, outputs: int, gain: float = 1) -> Floats:
            return random.normal(0, gain / inputs**0.5, (inputs, outputs))

        self._embedding = random.normal(0, 1, (VOCABULARY, WIDTH))
        self._head = weights(WIDTH, VOCABULARY, gain=1.5)
        # Sharp attention makes the output depend on the context, so that cache bugs show.
        self._layers = [
            Layer(
                query=weights(WIDTH, WIDTH, gain=4),
                key_value=weights(WIDTH, 2 * WIDTH),
                attention_out=weights(WIDTH, WIDTH),
                up=weights(WIDTH, 2 * WIDTH),
                down=weights(2 * WIDTH, WIDTH, gain=2),
            )
            for _ in range(LAYERS)
        ]

    def new_caches(self, block_size: int) -> list[PagedCache]:
        return [PagedCache(block_size, 2 * WIDTH) for _ in self._layers]

    def step(
        self, batch: RaggedBatch, caches: list[PagedCache], wanted: ArrayLike | None = None
    ) -> Floats:
        """One forward pass over a ragged batch. Gives logits for each request's last new token,
        or else for the rows of the buffer that are `wanted`.

        This is Orca's selective batching. The linear layers treat all tokens alike, so they run
        once over the flat buffer. Only attention must know whose token is whose.
        """
        if batch.token_ids is None:
            raise ValueError("A batch needs token ids to be run.")
        hidden = self._embed(batch.token_ids, batch.positions)
        for layer, cache in zip(self._layers, caches, strict=True):
            queries, keys_values = layer.project(hidden)
            attended = np.empty_like(hidden)
            for index, table in enumerate(batch.block_tables):
                rows = batch.rows(index)
                cached = int(batch.positions[rows.start])
                context = cache.append(table, cached, keys_values[rows])
                attended[rows] = _attention(queries[rows], context)
            hidden = layer.finish(hidden, attended)
        chosen = batch.cu_seqlens[1:] - 1 if wanted is None else np.asarray(wanted, np.int64)
        return _normalised(hidden[chosen]) @ self._head

    def forward(self, token_ids: list[int]) -> Floats:
        """The logits after one whole sequence, with no batch and no cache: the reference."""
        hidden = self._embed(token_ids, range(len(token_ids)))
        for layer in self._layers:
            hidden = layer.finish(hidden, _attention(*layer.project(hidden)))
        return _normalised(hidden[-1]) @ self._head

    def _embed(self, token_ids: ArrayLike, positions: ArrayLike) -> Floats:
        angles = np.multiply.outer(positions, _FREQUENCIES)
        waves = np.hstack([np.sin(angles), np.cos(angles)])
        hidden: Floats = self._embedding[np.asarray(token_ids)] + waves
        return hidden


def softmax(scores: Floats) -> Floats:
    weights: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def _attention(queries: Floats, context: Floats) -> Floats:
    """The queries are those of the context's last tokens. None may see a token after its own."""
    keys, values = context[:, :WIDTH], context[:, WIDTH:]
    positions = np.arange(len(context))
    future = positions > positions[-len(queries) :, None]
    scores = queries @ keys.T / WIDTH**0.5
    scores[future] = -np.inf
    return softmax(scores) @ values


def _normalised(hidden: Floats) -> Floats:
    size: Floats = np.sqrt((hidden * hidden).sum(axis=-1, keepdims=True) / WIDTH)
    return hidden / size
