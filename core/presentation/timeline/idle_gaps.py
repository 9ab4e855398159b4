"""In a sparse run the requests would be hairlines, so the time between them is cut short."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.simulator.run import Served

SPARSE_BELOW = 1 / 3  # The share of the time in which either server has a request.
GAP_LENGTH = 0.3  # What is left of a gap, as a share of the average busy spell.

Span = tuple[float, float]


@dataclass(frozen=True)
class IdleGaps:
    """Maps times to places on the axis and back. With no gaps, a place is its time."""

    times_ms: Sequence[float] = ()  # Each gap's start and end, in turn.
    places: Sequence[float] = ()

    @classmethod
    def of(cls, runs: Iterable[Served]) -> "IdleGaps":
        spells = _busy_spells(runs)
        busy_ms = sum(end - start for start, end in spells)
        if not spells or busy_ms >= SPARSE_BELOW * spells[-1][1]:
            return cls()
        kept_ms, cut_ms = GAP_LENGTH * busy_ms / len(spells), 0.0
        times_ms: list[float] = []
        places: list[float] = []
        for (_, start), (end, _) in pairwise([(0.0, 0.0), *spells]):
            if end - start > 2 * kept_ms:
                times_ms += (start, end)
                places += (start - cut_ms, start - cut_ms + kept_ms)
                cut_ms += end - start - kept_ms
        return cls(times_ms, places)

    def place(self, ms: float) -> float:
        return _mapped(ms, self.times_ms, self.places) if self.places else ms

    def time_ms(self, place: float) -> float:
        return _mapped(place, self.places, self.times_ms) if self.places else place

    def between(self, start: float, end: float) -> list[Span]:
        """The places of the gaps that touch this part of the axis."""
        gaps = zip(self.places[::2], self.places[1::2], strict=True)
        return [(left, right) for left, right in gaps if left < end and right > start]


def _busy_spells(runs: Iterable[Served]) -> list[Span]:
    lives = sorted(
        (arrival / NS_PER_MS, finish / NS_PER_MS)
        for run in runs
        for arrival, finish in zip(run.sent_ns, run.finish_ns, strict=True)
        if finish is not None
    )
    spells: list[Span] = []
    for start, end in lives:
        if spells and start <= spells[-1][1]:
            spells[-1] = (spells[-1][0], max(end, spells[-1][1]))
        else:
            spells.append((start, end))
    return spells


def _mapped(value: float, here: Sequence[float], there: Sequence[float]) -> float:
    after = bisect_right(here, value)
    if not after:
        return value
    is_in_gap, past = after % 2, value - here[after - 1]
    if is_in_gap:
        past *= (there[after] - there[after - 1]) / (here[after] - here[after - 1])
    return there[after - 1] + past
