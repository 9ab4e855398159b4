"""Sliding windows: some layers look back over only a request's last tokens, and keep no others."""

from collections.abc import Sequence
from math import gcd
from operator import mul
from typing import NamedTuple

from batchlab.core.inputs.hardware import Model


class Window(NamedTuple):
    """To keep to whole numbers, a token counts as `parts`, and loses `lost` outside the window."""

    tokens: int = 2**62
    parts: int = 1
    lost: int = 0

    @classmethod
    def of(cls, model: Model) -> "Window":
        if not model.window_layers:
            return cls()
        common = gcd(model.layers, model.window_layers)
        return cls(model.window, model.layers // common, model.window_layers // common)

    def kept(self, tokens: int) -> int:
        """The parts of a request of this length that are in the KV cache."""
        return self.parts * tokens - self.lost * max(0, tokens - self.tokens)

    def attention(self, cached: int, new: int) -> tuple[int, int]:
        """What so many new tokens add to a `Load`'s context and pairs."""
        pairs = new * (2 * cached + new + 1) // 2
        if not self.lost:
            return cached + new, pairs
        before, after = max(0, cached - self.tokens), max(0, cached + new - self.tokens)
        outside = (after * (after + 1) - before * (before + 1)) // 2
        return self.kept(cached + new), self.parts * pairs - self.lost * outside

    def attention_in_all(self, cached: Sequence[int], new: Sequence[int]) -> tuple[int, int]:
        """The same, added up over many pieces."""
        if self.lost:
            context = pairs = 0
            for more_context, more_pairs in map(self.attention, cached, new):
                context, pairs = context + more_context, pairs + more_pairs
            return context, pairs
        tokens, squares = sum(new), sum(map(mul, new, new))
        return sum(cached) + tokens, sum(map(mul, new, cached)) + (squares + tokens) // 2
