"""The fast engine. It follows the built-in schedulers' rules, at a cost that follows events.

Two things make it fast. The decoding requests are kept as totals, and a batch that only decodes is
run for many steps at once. Property tests hold it equal to the plain engine.
"""

import math
from collections import deque
from heapq import heappop, heappush

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.fast.decoding import Decoding
from batchlab.core.simulator.fast.passes import ForwardPasses
from batchlab.core.simulator.fast.recorder import Recorder
from batchlab.core.simulator.fast.request import Batch, BlockCount, Request
from batchlab.core.simulator.memory import MemoryRule


class FastEngine:
    """Prompts are prefilled in order of admission, so whoever decodes is older than whoever
    prefills. The running requests are therefore `decoding`, then `prefilling`."""

    def __init__(
        self,
        scenario: Scenario,
        batching: str,
        arriving: deque[Request],
        record: Recorder,
        decoding: Decoding | None = None,
    ) -> None:
        self.scenario, self.record = scenario, record
        self.is_continuous = batching == "continuous"
        self.prefill_first = ENGINES[scenario.engine].prefill_first
        self.chunk = scenario.chunk or math.inf
        self.token_budget = scenario.token_budget or math.inf
        self.arriving = arriving
        self.waiting: deque[Request] = deque()
        self.prefilling: deque[Request] = deque()
        self.decoding = decoding or Decoding(scenario.block_size, record.gaps)
        self.finished: list[Request] = []  # Done, but still holding a slot.
        self.unfinished = 0  # How many are decoding or prefilling.
        self.free_slots = list(range(scenario.slots))
        self.memory, self.pool = MemoryRule(scenario, batching), BlockCount(scenario.kv_blocks)
        growing_pool = self.pool if self.memory.grows else None
        self.gpu = ForwardPasses(record.gaps.clock, growing_pool, self.decoding, record)

    def run(self) -> None:
        while self.arriving or self.waiting or self.unfinished:
            self.queue_arrivals()
            if not self.is_continuous and not self.unfinished:
                self.admit_batch()
            batch = self.schedule_running()
            if self.is_continuous:
                self.admit_waiting(batch)
            self.forward_pass(batch)
            if self.is_continuous or not self.unfinished:
                self.retire_finished()

    def queue_arrivals(self) -> None:
        """Those who have arrived join the queue. With no work, the clock jumps to the next."""
        if not self.unfinished and not self.waiting:
            self.gpu.idle_until(self.arriving[0].arrival_ns)
        while self.arriving and self.arriving[0].arrival_ns <= self.gpu.now_ns:
            self.waiting.append(self.arriving.popleft())

    def admit_batch(self) -> None:
        """Static batching: fill the slots once, for as long as the slowest member takes."""
        deadline_ns = self.waiting[0].arrival_ns + round(self.scenario.batch_wait_ms * NS_PER_MS)
        while len(self.waiting) < self.scenario.slots and self.gpu.now_ns < deadline_ns:
            self.gpu.idle_until(min(deadline_ns, self.next_arrival_ns()))
            self.queue_arrivals()
        while self.head_fits():
            self.admit_head()

    def schedule_running(self) -> Batch:
        """Running requests take their tokens. If memory runs out, the newest make room."""
        if self.prefill_first and self.prefilling:
            batch = self.new_batch(decodes=0)
        else:
            batch = self.schedule_decodes()
        for request in self.prefilling:
            tokens = self.prefill_tokens(request, batch)
            if not tokens:
                break
            if self.memory.growth(request.computed, tokens) > self.pool.free:
                # Where memory grows only the newest request is in prefill, so it evicts itself.
                self.preempt_newest()
                batch.preempted = True
                break
            self.add_prefill(request, tokens, batch)
        return batch

    def admit_waiting(self, batch: Batch) -> None:
        """Continuous batching: fill any free slot, in this very step. No one overtakes."""
        while not batch.preempted and self.head_fits():
            tokens = self.prefill_tokens(self.waiting[0], batch)
            if not tokens:
                break
            self.add_prefill(self.admit_head(), tokens, batch)

    def forward_pass(self, batch: Batch) -> None:
        """Run the batch. If it only decodes, it repeats until something could change it."""
        would_admit = self.is_continuous and self.free_slots and not self.waiting
        until_ns = self.next_arrival_ns() if would_admit else math.inf
        finished = self.gpu.execute(batch, until_ns, self.unfinished, len(self.finished))
        while self.prefilling and self.prefilling[0].last_token_ns == self.gpu.now_ns:
            self.prefilling.popleft()  # It has just emitted a token, so its prefill is over.
        self.unfinished -= len(finished)
        self.finished += finished

    def retire_finished(self) -> None:
        while self.finished:
            self.release(self.finished.pop())

    def schedule_decodes(self) -> Batch:
        preempted = False
        if self.memory.grows:
            while (blocks := self.decoding.next_blocks()) > self.pool.free:
                self.preempt_newest()
                preempted = True
            self.pool.allocate(blocks)
        return self.new_batch(len(self.decoding.requests), preempted)

    def new_batch(self, decodes: int, preempted: bool = False) -> Batch:
        left = self.token_budget - decodes
        return Batch(decodes, left if left < self.chunk else self.chunk, [], preempted)

    def prefill_tokens(self, request: Request, batch: Batch) -> int:
        wanted = request.known - request.computed
        if wanted <= batch.prefill_room:
            return wanted
        return int(batch.prefill_room) if self.scenario.split_prompts == "yes" else 0

    def add_prefill(self, request: Request, tokens: int, batch: Batch) -> None:
        self.pool.allocate(self.memory.growth(request.computed, tokens))
        batch.prefill_room -= tokens
        batch.prefills.append((request, tokens))

    def head_fits(self) -> bool:
        if not self.waiting or not self.free_slots:
            return False
        head = self.waiting[0]
        return (head.reserved or self.memory.blocks_for(head.known)) <= self.pool.free

    def admit_head(self) -> Request:
        request = self.waiting.popleft()
        request.slot = heappop(self.free_slots)
        self.pool.allocate(request.reserved)
        self.prefilling.append(request)
        self.unfinished += 1
        self.record.admit(request, self.gpu.now_ns)
        return request

    def preempt_newest(self) -> None:
        victim = self.prefilling.pop() if self.prefilling else self.decoding.pop_newest()
        self.evict(victim)
        self.waiting.appendleft(victim)

    def evict(self, victim: Request) -> None:
        """The victim keeps what it has emitted, but must compute its KV cache again."""
        self.record.evict(victim)
        self.unfinished -= 1
        self.release(victim)
        victim.computed = 0

    def release(self, request: Request) -> None:
        heappush(self.free_slots, request.slot)
        self.pool.release(request.reserved or self.memory.blocks_for(request.computed))
        self.record.release(request)

    def next_arrival_ns(self) -> float:
        return self.arriving[0].arrival_ns if self.arriving else math.inf
