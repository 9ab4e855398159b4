"""The run of the fast engine. It keeps only tables, and works out single steps when asked."""

import weakref
from array import array
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import attrgetter

from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.clock import Clock
from batchlab.core.simulator.fast.block_history import BlockHistory
from batchlab.core.simulator.fast.caching import CachingEngine
from batchlab.core.simulator.fast.engine import FastEngine
from batchlab.core.simulator.fast.handover import engine_before
from batchlab.core.simulator.fast.recorder import Course, Recorder
from batchlab.core.simulator.fast.replay import Replay
from batchlab.core.simulator.fast.request import Request
from batchlab.core.simulator.fast.sglang import Estimates, SGLangEngine
from batchlab.core.simulator.fast.usage import usage_of
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.memory import MemoryRule, rejections
from batchlab.core.simulator.pool import BlockTable
from batchlab.core.simulator.prefix_cache import PrefixCache
from batchlab.core.simulator.records import Explanation, Phase, Stay, StepRecord, Usage
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.schedulers import scheduler_for
from batchlab.core.simulator.table import Table


@dataclass(frozen=True, eq=False, repr=False)
class FastRun(Run):
    courses: Table[Course]
    estimates: Estimates | None  # Only under SGLang's rule.
    shared: Sequence[int]  # `StepRecord.shared` for each stretch, only with a prefix cache.

    @cached_property
    def ends_ns(self) -> Sequence[int]:
        ends_ns, clock = array("q"), self.gaps.clock
        for stretch in self.stretches:
            start_ns, end_ns, slowest_ns = stretch.start_ns, stretch.end_ns, stretch.slowest_ns
            if stretch.steps * slowest_ns == end_ns - start_ns:
                ends_ns.extend(range(start_ns + slowest_ns, end_ns + 1, slowest_ns))
            else:
                times = clock.decode_steps_ns(stretch.decodes, stretch.cached, stretch.steps)
                times[0] += start_ns
                ends_ns.extend(accumulate(times))
        return ends_ns

    def replay(self, indices: Sequence[int]) -> Iterator[StepRecord]:
        return Replay(self, self.courses, self.shared).steps(indices)

    def usage(self, indices: Sequence[int]) -> Iterator[Usage]:
        return usage_of(self, self.courses, self.shared, indices)

    def phases(self, stay: Stay) -> list[Phase]:
        return Replay(self, self.courses, self.shared).phases(stay)

    def explain(self, index: int) -> Explanation:
        """The plain engine takes over for this one step, so the real scheduler is seen at work."""
        cache = self._cache_before(index) if self.caches else None
        engine = engine_before(self, self.courses, index, cache)
        if self.estimates:
            engine.server.headroom = self.estimates.before(self, index)
        return engine.step().explanation

    def _unshared_tables(self, step: StepRecord) -> Mapping[int, BlockTable] | None:
        return self._history.tables(step)

    def _cache_before(self, index: int) -> PrefixCache:
        """The run is made again up to there, going on from the last such question if it can."""
        if not self._rerun or self._rerun[0].record.steps > index:
            scenario, traffic = self.scenario, self.traffic
            arriving = _in_arrival_order(traffic, self.rejected, MemoryRule(scenario, "continuous"))
            record = Recorder(
                len(traffic), Gaps(self.gaps.clock), COMMAND_LIMITS, lambda done: None
            )
            cache = PrefixCache(scenario, traffic)
            self._rerun[:] = [CachingEngine(scenario, arriving, record, cache)]
        self._rerun[0].run(until_step=index)
        return self._rerun[0].cache.copy()

    @cached_property
    def _rerun(self) -> list[CachingEngine]:
        return []

    @cached_property
    def _history(self) -> BlockHistory:
        # A history that held the run itself would make a cycle, and delay freeing a large run.
        return BlockHistory(weakref.proxy(self), self.courses)


def run_fast(
    scenario: Scenario,
    batching: str,
    traffic: Traffic,
    limits: Limits,
    progress: Callable[[int, int], None],
) -> FastRun:
    rejected, memory = rejections(scenario, batching, traffic), MemoryRule(scenario, batching)
    arriving = _in_arrival_order(traffic, rejected, memory)
    accepted, gaps = len(arriving), Gaps(Clock.of(scenario))
    record = Recorder(len(traffic), gaps, limits, lambda done: progress(done, accepted))
    estimates = Estimates() if memory.keeps_headroom else None
    if estimates:
        engine: FastEngine = SGLangEngine(scenario, arriving, record, estimates)
    elif memory.caches:
        engine = CachingEngine(scenario, arriving, record, PrefixCache(scenario, traffic))
    else:
        engine = FastEngine(scenario, batching, arriving, record)
    engine.run()
    record.flush()
    return FastRun(
        scenario=scenario,
        batching=batching,
        scheduler=scheduler_for(batching, engine.prefill_first),
        is_oracle=False,
        traffic=traffic,
        rejected=rejected,
        steps=record.steps,
        duration_ns=engine.gpu.now_ns,
        stretches=record.stretches,
        pieces=record.pieces,
        stays=record.stays,
        evictions=record.evictions,
        start_ns=record.start_ns,
        first_token_ns=record.first_token_ns,
        finish_ns=record.finish_ns,
        gaps=gaps,
        courses=record.courses,
        estimates=estimates,
        shared=engine.shared if isinstance(engine, CachingEngine) else (),
    )


def _in_arrival_order(
    traffic: Traffic, rejected: Mapping[int, str], memory: MemoryRule
) -> deque[Request]:
    arrivals, prompts, outputs = traffic.arrival_ns, traffic.prompt_tokens, traffic.output_tokens
    reserved = map(memory.reservation, prompts, outputs)
    requests = map(Request, range(len(traffic)), arrivals, prompts, outputs, prompts, reserved)
    accepted = [request for request in requests if request.id not in rejected]
    return deque(sorted(accepted, key=attrgetter("arrival_ns")))
