"""What a simulation leaves behind. Figures and pictures read a run only through this class.

The tables follow events, not tokens. Single steps are asked for as needed.
"""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, chain, compress, groupby, islice
from operator import mul, not_

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.call_log import CallLog, Playback
from batchlab.core.simulator.event_loop import EventLoop, arrival_order
from batchlab.core.simulator.fleet.script import Cue, ScriptLoop
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.kinds import kind_of
from batchlab.core.simulator.loading import Loaded, scheduler_of
from batchlab.core.simulator.memory.pool import BlockTable
from batchlab.core.simulator.memory.rule import MemoryRule
from batchlab.core.simulator.records import (
    Check,
    Eviction,
    Explanation,
    Phase,
    Piece,
    PoolState,
    Routing,
    Skip,
    State,
    Stay,
    StepRecord,
    Stretch,
    Transfer,
    Usage,
)
from batchlab.core.simulator.rerun import Rerun
from batchlab.core.simulator.step import Scheduler
from batchlab.core.simulator.table import Table
from batchlab.core.simulator.timing import Load, Timing
from batchlab.core.simulator.window import Window


@dataclass(frozen=True, eq=False, repr=False)
class Served(ABC):
    """What one side did, be it with one replica or with several."""

    scenario: Scenario
    batching: str  # static or continuous
    is_oracle: bool  # Whether its scheduler or its router was told how long each answer would be.
    traffic: Traffic
    rejected: Mapping[int, str]  # The reason, by request id.
    timing: Timing
    steps: int
    duration_ns: int
    sent_ns: list[int]  # By request id. It is the arrival, unless `concurrency` held it back.
    start_ns: Sequence[int | None]  # These three are by id too; None if it was rejected.
    first_token_ns: Sequence[int | None]
    finish_ns: Sequence[int | None]
    gaps: Gaps

    @property
    @abstractmethod
    def replicas(self) -> tuple["Run", ...]: ...

    @cached_property
    def caches(self) -> bool:
        """Whether prefix caching is on, and has an effect on this side."""
        return Setup(self.batching, self.batching, self.scenario).caches

    @property
    def usual_batch(self) -> float:
        """How many requests decode together on a replica, on average over their steps."""
        columns = [[*map(run.stretches.column, ("steps", "decodes"))] for run in self.replicas]
        seats = sum(sum(map(mul, steps, decodes)) for steps, decodes in columns)
        return sum(sum(map(mul, map(mul, s, d), d)) for s, d in columns) / (seats or 1)


@dataclass(frozen=True, eq=False, repr=False)
class Fleet(Served):
    """Its steps are those of all its replicas."""

    runs: tuple["Run", ...]
    router: Callable[..., object]
    replica_of: Sequence[int | None]  # By request id: the router's choice.
    routings: Table[Routing]  # In order of sending.
    transfers: Table[Transfer]  # In order of their starts.

    @property
    def replicas(self) -> tuple["Run", ...]:
        return self.runs


