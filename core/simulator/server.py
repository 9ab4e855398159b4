"""What the plain engine keeps track of: the clock, the queue, the slots and the KV pool."""

import math
from collections import deque
from dataclasses import dataclass, field

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.headroom import Headroom
from batchlab.core.simulator.memory import MemoryRule
from batchlab.core.simulator.pool import BlockPool
from batchlab.core.simulator.prefix_cache import PrefixCache
from batchlab.core.simulator.records import Call, Refusal, Shortage


@dataclass(eq=False, slots=True)
class Job:
    """A request and how far it has come."""

    id: int
    name: str
    arrival_ns: int
    prompt_tokens: int
    output_tokens: int
    emitted: int = 0
    computed: int = 0  # How many of its tokens are in the KV cache.
    furthest: int = 0  # The most that there have ever been.
    decoding: bool = False
    was_preempted: bool = False
    slot: int = 0
    blocks: int = 0

    @classmethod
    def of(cls, traffic: Traffic, request: int) -> "Job":
        lengths = traffic.prompt_tokens[request], traffic.output_tokens[request]
        return cls(request, traffic.name(request), traffic.arrival_ns[request], *lengths)

    @property
    def known(self) -> int:
        return self.prompt_tokens + self.emitted

    @property
    def wants(self) -> int:
        return self.prompt_tokens + self.emitted - self.computed

    @property
    def is_done(self) -> bool:
        return self.emitted == self.output_tokens


@dataclass(slots=True)
class Plan:
    """The next step, as far as the scheduler has built it."""

    index: int
    prefill_left: float
    tokens_left: float
    batch: dict[Job, int] = field(default_factory=dict)  # Each job's tokens, in order of giving.
    calls: list[Call] = field(default_factory=list)
    shortage: Shortage | None = None  # The last that the scheduler found since its last call.
    refusal: Refusal | None = None
    queue_read: int = 0  # The waiting requests that it was shown, anew after each change.

    @classmethod
    def empty(cls, scenario: Scenario, index: int) -> "Plan":
        return cls(index, scenario.chunk or math.inf, scenario.token_budget or math.inf)

    def add(self, job: Job, tokens: int) -> None:
        self.batch[job] = tokens
        self.tokens_left -= tokens
        if not job.decoding:
            self.prefill_left -= tokens


class Server:
    def __init__(self, scenario: Scenario, batching: str, cache: PrefixCache | None) -> None:
        self.scenario = scenario
        self.memory = MemoryRule(scenario, batching)
        self.pool = BlockPool(scenario.kv_blocks)
        self.cache = cache  # With prefix caching, it keeps the blocks in place of the pool.
        self.now_ns = 0
        self.waiting: deque[Job] = deque()
        self.seated: list[Job] = []  # In order of admission. Those that are done are padding.
        self.free_slots = set(range(scenario.slots))
        self.changes = 0  # Goes up whenever `waiting` or `running` changes.
        self.plan = Plan.empty(scenario, 0)
        self.headroom = Headroom()  # Only SGLang's rule heeds it.

    @property
    def running(self) -> list[Job]:
        return [job for job in self.seated if not job.is_done]

    @property
    def free_blocks(self) -> int:
        return (self.cache or self.pool).free

    def wants(self, job: Job) -> int:
        """The tokens that it has yet to compute. A waiting job can count on its hits."""
        if self.cache and job.id not in self.cache.tables:
            return job.known - self.cache.cached_tokens(job.id, job.known)
        return job.wants

    def room(self, job: Job) -> int:
        """The most tokens that the job could still get in the next step."""
        plan = self.plan
        if job in plan.batch:
            return 0
        left = plan.tokens_left if job.decoding else min(plan.tokens_left, plan.prefill_left)
        if (wants := self.wants(job)) <= left:
            return wants
        return int(left) if self.scenario.split_prompts == "yes" else 0

    def blocks_for(self, job: Job, tokens: int) -> int:
        """The further blocks that the job must take to compute so many more tokens."""
        memory, cache = self.memory, self.cache
        if cache and job.id not in cache.tables:
            cached = cache.cached_tokens(job.id, job.known)
            return memory.blocks_for(cached + tokens) - cache.held_hits(job.id, job.known)
        if memory.grows:
            return max(0, memory.blocks_for(job.computed + tokens) - job.blocks)
        return memory.reservation(job.prompt_tokens, job.output_tokens) - job.blocks

    def queue(self, job: Job) -> None:
        self.waiting.append(job)
        self.changes += 1

    def reorder(self, jobs: list[Job]) -> None:
        self.seated = jobs
        self.changes += 1

    def seat(self, job: Job, slot: int) -> None:
        self.changes += 1
        self.free_slots.remove(slot)
        job.slot = slot
        self.seated.append(job)

    def hold_hits(self, job: Job) -> None:
        """A job that is admitted starts from what the prefix cache has of its tokens."""
        if self.cache:
            job.computed = self.cache.admit(job.id, job.known)
            job.blocks = self.memory.blocks_for(job.computed)

    def allocate(self, job: Job, blocks: int, tokens: int) -> None:
        """The job takes further blocks, to compute so many more tokens."""
        if self.cache:
            self.cache.grow(job.id, job.computed + tokens)
        elif blocks:
            self.pool.allocate(job.id, blocks)
        job.blocks += blocks

    def release(self, job: Job) -> None:
        """The job gives up its slot and its blocks."""
        self.seated.remove(job)
        self.free_slots.add(job.slot)
        if self.cache:
            self.cache.release(job.id, job.computed)
        else:
            self.pool.release(job.id)
        job.blocks = 0
        self.changes += 1
        self.headroom.after_leaving()

    def evict(self, job: Job) -> None:
        """The job keeps the tokens that it has emitted, but not their cache, and waits again."""
        self.release(job)
        job.computed, job.decoding, job.was_preempted = 0, False, True
        self.waiting.insert(len(self.waiting) if self.memory.keeps_headroom else 0, job)
