"""The run of the plain engine. It keeps every step, and sums them up in a run's tables."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.archive import Archive
from batchlab.core.simulator.clock import Clock
from batchlab.core.simulator.engine import Engine, Outcome
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.memory import MemoryRule, rejections
from batchlab.core.simulator.pool import BlockTable, Extents
from batchlab.core.simulator.prefix_cache import PrefixCache
from batchlab.core.simulator.records import (
    Eviction,
    Explanation,
    Phase,
    Piece,
    State,
    Stay,
    StepRecord,
    Stretch,
)
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.server import Job
from batchlab.core.simulator.table import Table

WAITING_PER_SLOT_STEP = 25  # A scheduler may look through the queue, so a long one is work too.


@dataclass(frozen=True, eq=False, repr=False)
class PlainRun(Run):
    log: "_Log"

    @property
    def ends_ns(self) -> Sequence[int]:
        return self.log.ends_ns

    def replay(self, indices: Sequence[int]) -> Iterator[StepRecord]:
        return (self.log.records[index] for index in indices)

    def explain(self, index: int) -> Explanation:
        return self.log.explanations[index]

    def _unshared_tables(self, step: StepRecord) -> Mapping[int, BlockTable]:
        stays = self.stays_between(step.index, step.index + 1)
        held = {s.request: self.log.extents[s.number] for s in stays if s.released > step.index}
        return {seat.request: BlockTable.of(held[seat.request], seat.blocks) for seat in step.seats}

    def phases(self, stay: Stay) -> list[Phase]:
        states, firsts = self.log.phases[stay.number]
        return list(map(Phase, states, firsts, [*firsts[1:], stay.released]))

    def _cache_before(self, index: int) -> PrefixCache:
        """The scheduler's calls are made again, going on from the last such question if it can."""
        reached, traffic = self._followed, self.traffic
        first = max((step for step in reached if step <= index), default=0)
        cache = reached.get(first) or PrefixCache(self.scenario, traffic)
        reached.clear()
        for explanation in map(self.explain, range(first, index)):
            cache.follow(explanation.calls)
            for done in explanation.retired:
                cache.release(done, traffic.prompt_tokens[done] + traffic.output_tokens[done] - 1)
        reached[index] = cache
        return cache.copy()

    @cached_property
    def _followed(self) -> dict[int, PrefixCache]:
        return {}