@dataclass(frozen=True, eq=False, repr=False)
class Run(Served):
    """What one replica did. In a fleet, whatever goes by request id is of the whole fleet."""

    scheduler: Scheduler
    stretches: Table[Stretch]
    pieces: Table[Piece]
    stays: Table[Stay]  # In order of release.
    evictions: Table[Eviction]
    skips: Table[Skip]
    checks: Table[Check]
    call_log: CallLog | None  # A steady scheduler needs none: it is asked again.
    index: int = 0  # These two are for a replica of a fleet.
    script: Table[Cue] | None = None

    @property
    def replicas(self) -> tuple["Run", ...]:
        return (self,)

    @cached_property
    def prefill_replicas(self) -> int:
        """Of its fleet."""
        return Setup(self.batching, self.batching, self.scenario).prefill_replicas

    @property
    def only_prefills(self) -> bool:
        return self.index < self.prefill_replicas

    def goes_on(self, request: int) -> bool:
        """Whether it leaves this replica for another, once it has its first token."""
        return self.only_prefills and self.traffic.output_tokens[request] > 1

    @cached_property
    def window(self) -> Window:
        return Window.of(self.scenario.deployment.model)

    @cached_property
    def _memory(self) -> MemoryRule:
        return MemoryRule(self.scenario, self.batching)

    def tokens_held(self, tokens: int) -> float:
        """The room in its blocks that a request of this length fills. A window saves some."""
        return self._memory.window.kept(tokens) / self._memory.window.parts

    @cached_property
    def step_sizes(self) -> Counter[int]:
        """How many steps hold each number of tokens."""
        sizes, pieces = Counter[int](), iter(self.pieces.column("tokens"))
        columns = map(self.stretches.column, ("steps", "decodes", "prefills"))
        checked = iter(self.checks.column("checked"))
        for steps, decodes, prefills in zip(*columns, strict=True):
            drafts = next(checked, 0) if decodes else 0
            sizes[decodes + drafts + sum(islice(pieces, prefills))] += steps
        return sizes

    @property
    def most_held_possible(self) -> int:
        """KV blocks, if every slot held the largest request."""
        memory, traffic = self._memory, self.traffic
        largest = max(traffic.prompt_tokens, default=1), max(traffic.output_tokens, default=1)
        return self.scenario.slots * memory.need(*largest)

    @cached_property
    def ends_ns(self) -> Sequence[int]:
        """When each step ends."""
        ends_ns = array("q")
        for stretch in self.stretches:
            start_ns, end_ns, slowest_ns = stretch.start_ns, stretch.end_ns, stretch.slowest_ns
            if stretch.steps * slowest_ns == end_ns - start_ns:
                ends_ns.extend(range(start_ns + slowest_ns, end_ns + 1, slowest_ns))
            else:
                load = stretch.decodes, stretch.context, stretch.growth
                times = self.timing.decode_steps_ns(*load, stretch.steps)
                times[0] += start_ns
                ends_ns.extend(accumulate(times))
        return ends_ns

    def begins_ns(self, step: int) -> int:
        """When a step starts: as the one before it ends, unless the server was idle between."""
        return self._after_idling.get(step) or (self.ends_ns[step - 1] if step else 0)

    @cached_property
    def _after_idling(self) -> dict[int, int]:
        column = self.stretches.column
        rows = zip(column("step"), column("start_ns"), chain([0], column("end_ns")), strict=False)
        return {step: start_ns for step, start_ns, last_end_ns in rows if start_ns > last_end_ns}

    def stretch_index(self, step: int) -> int:
        return self.stretches.count_below("step", step + 1) - 1

    def stays_between(self, first: int, end: int) -> list[Stay]:
        """The stays that touch these steps, by the step of admission and then by arrival."""
        stays, gone = self.stays, self.stays.count_below("released", first)
        later = enumerate(islice(stays.column("admitted"), gone, None), gone)
        found = [stays[row] for row, admitted in later if admitted < end]
        arrivals = self.sent_ns
        return sorted(found, key=lambda stay: (stay.admitted, arrivals[stay.request], stay.request))

    def retired_before(self, step: int) -> list[int]:
        """The finished requests that gave up their slots between the last step and this one."""
        stays = [stay for stay in self.stays.where("released", step) if not stay.preempted]
        return [stay.request for stay in sorted(stays, key=lambda stay: (stay.admitted, stay.slot))]

    def phases(self, stay: Stay) -> list[Phase]:
        """The states that a request goes through in one stay."""
        prefill, decoding = (
            range(stay.admitted, stay.decode_from),
            range(stay.decode_from, stay.left),
        )
        lulls = self._steps_without_decodes
        stalls = [*lulls[bisect_left(lulls, decoding.start) : bisect_left(lulls, decoding.stop)]]
        if self.skips:
            stalls = sorted(stalls + _steps_of(self.skips, stay.request, decoding))
        spans = [
            *_broken_up(
                prefill, "stalled", _steps_of(self.pieces, stay.request, prefill), "prefill"
            ),
            *_broken_up(decoding, "generating", stalls, "stalled"),
            ("padding", stay.left, stay.released),
        ]
        phases: list[Phase] = []
        for state, first, end in spans:
            if end > first:
                first = phases.pop().first if phases and phases[-1].state == state else first
                phases.append(Phase(state, first, end))
        return phases

    @cached_property
    def _steps_without_decodes(self) -> Sequence[int]:
        column = self.stretches.column
        return array("q", compress(column("step"), map(not_, column("decodes"))))

    def usage(self, indices: Sequence[int]) -> Iterator[Usage]:
        """Of the steps with these indices, which must ascend. A picture asks for hundreds."""
        if self._memory.window.lost or self.checks or self.only_prefills:
            return map(self._usage_of, self.replay(indices))
        return self._usage_from_the_tables(indices)

    def _usage_of(self, step: StepRecord) -> Usage:
        held = sum(self.tokens_held(seat.cached + seat.new) for seat in step.seats)
        shared = step.shared * self.scenario.block_size
        lent = step.lent * self.scenario.block_size
        return Usage(step.load, step.blocks, round(held) + lent - shared, step.drafts)

    def _usage_from_the_tables(self, indices: Sequence[int]) -> Iterator[Usage]:
        """Several times quicker, but only for requests that open a block each so many steps."""
        memory, firsts = self._memory, self.stretches.column("step")
        size, coming, present = memory.block_size, self._decoding_in(indices, memory), []
        for rows, steps in groupby(indices, partial(bisect_right, firsts)):
            stretch = self.stretches[rows - 1]
            decodes, last = stretch.decodes, stretch.steps - 1
            tokens, context, pairs = decodes, stretch.context, stretch.context
            for piece in self.pieces.where("step", stretch.step) if stretch.prefills else ():
                more_context, more_pairs = self.window.attention(piece.cached, piece.tokens)
                tokens, context = tokens + piece.tokens, context + more_context
                pairs += more_pairs
            while coming and coming[-1][0] <= stretch.step:
                present.append(coming.pop())
            ages = []  # How many steps before the stretch's last each request opened a block.
            if last:
                present = [each for each in present if each[1] > stretch.step]
                ages = sorted([(offset + stretch.tick + last) % size for _, _, offset in present])
            for step in steps:
                added, to_come = (step - stretch.step) * stretch.growth, stretch.step + last - step
                unopened = to_come // size * len(ages) + bisect_left(ages, to_come % size)
                yield Usage(
                    Load(decodes + stretch.prefills, tokens, context + added, pairs + added),
                    self.scenario.kv_blocks - stretch.free_blocks - unopened,
                    stretch.cached_tokens - to_come * decodes,
                )

    def _decoding_in(
        self, indices: Sequence[int], memory: MemoryRule
    ) -> list[tuple[int, int, int]]:
        """The first step, end and offset of the stays that grow in any of them, the last first."""
        if not memory.grows:
            return []
        spans = zip(*map(self.stays.column, ("decode_from", "left", "offset")), strict=True)
        found = (s for s in spans if bisect_left(indices, s[0]) < bisect_left(indices, s[1]))
        return sorted(found, reverse=True)

    def replay(self, indices: Sequence[int]) -> Iterator[StepRecord]:
        """The steps with these indices, which must ascend."""
        rerun = self._new_rerun(numbers_blocks=False)
        for index in indices:
            rerun.go_on_to(index, self.begins_ns(index))
            yield rerun.record()

    def all_steps(self) -> Iterator[StepRecord]:
        return self.replay(range(self.steps))

    def step(self, index: int) -> StepRecord:
        return self._inside(index).record()

    def explain(self, index: int) -> Explanation:
        """What the scheduler did before this step, and who was left waiting."""
        return self._inside(index).explanation(self.begins_ns(index - 1) if index else -1)

    def block_tables(self, step: StepRecord) -> Mapping[int, Sequence[int]] | None:
        """By request, for all that have a slot. None if the step lies too deep in a large run."""
        state = self._inside(step.index).state
        if not (state.pool and state.pool.follows_blocks):
            return None
        seated = {each.id: each for each in (*state.running, *state.padding)}
        return {seat.request: state.pool.table(seated[seat.request]) for seat in step.seats}

    def lent_tables(self, step: StepRecord) -> Mapping[int, Sequence[int]]:
        """By request, the blocks behind the step's `lent`, wherever `block_tables` has any."""
        state = self._inside(step.index).state
        if not (state.pool and state.pool.follows_blocks):
            return {}
        return {request: state.pool.table(each) for request, each in state.lent.items()}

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
        if not (cache := self._inside(step.index).state.cache):
            return PoolState(holders, [], [])
        return PoolState(holders, _below(cache.line, below), _below(cache.evicted or (), below))

    def _inside(self, index: int) -> Rerun:
        self._rerun.go_to(index, self.begins_ns(index))
        return self._rerun

    @cached_property
    def _rerun(self) -> Rerun:
        return self._new_rerun(numbers_blocks=True)

    def _new_rerun(self, numbers_blocks: bool) -> Rerun:
        # It must not hold the run itself: the cycle would delay freeing a large one.
        scenario, batching, traffic = self.scenario, self.batching, self.traffic
        playback = self.call_log and Playback(self.call_log)
        script, sent_ns, kind = self.script, self.sent_ns, kind_of(scenario, batching, self.index)
        order = arrival_order(traffic, self.rejected) if script is None else array("q")

        def begin() -> EventLoop | ScriptLoop:
            scheduler = Loaded(playback, playback) if playback else scheduler_of(scenario, batching)
            replica = kind(scenario, batching, scheduler, numbers_blocks)
            if script is None:
                return EventLoop(traffic, order, replica, sent_ns)
            return ScriptLoop(traffic, script, replica)

        return Rerun(begin, self.ends_ns)


def _steps_of(table: Table[Piece] | Table[Skip], request: int, within: range) -> list[int]:
    rows = slice(table.count_below("step", within.start), table.count_below("step", within.stop))
    is_own = map(request.__eq__, table.column("request")[rows])
    return list(compress(table.column("step")[rows], is_own))


def _broken_up(
    steps: range, usual: State, others: Iterable[int], other: State
) -> Iterator[tuple[State, int, int]]:
    first = steps.start
    for step in others:
        yield usual, first, step
        yield other, step, (first := step + 1)
    yield usual, first, steps.stop


def _below(blocks: Iterable[int], limit: int) -> list[int]:
    if isinstance(blocks, BlockTable):
        return [block for part in blocks.extents for block in part[: max(0, limit - part.start)]]
    return [block for block in blocks if block < limit]
