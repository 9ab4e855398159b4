"""Writes down what the fast engine does, in the tables of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from batchlab.core.inputs.limits import Limits
from batchlab.core.simulator.fast.request import Batch, Request
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.records import Eviction, Piece, Stay, Stretch
from batchlab.core.simulator.table import Table

FLUSH_EVERY = 256  # Stretches.


class Course(NamedTuple):
    """What it takes to work out any step of a stay. The two have the same row in their tables."""

    prefill_from: int  # The request is stalled before this step,
    decode_from: int  # and prefills before this one.
    known: int  # The tokens to prefill: its prompt, and whatever an earlier stay emitted.
    tick: int  # The decode counter at `decode_from`.
    rank: int  # Its place in the order of admission.


@dataclass(slots=True)
class _OpenStay:
    admitted: int
    recomputes: bool
    known: int
    rank: int
    cached: int
    prefill_from: int = 0
    decode_from: int | None = None
    left: int | None = None
    tick: int = 0


class Recorder:
    def __init__(
        self, requests: int, gaps: Gaps, limits: Limits, progress: Callable[[int], None]
    ) -> None:
        self.steps, self.gaps = 0, gaps
        self.stretches, self.pieces, self.stays = Table(Stretch), Table(Piece), Table(Stay)
        self.evictions, self.courses = Table(Eviction), Table(Course)
        self.start_ns: list[int | None] = [None] * requests
        self.first_token_ns: list[int | None] = [None] * requests
        self.finish_ns: list[int | None] = [None] * requests
        self._limits, self._progress = limits, progress
        self._open: dict[Request, _OpenStay] = {}
        self._tick = self._released = self._done = self._unflushed = 0
        # Rows gather in plain lists, since packing many at once is much cheaper than one by one.
        self._new_stretches: list[int] = []
        self._new_pieces: list[int] = []
        self._new_stays: list[int] = []
        self._new_courses: list[int] = []

    def admit(self, request: Request, now_ns: int) -> None:
        is_first = self.start_ns[request.id] is None
        rank = self._released + len(self._open)
        self._open[request] = _OpenStay(
            self.steps, not is_first, request.known, rank, request.computed
        )
        if is_first:
            self.start_ns[request.id] = now_ns

    def stretch(
        self,
        batch: Batch,
        start_ns: int,
        end_ns: int,
        steps_ns: list[int],
        cached: int,
        running: int,
        padding: int,
    ) -> None:
        step, steps = self.steps, len(steps_ns)
        decodes, prefills = batch.decodes, len(batch.prefills)
        stalled = running - decodes - prefills
        self._new_stretches += (
            step, steps, start_ns, end_ns, steps_ns[-1], self._tick,
            decodes, cached, prefills, stalled, padding,
        )  # fmt: skip
        for request, tokens in batch.prefills:
            before = request.computed
            self._new_pieces += (step, request.id, before, tokens, before + tokens == request.known)
            if before == self._open[request].cached:
                self._open[request].prefill_from = step
        self.steps += steps
        if decodes:
            self._tick += steps
        self._unflushed += 1
        if self._unflushed == FLUSH_EVERY:
            self.flush()
            # Recomputing after preemptions adds pieces that could not be counted beforehand.
            self._limits.check(prefill_pieces=len(self.pieces))
            self._progress(self._done)

    def flush(self) -> None:
        """Bring the tables up to date."""
        self.stretches.extend(self._new_stretches)
        self.pieces.extend(self._new_pieces)
        self.stays.extend(self._new_stays)
        self.courses.extend(self._new_courses)
        self._new_stretches, self._new_pieces, self._new_stays, self._new_courses = [], [], [], []
        self._unflushed = 0

    def prefilled(self, request: Request, now_ns: int) -> None:
        stay = self._open[request]
        stay.decode_from, stay.tick = self.steps, self._tick
        if self.first_token_ns[request.id] is None:
            self.first_token_ns[request.id] = now_ns

    def finish(self, request: Request, now_ns: int) -> None:
        self._open[request].left = self.steps
        self.finish_ns[request.id] = now_ns
        self._done += 1

    def evict(self, victim: Request) -> None:
        self.evictions.extend([self.steps, victim.id])

    def release(self, request: Request) -> None:
        stay, now = self._open.pop(request), self.steps
        self._new_stays += (
            self._released, request.id, request.slot, stay.admitted,
            stay.left or now, now, stay.left is None, stay.recomputes, stay.cached,
        )  # fmt: skip
        self._new_courses += (
            stay.prefill_from, stay.decode_from or now, stay.known, stay.tick, stay.rank,
        )  # fmt: skip
        self._released += 1
