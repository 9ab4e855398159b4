"""What a replica keeps track of: the clock, the queue, the slots, the KV pool and the batch."""

from collections import deque
from collections.abc import Callable, Collection
from heapq import heappush
from typing import Any

from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.memory.pool import NumberedPool
from batchlab.core.simulator.memory.prefix_cache import PrefixCache
from batchlab.core.simulator.memory.rule import MemoryRule
from batchlab.core.simulator.ranked_queue import RankedQueue
from batchlab.core.simulator.records import Action, Refusal, Shortage
from batchlab.core.simulator.requests import Decoders, RequestState
from batchlab.core.simulator.timing import Drafts
from batchlab.core.simulator.window import Window
from batchlab.core.simulator.windowed_decoders import WindowedDecoders


class Batch:
    """One step, as far as the scheduler has built it, and then while it is under way."""

    def __init__(self, scenario: Scenario) -> None:
        no_limit = 2 * scenario.kv_blocks * scenario.block_size  # No step comes near that.
        self._limits = scenario.chunk or no_limit, scenario.token_budget or no_limit
        self.start_ns = 0
        self.first_ns = self.last_ns = 0  # How long it takes at first, and when last repeated.
        self.context = self.growth = 0  # As in a `Stretch`.
        # With drafts: the rest of its `Check`.
        self.drafted: tuple[Drafts, int, int, int] | None = None
        self.preempted = False  # Whether the scheduler did so when it was last asked.
        self.tokens: dict[RequestState, int] = {}  # In order of giving.
        self.pieces: list[tuple[RequestState, int]] = []  # The prefills among those.
        self.clear()

    def clear(self) -> None:
        self.prefill_left, self.tokens_left = self._limits
        if self.tokens:
            self.tokens, self.pieces = {}, []
        self.decodes = self.repeats = 0
        self.decodes_all = False  # If so, the decodes come first, and are not listed in `tokens`.
        self.skipped: Collection[RequestState] = ()  # Those left out, if only some decode.
        self.shortage: Shortage | None = None  # The last that the scheduler found since a call.


class Observer:
    """It is told what happens on a replica. This one takes no notice."""

    def __init__(self, hears_calls: bool = False) -> None:
        self.hears_calls = hears_calls  # To be told of each call of the scheduler's is slow.

    def called(
        self, replica: "ReplicaState", action: Action, request: RequestState, amount: int
    ) -> None:
        """`amount` is as in a `Call`."""

    def explained(self, refusal: Refusal) -> None:
        """The scheduler says why it admits no one else."""

    def repeated(self, steps_ns: list[int], decodes: int, context: int, growth: int) -> None:
        """The batch under way runs for these further steps. The rest is as in a `Stretch`."""

    def ran(self, replica: "ReplicaState") -> None:
        """The batch's last step ends now, and its tokens are about to come out."""

    def released(self, replica: "ReplicaState", request: RequestState, preempted: bool) -> None:
        """It is about to give up its slot and its blocks."""

    def took_over(self, request: RequestState) -> None:
        """It is admitted with its KV cache from another replica."""

    def cached(self, tokens: int) -> None:
        """The pool holds so many more tokens for a request that has gone on to another replica."""


