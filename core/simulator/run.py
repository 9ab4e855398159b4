"""What a simulation leaves behind. Figures and pictures read a run only through this class.

The tables follow events, not tokens. Single steps are asked for as needed.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.memory import MemoryRule
from batchlab.core.simulator.pool import BlockTable
from batchlab.core.simulator.prefix_cache import PrefixCache
from batchlab.core.simulator.records import (
    Eviction,
    Explanation,
    Phase,
    Piece,
    PoolState,
    Stay,
    StepRecord,
    Stretch,
    Usage,
)
from batchlab.core.simulator.step import Scheduler
from batchlab.core.simulator.table import Table
from batchlab.core.simulator.timing import Timing, timing_for

STAYS_AT_A_TIME = 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Run(ABC):
    scenario: Scenario
    batching: str  # static or continuous
    scheduler: Scheduler
    is_oracle: bool  # Whether the scheduler was told how long each answer would be.
    traffic: Traffic
    rejected: Mapping[int, str]  # The reason, by request id.
    steps: int
    duration_ns: int
    stretches: Table[Stretch]
    pieces: Table[Piece]
    stays: Table[Stay]  # In order of release.
    evictions: Table[Eviction]
    start_ns: Sequence[int | None]  # These three are by request id; None if it was rejected.
    first_token_ns: Sequence[int | None]
    finish_ns: Sequence[int | None]
    gaps: Gaps

    @property
    @abstractmethod
    def ends_ns(self) -> Sequence[int]:
        """When each step ends."""

    @abstractmethod
    def replay(self, indices: Sequence[int]) -> Iterator[StepRecord]:
        """The steps with these indices, which must ascend."""

    @abstractmethod
    def explain(self, index: int) -> Explanation:
        """What the scheduler did before this step, and who was left waiting."""

    @abstractmethod
    def phases(self, stay: Stay) -> list[Phase]:
        """The states that a request goes through in one stay."""

    @abstractmethod
    def _unshared_tables(self, step: StepRecord) -> Mapping[int, BlockTable] | None:
        """`block_tables` of a run without a prefix cache."""

    @abstractmethod
    def _cache_before(self, index: int) -> PrefixCache:
        """A copy of the prefix cache as the scheduler found it in this step."""

    def block_tables(self, step: StepRecord) -> Mapping[int, Sequence[int]] | None:
        """By request, for all that have a slot. None if the step lies too deep in a large run."""
        if not self.caches:
            return self._unshared_tables(step)
        cache, _ = self._cache_during(step.index)
        return {seat.request: tuple(cache.tables[seat.request]) for seat in step.seats}

    def pool_state(self, step: StepRecord, below: int) -> PoolState | None:
        """Of the blocks with ids below this one, since a pool may have millions.

        It is None where `block_tables` is.
        """
        if (tables := self.block_tables(step)) is None:
            return None
        holders: dict[int, list[int]] = {}
        for request, table in tables.items():
            for block in _below(table, below):
                holders.setdefault(block, []).append(request)
        if not self.caches:
            return PoolState(holders, [], [])
        cache, evicted = self._cache_during(step.index)
        return PoolState(holders, _below(cache.line, below), _below(evicted, below))

    def _cache_during(self, index: int) -> tuple[PrefixCache, list[int]]:
        """With the blocks evicted in the step. A picture asks for one step several times."""
        if index not in self._last_cache:
            calls, cache = self.explain(index).calls, self._cache_before(index)
            self._last_cache.clear()
            self._last_cache[index] = cache, cache.follow(calls)
        return self._last_cache[index]

    @cached_property
    def _last_cache(self) -> dict[int, tuple[PrefixCache, list[int]]]:
        return {}

    @cached_property
    def caches(self) -> bool:
        """Whether prefix caching is on, and has an effect on this side."""
        return MemoryRule(self.scenario, self.batching).caches

    def usage(self, indices: Sequence[int]) -> Iterator[Usage]:
        """Of the steps with these indices, which must ascend."""
        for step in self.replay(indices):
            yield Usage(step.load, step.blocks, step.kv_tokens(self.scenario.block_size))

    @cached_property
    def timing(self) -> Timing:
        return timing_for(self.scenario)

    @property
    def most_held_possible(self) -> int:
        """KV blocks, if every slot held the largest request."""
        memory, traffic = MemoryRule(self.scenario, self.batching), self.traffic
        largest = max(traffic.prompt_tokens, default=1), max(traffic.output_tokens, default=1)
        return self.scenario.slots * (memory.reservation(*largest) or memory.need(*largest))

    def step(self, index: int) -> StepRecord:
        return next(self.replay([index]))

    def all_steps(self) -> Iterator[StepRecord]:
        """In parts, since a replay holds every stay that its steps touch."""
        cuts = islice(self.stays.column("released"), STAYS_AT_A_TIME, None, STAYS_AT_A_TIME)
        for first, end in pairwise([0, *cuts, self.steps]):
            yield from self.replay(range(first, end))

    def stretch_index(self, step: int) -> int:
        return self.stretches.count_below("step", step + 1) - 1

    def stays_between(self, first: int, end: int) -> list[Stay]:
        """The stays that touch these steps, by the step of admission and then by arrival."""
        stays, gone = self.stays, self.stays.count_below("released", first)
        later = enumerate(islice(stays.column("admitted"), gone, None), gone)
        found = [stays[row] for row, admitted in later if admitted < end]
        arrivals = self.traffic.arrival_ns
        return sorted(found, key=lambda stay: (stay.admitted, arrivals[stay.request], stay.request))

    def stays_in(self, indices: Sequence[int]) -> list[Stay]:
        """The stays that hold a slot in any of these steps, which must ascend."""
        stays, gone = self.stays, self.stays.count_below("released", indices[0])
        spans = zip(stays.column("admitted"), stays.column("released"), strict=True)
        return [
            stays[row]
            for row, (admitted, released) in enumerate(islice(spans, gone, None), gone)
            if admitted <= indices[-1] and indices[bisect_left(indices, admitted)] < released
        ]

    def begins_ns(self, step: int) -> int:
        """When a step starts: as the one before it ends, unless the server was idle between."""
        return self._after_idling.get(step) or (self.ends_ns[step - 1] if step else 0)

    @cached_property
    def _after_idling(self) -> dict[int, int]:
        column = self.stretches.column
        rows = zip(column("step"), column("start_ns"), chain([0], column("end_ns")), strict=False)
        return {step: start_ns for step, start_ns, last_end_ns in rows if start_ns > last_end_ns}


def _below(blocks: Iterable[int], limit: int) -> list[int]:
    if isinstance(blocks, BlockTable):
        return [block for part in blocks.extents for block in part[: max(0, limit - part.start)]]
    return [block for block in blocks if block < limit]
