"""One step's batch as attention kernels take it: every request's new tokens in one flat buffer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from batchlab.core.simulator.records import StepRecord

Integers = NDArray[np.int64]

# With no limit on a step, one batch can hold a billion tokens. Nobody reads that far.
MOST_LISTED_TOKENS = 100_000


@dataclass(frozen=True, eq=False)
class RaggedBatch:
    """Request `requests[i]` owns rows `cu_seqlens[i]` to `cu_seqlens[i + 1]` of the buffer.

    `token_ids` and `positions` stop at MOST_LISTED_TOKENS; `cu_seqlens` always counts them all.
    """

    requests: list[int]  # Those that get a token in this step, in order of admission.
    token_ids: Integers | None  # None if the run was not executed.
    positions: Integers  # Each token's place in its own request.
    cu_seqlens: Integers
    block_tables: list[Sequence[int]]

    def rows(self, index: int) -> slice:
        return slice(int(self.cu_seqlens[index]), int(self.cu_seqlens[index + 1]))


def ragged_batch(
    step: StepRecord,
    tables: Mapping[int, Sequence[int]],
    token_ids_of: Callable[[int], Sequence[int]] | None = None,
) -> RaggedBatch:
    """`token_ids_of` gives a request's prompt followed by its output, at least up to this step."""
    seats = step.scheduled
    token_ids = None
    if token_ids_of:
        token_ids = _flat([seat.token_ids(token_ids_of(seat.request)) for seat in seats])
    return RaggedBatch(
        requests=[seat.request for seat in seats],
        token_ids=token_ids,
        positions=_flat([range(seat.cached, seat.cached + seat.new) for seat in seats]),
        cu_seqlens=np.cumsum([0, *(seat.new for seat in seats)], dtype=np.int64),
        block_tables=[tables[seat.request] for seat in seats],
    )


def lone_batch(token_ids: Sequence[int], cached: int) -> RaggedBatch:
    """The next tokens of a single request, whose whole cache lies in block 0."""
    positions = np.arange(cached, cached + len(token_ids))
    return RaggedBatch([0], np.array(token_ids), positions, np.array([0, len(token_ids)]), [[0]])


def _flat(parts: Sequence[Sequence[int]]) -> Integers:
    return np.fromiter(islice(chain.from_iterable(parts), MOST_LISTED_TOKENS), np.int64)