def run_plainly(
    scenario: Scenario,
    batching: str,
    traffic: Traffic,
    scheduler: Loaded,
    limits: Limits,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> PlainRun:
    rejected = rejections(scenario, batching, traffic)
    jobs = [Job.of(traffic, request) for request in range(len(traffic)) if request not in rejected]
    cache = PrefixCache(scenario, traffic) if MemoryRule(scenario, batching).caches else None
    engine = Engine(scenario, batching, scheduler, jobs, cache)
    log, work = _Log(len(traffic), Gaps(Clock.of(scenario))), 0
    for outcome in engine.run():
        log.add(outcome)
        queue_read = max(len(engine.server.waiting), engine.server.plan.queue_read)
        work += len(outcome.record.seats) + queue_read // WAITING_PER_SLOT_STEP
        limits.check(prefill_pieces=len(log.pieces), plain_slot_steps=work)
        progress(log.finished, len(jobs))
    return PlainRun(
        scenario=scenario,
        batching=batching,
        scheduler=scheduler.schedule,
        is_oracle=scheduler.is_oracle,
        traffic=traffic,
        rejected=rejected,
        steps=len(log.ends_ns),
        duration_ns=log.ends_ns[-1] if log.ends_ns else 0,
        stretches=log.stretches,
        pieces=log.pieces,
        stays=log.stays,
        evictions=log.evictions,
        start_ns=log.start_ns,
        first_token_ns=log.first_token_ns,
        finish_ns=log.last_token_ns,
        gaps=log.gaps,
        log=log,
    )


@dataclass(slots=True)
class _OpenStay:
    stay: Stay
    states: list[State] = field(default_factory=list)  # These two are by phase.
    firsts: "array[int]" = field(default_factory=lambda: array("q"))
    extents: Extents = field(default_factory=Extents)


class _Log:
    """Takes down one step after another."""

    def __init__(self, requests: int, gaps: Gaps) -> None:
        self.records: Archive[StepRecord] = Archive()
        self.explanations: Archive[Explanation] = Archive()
        self.ends_ns = array("q")
        self.stretches, self.pieces = Table(Stretch), Table(Piece)
        self.stays, self.evictions = Table(Stay), Table(Eviction)
        # These two are by the stay's number.
        self.phases: Archive[tuple[list[State], Sequence[int]]] = Archive()
        self.extents: Archive[Extents] = Archive()
        self.start_ns: list[int | None] = [None] * requests
        self.first_token_ns: list[int | None] = [None] * requests
        self.last_token_ns: list[int | None] = [None] * requests
        self.gaps = gaps
        self.finished = self._tick = 0
        self._open: dict[int, _OpenStay] = {}

    def add(self, outcome: Outcome) -> None:
        step, explanation, _ = outcome
        self.records.append(step)
        self.explanations.append(explanation)
        self._add_stretch(step)
        self.ends_ns.append(step.end_ns)
        self._add_stays(outcome)
        for seat in step.seats:
            if self.start_ns[seat.request] is None:
                self.start_ns[seat.request] = step.start_ns
            if seat.state == "prefill":
                self.pieces.extend([step.index, seat.request, seat.cached, seat.new, seat.emits])
            if seat.emits:
                self._add_token(seat.request, step.end_ns)

    def _add_token(self, request: int, time_ns: int) -> None:
        if (last_ns := self.last_token_ns[request]) is None:
            self.first_token_ns[request] = time_ns
        else:
            self.gaps.add(time_ns - last_ns)
        self.last_token_ns[request] = time_ns

    def _add_stretch(self, step: StepRecord) -> None:
        states = [seat.state for seat in step.seats]
        stretch = Stretch(
            step=step.index,
            steps=1,
            start_ns=step.start_ns,
            end_ns=step.end_ns,
            slowest_ns=step.end_ns - step.start_ns,
            tick=self._tick,
            decodes=states.count("generating"),
            cached=sum(seat.cached for seat in step.seats if seat.state == "generating"),
            prefills=states.count("prefill"),
            stalled=states.count("stalled"),
            padding=states.count("padding"),
        )
        self.stretches.extend(stretch)
        self._tick += stretch.decodes > 0

    def _add_stays(self, outcome: Outcome) -> None:
        step, explanation, extents = outcome
        for call in explanation.calls:
            if call.action == "admit":
                stay = Stay(
                    request=call.request,
                    slot=call.amount,
                    admitted=step.index,
                    recomputes=call.recomputes,
                    cached=call.computed,
                    number=0,  # The rest is not known until it ends.
                    left=0,
                    released=0,
                    preempted=0,
                )
                self._open[call.request] = _OpenStay(stay)
            elif call.action == "preempt":
                self.evictions.extend([step.index, call.request])
                self._close(call.request, step.index, left=step.index, preempted=1)
        for seat in step.seats:
            begun = self._open[seat.request]
            begun.extents = extents[seat.request]
            if not begun.states or begun.states[-1] != seat.state:
                begun.states.append(seat.state)
                begun.firsts.append(step.index)
            if seat.finishes:
                begun.stay = begun.stay._replace(left=step.index + 1)
                self.finished += 1
        for request in explanation.retired:
            self._close(request, step.index + 1)

    def _close(self, request: int, released: int, **ending: int) -> None:
        begun = self._open.pop(request)
        stay = begun.stay._replace(number=len(self.stays), released=released, **ending)
        self.stays.extend(stay)
        self.extents.append(begun.extents)
        self.phases.append((begun.states, begun.firsts))
