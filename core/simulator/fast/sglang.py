"""SGLang's rule on the fast engine. `schedulers/sglang.py` says the same a step at a time."""

import math
from array import array
from collections import deque
from collections.abc import Callable

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.fast.decoding import Decoding
from batchlab.core.simulator.fast.engine import FastEngine
from batchlab.core.simulator.fast.recorder import Course, Recorder
from batchlab.core.simulator.fast.request import Batch, Request
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.headroom import (
    MOST_TO_COME,
    Headroom,
    needed_to_enter,
    taken_by_prefill,
)
from batchlab.core.simulator.memory import MemoryRule
from batchlab.core.simulator.records import Stay
from batchlab.core.simulator.run import Run


class Estimates:
    """How the estimate stood as each stretch began, so that any step can be explained."""

    def __init__(self) -> None:
        self._ratios, self._closed = array("d"), bytearray()

    def note(self, headroom: Headroom) -> None:
        self._ratios.append(headroom.ratio)
        self._closed.append(headroom.is_closed)

    def before(self, run: Run, step: int) -> Headroom:
        row = run.stretch_index(step)
        headroom = Headroom(self._ratios[row], bool(self._closed[row]))
        headroom.after_decoding(step - run.stretches[row].step)
        return headroom


class _Answers(Decoding):
    """The decoding requests, with a running total of what their answers may yet take."""

    def __init__(self, memory: MemoryRule, gaps: Gaps) -> None:
        super().__init__(memory.block_size, gaps)
        self._limit = memory.limit
        self._at_their_limits = 0  # The tokens that they would then have in the KV cache.
        # Some have more to come than is planned for. Each has the tick at which that ends.
        self._long: dict[Request, int] = {}
        self._long_ticks = 0  # Their sum.
        self._soonest_tick: float = math.inf  # None of them is sooner.

    def add(self, request: Request) -> None:
        super().add(request)
        limit = self._limit(request.output_tokens)
        self._at_their_limits += request.prompt_tokens + limit - 1
        if (unplanned := limit - self.emitted(request) - MOST_TO_COME) > 0:
            tick = self._long[request] = self.tick + unplanned
            self._long_ticks += tick
            self._soonest_tick = min(self._soonest_tick, tick)

    def emitted(self, request: Request) -> int:
        return self.requests[request] + self.tick + 1 - request.prompt_tokens

    def to_come(self) -> int:
        if self.tick > self._soonest_tick:
            self._long = {request: end for request, end in self._long.items() if end > self.tick}
            self._long_ticks = sum(self._long.values())
            self._soonest_tick = min(self._long.values(), default=math.inf)
        unplanned = self._long_ticks - self.tick * len(self._long)
        return self._at_their_limits - self.cached - unplanned

    def _remove(self, request: Request) -> None:
        super()._remove(request)
        self._at_their_limits -= request.prompt_tokens + self._limit(request.output_tokens) - 1
        self._long_ticks -= self._long.pop(request, 0)


class SGLangEngine(FastEngine):
    def __init__(
        self, scenario: Scenario, arriving: deque[Request], record: Recorder, estimates: Estimates
    ) -> None:
        self.answers = _Answers(MemoryRule(scenario, "continuous"), record.gaps)
        super().__init__(scenario, "continuous", arriving, record, self.answers)
        self.headroom, self.estimates = Headroom(), estimates

    def run(self) -> None:
        while self.arriving or self.waiting or self.unfinished:
            if not (self.unfinished or self.waiting) and self.next_arrival_ns() > self.gpu.now_ns:
                self.headroom.after_idling()
            self.queue_arrivals()
            self.estimates.note(self.headroom)
            batch, tick = self.schedule_prefills(), self.answers.tick
            if not batch.prefills:
                self.add_decodes(batch)
            self.forward_pass(batch)
            if not batch.preempted:
                self.headroom.after_decoding(self.answers.tick - tick)
            self.retire_finished()

    def schedule_prefills(self) -> Batch:
        batch, headroom, limit = self.new_batch(decodes=0), self.headroom, self.memory.limit
        taken = 0  # From the room, besides the blocks.

        def prefill(request: Request, tokens: int) -> bool:
            nonlocal taken
            self.add_prefill(request, tokens, batch)
            ends_prompt = request.computed + tokens == request.known
            taken += taken_by_prefill(limit(request.output_tokens), ends_prompt)
            return ends_prompt

        for request in self.prefilling:
            prefill(request, self.prefill_tokens(request, batch))
        while self.waiting and self.free_slots and not headroom.is_closed:
            head = self.waiting[0]
            if not (tokens := self.prefill_tokens(head, batch)):
                break
            emitted = head.known - head.prompt_tokens
            if needed_to_enter(head.known, limit(head.output_tokens), emitted) >= self.room(taken):
                batch.closed_admission = True
            elif prefill(self.admit_head(), tokens):
                batch.closed_admission = self.room(taken) <= 0
            if batch.closed_admission:
                headroom.close(bool(self.answers.requests))
                break
        return batch

    def room(self, taken: int) -> float:
        free_tokens = self.pool.free * self.memory.block_size - taken
        return self.headroom.room(free_tokens, self.answers.to_come())

    def add_decodes(self, batch: Batch) -> None:
        answers = self.answers
        while (blocks := answers.next_blocks()) > self.pool.free:
            newest_first = reversed(answers.requests)
            victim = min(newest_first, key=lambda r: (answers.emitted(r), -r.prompt_tokens))
            self.evict(answers.pop(victim))
            self.waiting.append(victim)
            batch.preempted = True
        self.pool.allocate(blocks)
        batch.decodes = len(answers.requests)
        if batch.preempted:
            emitted = sum(map(answers.emitted, answers.requests))
            limits = sum(self.memory.limit(request.output_tokens) for request in answers.requests)
            self.headroom.after_preempting(batch.decodes, emitted, limits)

    def release(self, request: Request) -> None:
        super().release(request)
        self.headroom.after_leaving()


def running_order(run: Run, step: int) -> Callable[[Stay, Course], tuple[int, ...]]:
    """A key that sorts stays as they run in this step.

    Each preemption sorts the running requests, and newcomers follow. All decode together, so the
    differences between what they have emitted stay as they were when each began to.
    """
    earlier = run.evictions.count_below("step", step + 1)
    last_sorted = run.evictions[earlier - 1].step if earlier else 0

    def place(stay: Stay, course: Course) -> tuple[int, ...]:
        if stay.admitted >= last_sorted:
            return (1, course.rank)
        prompt = run.traffic.prompt_tokens[stay.request]
        return (0, course.tick - (course.known - prompt), prompt, course.rank)

    return place
