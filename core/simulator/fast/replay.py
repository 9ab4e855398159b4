"""Any step of a fast run in full, worked out on demand from the run's tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.simulator.fast.recorder import Course
from batchlab.core.simulator.fast.sglang import running_order
from batchlab.core.simulator.memory import MemoryRule
from batchlab.core.simulator.records import (
    Phase,
    Piece,
    Seat,
    State,
    Stay,
    StepRecord,
    Stretch,
)
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.table import Table


class Replay:
    def __init__(self, run: Run, courses: Table[Course], shared: Sequence[int]) -> None:
        self._run, self._courses, self._shared = run, courses, shared
        self._memory = MemoryRule(run.scenario, run.batching)

    def steps(self, indices: Sequence[int]) -> Iterator[StepRecord]:
        if not indices:
            return
        run = self._run
        coming = run.stays_in(indices)
        coming.sort(key=lambda stay: -self._courses[stay.number].rank)
        present: list[tuple[Stay, Course]] = []
        stretch: Stretch | None = None
        for index in indices:
            while coming and coming[-1].admitted <= index:
                stay = coming.pop()
                present.append((stay, self._courses[stay.number]))
            present = [each for each in present if each[0].released > index]
            if stretch is None or index >= stretch.step + stretch.steps:
                row = run.stretch_index(index)
                stretch, shared = run.stretches[row], self._shared[row] if self._shared else 0
                if self._memory.keeps_headroom:
                    place = running_order(run, index)
                    present.sort(key=lambda each: place(*each))
                pieces = {piece.request: piece for piece in run.pieces.where("step", stretch.step)}
            seats = [self._seat(stay, course, index, stretch, pieces) for stay, course in present]
            preempted = [eviction.victim for eviction in run.evictions.where("step", index)]
            admitted = [(s.request, s.cached) for s, _ in present if s.admitted == index]
            start_ns = stretch.start_ns if index == stretch.step else run.ends_ns[index - 1]
            end_ns = run.ends_ns[index]
            yield StepRecord(index, start_ns, end_ns, seats, preempted, admitted, shared)

    def phases(self, stay: Stay) -> list[Phase]:
        course = self._courses[stay.number]
        phases = [
            Phase("stalled", stay.admitted, course.prefill_from),
            Phase("prefill", course.prefill_from, course.decode_from),
            *self._decoding(course.decode_from, stay.left),
            Phase("padding", stay.left, stay.released),
        ]
        return [phase for phase in phases if phase.end > phase.first]

    def _decoding(self, first: int, end: int) -> Iterator[Phase]:
        """Where prefill goes first, decoding is broken up by steps in which all decodes stall."""
        run = self._run
        if first == end or not ENGINES[run.scenario.engine].prefill_first:
            yield Phase("generating", first, end)
            return
        decodes, steps = run.stretches.column("decodes"), run.stretches.column("steps")
        stretches = range(run.stretch_index(first), run.stretch_index(end - 1) + 1)
        for is_decoding, alike in groupby(stretches, lambda index: decodes[index] > 0):
            until = first + sum(steps[index] for index in alike)
            yield Phase("generating" if is_decoding else "stalled", first, until)
            first = until

    def _seat(
        self, stay: Stay, course: Course, step: int, stretch: Stretch, pieces: dict[int, Piece]
    ) -> Seat:
        request, traffic, memory = stay.request, self._run.traffic, self._memory
        prompt, output = traffic.prompt_tokens[request], traffic.output_tokens[request]
        state: State
        if step >= stay.left:
            state, cached, new = "padding", prompt + output - 1, 0
        elif step >= course.decode_from:
            state, new = ("generating", 1) if stretch.decodes else ("stalled", 0)
            cached = course.known + stretch.tick + step - stretch.step - course.tick
        elif request in pieces:
            state, cached, new = "prefill", pieces[request].cached, pieces[request].tokens
        else:
            state, cached, new = "stalled", 0, 0
        emits = new > 0 and cached + new >= course.known
        blocks = memory.reservation(prompt, output) or memory.blocks_for(cached + new)
        finishes = step + 1 == stay.left and not stay.preempted
        return Seat(request, stay.slot, state, cached, new, blocks, emits, finishes)
