"""Prefix caching on the fast engine. The cache follows real blocks, so its cost follows those."""

import math
from array import array
from collections import deque

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.fast.decoding import Decoding
from batchlab.core.simulator.fast.engine import FastEngine
from batchlab.core.simulator.fast.passes import LONGEST_STRETCH
from batchlab.core.simulator.fast.recorder import Recorder
from batchlab.core.simulator.fast.request import Batch, Request
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.prefix_cache import PrefixCache


class _Openers(Decoding):
    """The decoding requests, and which of them open a block in which tick."""

    def __init__(self, cache: PrefixCache, block_size: int, gaps: Gaps) -> None:
        super().__init__(block_size, gaps)
        self._cache = cache
        self._by_phase: list[list[Request]] = [[] for _ in range(block_size)]

    def add(self, request: Request) -> None:
        super().add(request)
        self.opening(-self.requests[request]).append(request)

    def opening(self, tick: int) -> list[Request]:
        """In order of admission."""
        return self._by_phase[tick % self._block_size]

    def open_block(self, request: Request, tick: int) -> None:
        self._cache.grow(request.id, self.requests[request] + tick + 1)

    def advance(self, start_ns: int, steps_ns: list[int], end_ns: int) -> list[Request]:
        # The first step's blocks were taken when its batch was built.
        for tick in range(self.tick + 1, self.tick + len(steps_ns)):
            for request in self._by_phase[tick % self._block_size]:
                self.open_block(request, tick)
        return super().advance(start_ns, steps_ns, end_ns)

    def _remove(self, request: Request) -> None:
        self.opening(-self.requests[request]).remove(request)
        super()._remove(request)


class CachingEngine(FastEngine):
    """The count of free blocks that the fast engine keeps is set from the cache before each use."""

    def __init__(
        self, scenario: Scenario, arriving: deque[Request], record: Recorder, cache: PrefixCache
    ) -> None:
        self.cache, self.openers = cache, _Openers(cache, scenario.block_size, record.gaps)
        super().__init__(scenario, "continuous", arriving, record, self.openers)
        self.shared = array("q")  # The cache's count during each stretch.

    def run(self, until_step: float = math.inf) -> None:
        """It can stop before any step, and go on from there."""
        while (self.arriving or self.waiting or self.unfinished) and self.record.steps < until_step:
            self.queue_arrivals()
            batch = self.schedule_running()
            self.admit_waiting(batch)
            self.shared.append(self.cache.shared)
            self.pool.free = self.cache.free
            self.gpu.longest_stretch = int(min(LONGEST_STRETCH, until_step - self.record.steps))
            self.forward_pass(batch)
            for request in self.finished:
                self.release(request)
            self.finished.clear()

    def schedule_decodes(self) -> Batch:
        """One by one, since a victim's blocks must not be taken while any other is free."""
        openers, unfinished = self.openers, self.unfinished
        for request in list(openers.opening(openers.tick)):
            while not self.cache.free and request in openers.requests:
                self.preempt_newest()
            if request in openers.requests:
                openers.open_block(request, openers.tick)
        self.pool.free = self.cache.free
        return self.new_batch(len(openers.requests), preempted=self.unfinished < unfinished)

    def admit_waiting(self, batch: Batch) -> None:
        cache = self.cache
        while self.waiting and self.free_slots and batch.prefill_room and not batch.preempted:
            head = self.waiting[0]
            cached = cache.cached_tokens(head.id, head.known)
            if self.scenario.split_prompts == "no" and head.known - cached > batch.prefill_room:
                break
            short = self.memory.blocks_for(head.known) - cache.free
            # Counting the held hits is slow, and needless where even all of them would not do.
            if short > self.memory.blocks_for(cached):
                break
            if short > 0 and short > cache.held_hits(head.id, head.known):
                break
            head.computed = cache.admit(head.id, head.known)
            self.add_prefill(self.admit_head(), self.prefill_tokens(head, batch), batch)

    def add_prefill(self, request: Request, tokens: int, batch: Batch) -> None:
        super().add_prefill(request, tokens, batch)
        self.cache.grow(request.id, request.computed + tokens)

    def release(self, request: Request) -> None:
        super().release(request)
        self.cache.release(request.id, request.computed)
