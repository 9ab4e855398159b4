"""One side's run laid along the timeline's axis, in milliseconds or in steps."""

import math
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, compress, pairwise
from operator import add, mul, sub
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.timeline.idle_gaps import IdleGaps
from batchlab.core.results.sides import Side
from batchlab.core.simulator.records import Stretch
from batchlab.core.simulator.run import Fleet, Run, Served
from batchlab.core.simulator.timing import Load


class Window(NamedTuple):
    start: float
    end: float


class Column(NamedTuple):
    """One step, or several where they are too narrow to draw apart."""

    left: float
    right: float
    first: int
    last: int


class Counters(NamedTuple):
    steps: int
    done: int
    waiting: int
    tokens: int
    slot_utilization: float | None
    mean_latency: float | None  # Of those done, in the axis's unit.
    is_running: bool  # Whether a step is under way.


Visits = list[tuple[int, int, int]]  # Each a request, and when it comes and goes, in ns.


class Timeline(ABC):
    """What goes by request. Steps belong to its `replicas`."""

    run: Served

    def __init__(self, side: Side, unit: str, gaps: IdleGaps | None, visits: Visits | None) -> None:
        self.side, self.unit, self.in_steps = side, unit, unit == "steps"
        self.gaps, run = gaps or IdleGaps(), self.run
        # A step that only reads the weights. No step is shorter.
        self.shortest_step_ms = run.timing.step_ns(Load(0, 0, 0, 0)) / NS_PER_MS
        self.step_length = 1 if self.in_steps else self.shortest_step_ms
        self.length: float = run.steps if self.in_steps else self.place(side.run.duration_ns)
        if visits is None:
            self.served = [r for r in range(len(run.traffic)) if r not in run.rejected]
            self.arrival = {r: self.place(run.sent_ns[r]) for r in self.served}
            self.finish = {r: self.place(run.finish_ns[r] or 0) for r in self.served}
        else:
            self.served = [request for request, _, _ in visits]
            self.arrival = {request: self.place(comes_ns) for request, comes_ns, _ in visits}
            self.finish = {request: self.place(goes_ns) for request, _, goes_ns in visits}
        self.arrivals = sorted(self.arrival.values())
        by_finish = sorted(self.served, key=self.finish.__getitem__)
        self.finishes = [self.finish[r] for r in by_finish]
        self._latency_sums = [0.0, *accumulate(self.finish[r] - self.arrival[r] for r in by_finish)]

    @property
    @abstractmethod
    def replicas(self) -> Sequence["Track"]: ...

    @abstractmethod
    def counters(self, places: Iterable[float]) -> Iterator[Counters]:
        """The state of things as the playhead reaches each of these places, which must ascend."""

    def place(self, time_ns: int) -> float:
        return self.gaps.place(time_ns / NS_PER_MS)

    def span_text(self, length: float | None) -> str:
        if self.in_steps and length is not None:
            return f"{words.number(length)} steps"
        return words.duration(length)

    def mean_since_arrival(self, times_ns: Sequence[int | None]) -> float | None:
        spans = [self.place(times_ns[r] or 0) - self.arrival[r] for r in self.served]
        return sum(spans) / len(spans) if spans else None

    def unfinished(self, at: float) -> int:
        return bisect_right(self.arrivals, at) - bisect_right(self.finishes, at)

    @cached_property
    def most_unfinished(self) -> int:
        return max(map(self.unfinished, self.arrivals), default=0)


class FleetTrack(Timeline):
    """It is always in ms, since replicas share no steps."""

    run: Fleet

    def __init__(self, side: Side, fleet: Fleet, gaps: IdleGaps | None = None) -> None:
        self.run = fleet
        super().__init__(side, "ms", gaps, None)
        visits = enumerate(visits_of(fleet))
        self._replicas = [Track(side, "ms", gaps, index, each) for index, each in visits]

    @property
    def replicas(self) -> Sequence["Track"]:
        return self._replicas

    def counters(self, places: Iterable[float]) -> Iterator[Counters]:
        places = list(places)
        of_each = (track.counters(places) for track in self._replicas)
        for at, *each in zip(places, *of_each, strict=True):
            steps, _, waiting, tokens, shares, _, running = zip(*each, strict=True)
            done = bisect_right(self.finishes, at)
            share = None if shares[0] is None else sum(shares) / len(shares)
            latency = self._latency_sums[done] / done if done else None
            yield Counters(
                sum(steps), done, sum(waiting), sum(tokens), share, latency, any(running)
            )


def visits_of(fleet: Fleet) -> list[Visits]:
    """By replica. A request that is on its way from one to another is on neither."""
    visits: list[Visits] = [[] for _ in fleet.runs]
    left_ns = {}
    for request, _, target, start_ns, end_ns in fleet.transfers:
        visits[target].append((request, end_ns, fleet.finish_ns[request] or 0))
        left_ns[request] = start_ns
    for request, replica in enumerate(fleet.replica_of):
        if replica is not None:
            goes_ns = left_ns.get(request, fleet.finish_ns[request] or 0)
            visits[replica].append((request, fleet.sent_ns[request], goes_ns))
    return visits


