"""Which tokens of an answer the drafter guesses. That belongs to the text, not to the server."""

import random
from itertools import repeat, starmap
from operator import le

MISS = 1
_STREAM, _STREAMS_PER_SEED, _IDS = 3, 32, 2**32  # As in traffic.py, a seed's luck never changes.


def luck_of(request: int, output_tokens: int, seed: int, acceptance: float) -> bytes:
    """A byte for each token after the first, and then a miss for the answer's end."""
    draw = random.Random((_STREAMS_PER_SEED * seed + _STREAM) * _IDS + request).random
    draws = starmap(draw, repeat((), output_tokens - 1))
    return bytes([*map(le, repeat(acceptance), draws), MISS])
