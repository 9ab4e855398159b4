"""One layer's keys and values, stored in blocks and found only through a block table."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class PagedCache:
    """It knows nothing of requests, and a freed block is not wiped: a wrong table reads rubbish."""

    def __init__(self, block_size: int, width: int) -> None:
        self._block_size = block_size
        # A real pool is one array. Here it may have a billion blocks, so each is made on first use.
        self._blocks: dict[int, Floats] = defaultdict(lambda: np.zeros((block_size, width)))

    def append(self, table: Sequence[int], cached: int, rows: Floats) -> Floats:
        """Store `rows` after a request's first `cached` ones, and return all of them."""
        length = cached + len(rows)
        blocks = [self._blocks[block] for block in table[: -(-length // self._block_size)]]
        for position, row in enumerate(rows, cached):
            block, offset = divmod(position, self._block_size)
            blocks[block][offset] = row
        return self.read(table, length)

    def read(self, table: Sequence[int], length: int) -> Floats:
        blocks = [self._blocks[block] for block in table[: -(-length // self._block_size)]]
        if len(blocks) == 1:
            return blocks[0][:length]
        return np.concatenate(blocks)[:length]