class Track(Timeline):
    """One replica's steps. With `visits`, it knows only the requests that came to that replica."""

    run: Run

    def __init__(
        self,
        side: Side,
        unit: str,
        gaps: IdleGaps | None = None,
        replica: int = 0,
        visits: Visits | None = None,
    ) -> None:
        self.run = side.run.replicas[replica]
        self.is_in_a_fleet = self.run is not side.run
        super().__init__(side, unit, gaps, visits)

    @property
    def replicas(self) -> Sequence["Track"]:
        return (self,)

    @property
    def longest_step_ms(self) -> float:
        return max(self.run.stretches.column("slowest_ns"), default=0) / NS_PER_MS

    def place(self, time_ns: int) -> float:
        """Where a time lies. In steps, the idle time between two steps takes no room."""
        if not self.in_steps:
            return self.gaps.place(time_ns / NS_PER_MS)
        step = bisect_right(self.run.ends_ns, time_ns)
        if step == self.run.steps:
            return step
        start_ns, end_ns = self.run.begins_ns(step), self.run.ends_ns[step]
        return step + max(0, time_ns - start_ns) / (end_ns - start_ns)

    def left(self, step: int) -> float:
        return step if self.in_steps else self.gaps.place(self.run.begins_ns(step) / NS_PER_MS)

    def right(self, step: int) -> float:
        return step + 1 if self.in_steps else self.gaps.place(self.run.ends_ns[step] / NS_PER_MS)

    def right_of(self, first: int, end: int) -> float:
        """Of some steps in a row. A request that is preempted as it is admitted has none."""
        return self.right(end - 1) if end > first else self.left(first)

    def steps_ended_by(self, at: float) -> int:
        if self.in_steps:
            return min(math.floor(at), self.run.steps)
        return bisect_right(self.run.ends_ns, self._time_ns(at))

    def steps_in(self, window: Window) -> range:
        end = self.steps_ended_by(window.end)
        if end < self.run.steps and self.left(end) < window.end:
            end += 1
        return range(self.steps_ended_by(window.start), end)

    def columns(self, window: Window, most: int) -> list[Column]:
        steps = self.steps_in(window)
        if len(steps) <= most:
            return [Column(self.left(step), self.right(step), step, step) for step in steps]
        width = (window.end - window.start) / most
        cuts = {self.steps_ended_by(window.start + n * width) for n in range(most)}
        edges = sorted(cuts | {steps.stop})
        return [
            Column(self.left(first), self.right(end - 1), first, end - 1)
            for first, end in pairwise(edges)
        ]

    def stretch_of(self, step: int) -> Stretch:
        return self.run.stretches[self.run.stretch_index(step)]

    def counters(self, places: Iterable[float]) -> Iterator[Counters]:
        run, slots = self.run, self.run.scenario.slots
        stretch: Stretch | None = None
        for at in places:
            steps, done = self.steps_ended_by(at), bisect_right(self.finishes, at)
            waiting, index = bisect_right(self.arrivals, at) - done, len(run.stretches)
            tokens, busy_ns, now_ns = bisect_right(self._prefill_ends, steps), 0, run.duration_ns
            is_running = False
            if steps < run.steps:
                if stretch is None or steps >= stretch.step + stretch.steps:
                    current = run.stretch_index(steps)
                    stretch = run.stretches[current]
                index, now_ns = current, self._time_ns(at)
                if self.in_steps:
                    now_ns = run.begins_ns(steps)
                if is_running := now_ns >= stretch.start_ns:
                    busy = stretch.decodes + stretch.prefills
                    waiting -= busy + stretch.stalled
                    tokens += (steps - stretch.step) * stretch.decodes
                    busy_ns = (now_ns - stretch.start_ns) * busy
            elif not self.in_steps:  # Other replicas may still be at work.
                now_ns = min(self._time_ns(at), self.side.run.duration_ns)
            tokens += self._decoded_before[index]
            utilization = (
                (busy_ns + self._busy_ns_before[index]) / now_ns / slots if now_ns else None
            )
            latency = self._latency_sums[done] / done if done else None
            yield Counters(steps, done, waiting, tokens, utilization, latency, is_running)

    def _time_ns(self, at: float) -> int:
        return round(self.gaps.time_ms(at) * NS_PER_MS)

    @cached_property
    def _decoded_before(self) -> Sequence[int]:
        column = self.run.stretches.column
        tokens: Iterable[int] = map(mul, column("steps"), column("decodes"))
        if self.run.checks:
            emitted = iter(self.run.checks.column("emitted"))
            tokens = (decodes and next(emitted) for decodes in tokens)
        return array("q", accumulate(tokens, initial=0))

    @cached_property
    def _busy_ns_before(self) -> Sequence[float]:
        column = self.run.stretches.column
        lengths_ns = map(sub, column("end_ns"), column("start_ns"))
        busy = map(add, column("decodes"), column("prefills"))
        return array("d", accumulate(map(mul, lengths_ns, busy), initial=0))

    @cached_property
    def _prefill_ends(self) -> list[int]:
        """How many steps had ended as each prefill gave its token."""
        column = self.run.pieces.column
        return [step + 1 for step in compress(column("step"), column("emits"))]