class ReplicaState:
    def __init__(self, scenario: Scenario, batching: str, numbers_blocks: bool) -> None:
        self.memory = MemoryRule(scenario, batching)
        self.free_blocks = scenario.kv_blocks
        self.cache: PrefixCache | None = None
        if Setup(batching, batching, scenario).caches:
            self.cache = PrefixCache(scenario.kv_blocks, scenario.block_size)
        # Without a pool, blocks are only counted.
        self.pool = self.cache or (NumberedPool(scenario.kv_blocks) if numbers_blocks else None)
        self.splits_prompts = scenario.split_prompts == "yes"
        self.observer = Observer()
        self.name_of: Callable[[int], str] = str  # What a message calls a request.
        self.tells_lengths = False  # Whether the scheduler is an oracle.
        self.now_ns = self.last_end_ns = 0
        self.index = 0  # Of the step that is being built, or is under way.
        self.turns = 0  # How often the scheduler has been asked.
        self.batch = Batch(scenario)
        self.free_slots = list(range(scenario.slots))  # A heap, so that the lowest comes first.
        self.waiting: deque[RequestState] | RankedQueue = deque()
        self.victims_go_last = False  # Whether the scheduler sends them to the back of it.
        # These two are in order of admission, and give what the scheduler is shown of each.
        self.running: dict[RequestState, Any] = {}
        self.prefilling: dict[RequestState, Any] = {}
        self.window = Window.of(scenario.deployment.model)
        self.decoders = Decoders(scenario.block_size)  # The rest of those that are running.
        if self.window.lost:
            self.decoders = WindowedDecoders(scenario.block_size, self.window, self.memory.window)
        self.padding: list[RequestState] = []  # Finished, but still in their slots.
        # By id, where prefill and decode are apart: those that will go on to another replica, those
        # that have but whose blocks are still here, and those that have just been admitted there.
        self.going_on: set[int] = set()
        self.lent: dict[int, RequestState] = {}
        self.taken_over: list[int] = []
        self.departed: list[int] | None = None  # See `SteadyStep.departed`.
        # The scheduler's tuples are slow to make, so each is kept until it is out of date.
        self.shown_waiting: tuple[Any, ...] | None = None
        self.shown_running: tuple[Any, ...] | None = None
        self.queue_read = 0  # The waiting requests that it was shown, anew after each change.

    def given(self, request: RequestState) -> int:
        """Its tokens in the batch."""
        if self.batch.decodes_all and request.decoders:
            return 1
        return self.batch.tokens.get(request, 0)

    def blocks_of(self, request: RequestState) -> int:
        if request not in self.running:
            return 0
        return request.reserved or self.memory.blocks_for(request.computed + self.given(request))

    def open_blocks(self, later: int, ticks: int) -> None:
        """Tells the pool who takes the blocks that `Decoders.blocks_for` counts."""
        if not (self.pool and self.pool.follows_blocks):
            return
        for ahead in range(later, later + ticks):
            for request in self.decoders.opening(ahead):
                self.pool.grow(request, 1, request.computed + ahead + 1)

    def take_at_admission(self, request: RequestState) -> None:
        """Its reservation, or its hits in the prefix cache. Those that others hold cost nothing."""
        if request.offset:
            self._take_over(request)
        elif cache := self.cache:
            shared = cache.shared
            request.offset = request.hits = cache.hold_hits(request)
            request.wants -= request.hits
            self.free_blocks -= request.hits // self.memory.block_size - (cache.shared - shared)
        elif self.pool:
            self.pool.grow(request, request.reserved, 0)

    def _take_over(self, request: RequestState) -> None:
        """It comes with its prompt's KV cache, so it decodes at once."""
        batch, blocks = self.batch, self.memory.blocks_for(request.offset)
        if batch.decodes_all:  # That is about to be no longer so.
            batch.tokens = dict.fromkeys((r for r in self.running if r.decoders), 1) | batch.tokens
            batch.decodes_all = False
        self.free_blocks -= blocks
        if self.cache:
            self.cache.hold_hits(request)  # It wants one token, so it has none.
        if self.pool:
            self.pool.grow(request, blocks, request.offset)
        self.observer.took_over(request)
        self.taken_over.append(request.id)
        del self.prefilling[request]
        request.decode_from = self.index
        self.decoders.add(request)

    def interrupt(self, request: RequestState, preempted: bool) -> None:
        """An unfinished request stops running."""
        del self.running[request]
        self.shown_running = None
        if request.decoders:
            self.decoders.remove(request)
        else:
            del self.prefilling[request]
        self.release(request, preempted)

    def release(self, request: RequestState, preempted: bool = False) -> None:
        """One that no longer runs gives up its slot and its blocks."""
        self.observer.released(self, request, preempted)
        if self.departed is not None and not preempted:
            self.departed.append(request.id)
        heappush(self.free_slots, request.slot)
        self.free_blocks += request.reserved or self.memory.blocks_for(request.offset)
        if self.pool:
            shared = self.pool.shared
            self.pool.release(request)
            self.free_blocks -= shared - self.pool.shared  # Others still hold these.

    def evict(self, request: RequestState) -> None:
        """It keeps the tokens that it has emitted, but not their cache, and waits again."""
        self.interrupt(request, preempted=True)
        request.furthest = max(request.furthest or 0, request.offset)
        request.wants, request.offset = request.offset + request.wants, 0
        request.is_waiting = True
        request.reserved *= not self.memory.grows  # With drafts, growing memory counts as that too.
        self.waiting.appendleft(request)
        self.shown_waiting = None
        self.batch.preempted = True
