"""Which blocks each request holds. The fast engine only counts them, so this goes through its run
again and lets a real pool hand them out."""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from batchlab.core.simulator.fast.recorder import Course
from batchlab.core.simulator.fast.sglang import running_order
from batchlab.core.simulator.memory import MemoryRule
from batchlab.core.simulator.pool import BlockPool, BlockTable, Extents
from batchlab.core.simulator.records import Stay, StepRecord
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.table import Table

MOST_EXTENTS = 1_000_000  # Taken in a whole run. Following that many takes a few seconds.


class _Change(NamedTuple):
    """Changes sort into the order in which they happen."""

    step: int
    rank: int  # The stay's place in the order of admission.
    blocks: int  # How many more it takes; 0 gives them all back.
    stay: Stay


class BlockHistory:
    """Follows every block from the run's first step, as far as it has been asked.

    A table only ever grows, so the table of any earlier step is the start of the latest one.
    """

    def __init__(self, run: Run, courses: Table[Course]) -> None:
        self._run, self._courses = run, courses
        self._memory = MemoryRule(run.scenario, run.batching)
        self._pool = BlockPool(run.scenario.kv_blocks)
        self._extents: dict[int, Extents] = {}  # By the stay's number.
        self._steps = self._follow()
        self._known_before = 0

    def tables(self, step: StepRecord) -> dict[int, BlockTable] | None:
        while self._known_before <= step.index and self._pool.extents_taken < MOST_EXTENTS:
            self._known_before = next(self._steps, self._run.steps)
        if self._known_before <= step.index:
            return None
        stays = {s.request: s.number for s in self._run.stays_between(step.index, step.index + 1)}
        return {
            seat.request: BlockTable.of(self._extents[stays[seat.request]], seat.blocks)
            for seat in step.seats
        }

    def _follow(self) -> Iterator[int]:
        """Gives each step in which blocks change hands, just before they do."""
        pool = self._pool
        for step, group in groupby(self._all_changes(), lambda change: change.step):
            yield step
            changes = [(change.stay, change.blocks) for change in group]
            victims = [stay for stay, blocks in changes if not blocks and stay.preempted]
            if self._memory.keeps_headroom:  # SGLang preempts first, and has an order of its own.
                place = running_order(self._run, step)
                changes.sort(key=lambda each: place(each[0], self._courses[each[0].number]))
                while victims:
                    pool.release(victims.pop().number)
            for stay, blocks in changes:
                if not blocks and not stay.preempted:
                    pool.release(stay.number)
            for stay, blocks in changes:
                while blocks > pool.free:  # A victim goes only when its blocks are needed.
                    pool.release(victims.pop().number)
                if blocks:
                    self._extents[stay.number] = pool.allocate(stay.number, blocks)
            for victim in victims:
                pool.release(victim.number)

    def _all_changes(self) -> Iterator[_Change]:
        """In order. A stay is taken up only as it begins, since there may be very many."""
        stays, ranks = self._run.stays, self._courses.column("rank")
        piece_rows: dict[int, array[int]] = defaultdict(lambda: array("q"))  # By request.
        for row, request in enumerate(self._run.pieces.column("request")):
            piece_rows[request].append(row)
        under_way: list[tuple[_Change, Iterator[_Change]]] = []  # A heap, by each one's next.

        def take_up(changes: Iterator[_Change]) -> None:
            if change := next(changes, None):
                heapq.heappush(under_way, (change, changes))

        def before(step: int) -> Iterator[_Change]:
            while under_way and under_way[0][0].step < step:
                change, later = heapq.heappop(under_way)
                yield change
                take_up(later)

        for number in array("q", sorted(range(len(stays)), key=ranks.__getitem__)):
            stay = stays[number]
            yield from before(stay.admitted)
            take_up(self._changes(stay, piece_rows[stay.request]))
        yield from before(self._run.steps + 1)

    def _changes(self, stay: Stay, piece_rows: Sequence[int]) -> Iterator[_Change]:
        memory, course, traffic = self._memory, self._courses[stay.number], self._run.traffic
        pieces, rank = self._run.pieces, course.rank
        lengths = traffic.prompt_tokens[stay.request], traffic.output_tokens[stay.request]
        if not memory.grows:
            yield _Change(stay.admitted, rank, memory.reservation(*lengths), stay)
        first, end = (
            bisect_left(piece_rows, pieces.count_below("step", step))
            for step in (stay.admitted, course.decode_from)
        )
        for piece in map(pieces.__getitem__, piece_rows[first:end]):
            if blocks := memory.growth(piece.cached, piece.tokens):
                yield _Change(piece.step, rank, blocks, stay)
        if memory.grows and course.decode_from < stay.left:
            # A decode opens a block whenever it finds its last one full.
            tick = course.tick + -course.known % memory.block_size
            while (step := self._step_of(tick)) < stay.left:
                yield _Change(step, rank, 1, stay)
                tick += memory.block_size
        yield _Change(stay.released, rank, 0, stay)

    def _step_of(self, tick: int) -> int:
        ticks = self._run.stretches.column("tick")
        index = bisect_right(ticks, tick) - 1
        return self._run.stretches.column("step")[index] + tick - ticks[index]
