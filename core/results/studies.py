"""The sweeps behind Explore. Each is a coroutine, so that a server can run its tasks elsewhere,
show results as they come and drop it half way."""

from collections.abc import Coroutine, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol, TypeVar

from batchlab.core.errors import InputError, SchedulerError
from batchlab.core.inputs.limits import PAGE_LIMITS, Limits
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.results.saturation import affordable_requests
from batchlab.core.results.spare_slots import over_slots
from batchlab.core.results.sweeps import SweepRow, Task, seeds_in_a_task
from batchlab.core.scenarios.scenario import Scenario, effort, unused_options

T = TypeVar("T")
Outcome = TypeVar("Outcome", covariant=True)
Results = dict[float, list[SweepRow]]  # By the swept value; a row a seed.

MOST_SEEDS = 50
EFFORT_PER_STUDY = 40_000  # Larger scenarios get fewer seeds.
EFFORT_PER_RANK = 100_000
LEAST_CLIENTS_TRIED = 256
REQUESTS_PER_CLIENT = 8  # With fewer, the start and the end would be much of a run.

_SLOT_LADDER = (1, 2, 4, 8, 16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)


class Experiment(Hashable, Protocol[Outcome]):
    """Some runs of a scenario, which can be made in another process."""

    @property
    def scenario(self) -> Scenario: ...
    def __call__(self, limits: Limits) -> Outcome: ...


class Runner(Protocol):
    async def __call__(self, experiment: Experiment[T]) -> T: ...


def at_value(scenario: Scenario, option: str, value: float) -> dict[str, float]:
    """The options that make a point of a study. More clients need more slots and more requests."""
    if option != "concurrency":
        return {option: value}
    requests = min(REQUESTS_PER_CLIENT * max(value, 4), affordable_requests(scenario, PAGE_LIMITS))
    slots = max(scenario.slots, -(-value // decoding_replicas(scenario)))
    point = {option: value, "slots": slots, "requests": requests}
    if trace := scenario.trace:
        point |= {"requests": min(requests, trace.rows), "repeat": max(1, requests // trace.rows)}
    return point


def closed_loop(scenario: Scenario) -> Scenario:
    """With every request ready from the start, so that only clients hold them back."""
    has_times = scenario.trace and scenario.trace.has_times
    return scenario.replace(**{"load": OPTIONS["load"].high} if has_times else {"rate": 0})


def decoding_replicas(scenario: Scenario) -> int:
    """On the side that has fewer."""
    return min(side.scenario.replicas - side.prefill_replicas for side in scenario.sides)


@dataclass(frozen=True)
class _OneSeed:
    """A scenario's own traffic at several values of an option."""

    scenario: Scenario
    option: str
    values: tuple[float, ...]

    def __call__(self, limits: Limits) -> list[SweepRow]:
        if self.option == "slots":
            return list(over_slots(self.scenario, map(int, self.values), limits))
        variants = (
            self.scenario.replace(**at_value(self.scenario, self.option, value))
            for value in self.values
        )
        return [row for variant in variants for row in Task(variant, self.option, 1)(limits)]


@dataclass(frozen=True)
class _SharedSeeds:
    """Some seeds at one value. A class asks for thousands of these, and nearly all are made
    already, so the value goes into the scenario only when one is run."""

    scenario: Scenario
    option: str
    value: float
    seeds: range

    def __call__(self, limits: Limits) -> list[SweepRow]:
        variant = self.scenario.replace(**{self.option: self.value, "seed": self.seeds.start})
        return Task(variant, self.option, len(self.seeds))(limits)


@dataclass
class Study:
    """One option swept, and what has come in so far.

    Its seeds count up from 0, and the scenario's own takes the last one's place if it is not among
    them. So students who each have a seed of their own share all the other runs.
    """

    scenario: Scenario
    option: str
    run: Runner
    seeds: int = 1
    rows: Results = field(default_factory=dict)
    refused: list[float] = field(default_factory=list)  # At odds with an option, or too large.
    mistake: SchedulerError | None = None  # The first that a user's scheduler made.
    saturation: tuple[float | None, ...] = ()  # Each side's, in the study of rates.
    planned: int = 1
    tried: int = 0
    done: bool = False

    def __post_init__(self) -> None:
        """A side that overrode the swept option would not follow it, so both share the lower's."""
        own = {self.option: getattr(self.scenario.sides[1].scenario, self.option)}
        for key in ("a", "b"):
            if self.option in (overrides := self.scenario.overrides(key)):
                del overrides[self.option]
                self.scenario = self.scenario.replace(**own, **{key: overrides})

    async def over(self, values: Iterable[float]) -> None:
        values = [value for value in values if value not in self.rows]
        self.planned = self.tried + len(values)
        # Half of a class starts from the far end, so that two workers make the runs that all share.
        from_the_far_end = self.seeds > 1 and self.scenario.seed % 2
        for value in reversed(values) if from_the_far_end else values:
            self._keep(value, await self._rows_at(value))
            self.tried += 1
        if values and 1 < self.seeds <= self.scenario.seed:
            ran = tuple(value for value in values if value in self.rows)
            # All at once, so that a picture drawn meanwhile has the same seeds at every value.
            for value, own in zip(ran, await self._own_rows(ran), strict=True):
                self._keep(value, [*self.rows[value][:-1], own] if own else [])

    async def _rows_at(self, value: float) -> list[SweepRow]:
        rows: list[SweepRow] = []
        try:
            if self.seeds == 1:
                return await self.run(_OneSeed(self.scenario, self.option, (value,)))
            common, batches = self._in_common
            for seeds in batches:
                rows += await self.run(_SharedSeeds(common, self.option, value, seeds))
        except InputError as error:
            self.note(error)
            return []
        return rows

    @cached_property
    def _in_common(self) -> tuple[Scenario, list[range]]:
        """The scenario without its own seed and value, and the seeds of each experiment."""
        common = self.scenario.replace(**{self.option: OPTIONS[self.option].low, "seed": 0})
        seeds, size = range(self.seeds), seeds_in_a_task(common)
        return common, [seeds[first : first + size] for first in seeds[::size]]

    async def _own_rows(self, values: tuple[float, ...]) -> Sequence[SweepRow | None]:
        """In one experiment, unless that is refused: then one for each value finds out which."""
        try:
            return await self.run(_OneSeed(self.scenario, self.option, values))
        except InputError as error:
            self.note(error)
            if len(values) == 1:
                return [None]
            return [row for value in values for row in await self._own_rows((value,))]

    def note(self, error: InputError) -> None:
        if isinstance(error, SchedulerError):
            self.mistake = self.mistake or error

    def _keep(self, value: float, rows: list[SweepRow]) -> None:
        """No rows means that the value was refused."""
        if not rows:
            self.refused.append(value)
        self.rows = _filled(dict(sorted({**self.rows, value: rows}.items())))
        for outdated in ("results", "comparable", "rejecting"):
            vars(self).pop(outdated, None)

    @cached_property
    def results(self) -> Results:
        """The rows whose lower side ran."""
        return _filled({at: [r for r in rows if r.b.completed] for at, rows in self.rows.items()})

    @cached_property
    def comparable(self) -> Results:
        """The rows in which both sides served the same requests, and so have a speed-up."""
        return _filled({at: [r for r in rows if r.speedup] for at, rows in self.rows.items()})

    @cached_property
    def rejecting(self) -> dict[float, int]:
        """The values at which requests are rejected, each with the most in any seed's run."""
        most = {at: max([row.rejected for row in rows]) for at, rows in self.rows.items()}
        return {at: count for at, count in most.items() if count}

    def own_row(self, value: float) -> SweepRow | None:
        """The row of the scenario's own seed."""
        rows, seed = self.rows.get(value, []), self.scenario.seed
        return next((row for row in rows if row.seed == seed and row.b.completed), None)


def _filled(results: Results) -> Results:
    return {value: rows for value, rows in results.items() if rows}


def slot_counts(scenario: Scenario) -> list[int]:
    """More slots than requests change nothing, so the range ends soon after that."""
    own = scenario.sides[1].scenario.slots
    if scenario.requests_in_all <= 16:
        return sorted({*range(1, 17), own})
    ladder = [slots for slots in _SLOT_LADDER if slots < 2 * scenario.requests_in_all]
    return sorted({*ladder, own})


def client_counts(scenario: Scenario, least: int = LEAST_CLIENTS_TRIED) -> list[int]:
    """`least` is for each replica. The page must be able to run a few requests for each client."""
    most = max(scenario.sides[1].scenario.slots, least) * decoding_replicas(scenario)
    most = min(most, max(1, affordable_requests(scenario, PAGE_LIMITS) // 4))
    return [2**power for power in range(most.bit_length())]


def seeds_for(scenario: Scenario, values: int, budget: int = EFFORT_PER_STUDY) -> int:
    if "seed" in unused_options(scenario):
        return 1
    return max(1, min(MOST_SEEDS, budget // (effort(scenario) * values)))


async def seed_study(scenario: Scenario, run: Runner) -> Study:
    """The scenario under fifty seeds, or fewer if it is large."""
    study = Study(scenario, "slots", run, seeds_for(scenario, 1, EFFORT_PER_RANK))
    if study.seeds >= 10:
        await study.over([scenario.slots])
    return study


async def run_here(experiment: Experiment[T]) -> T:
    outcome: T = _remembered(experiment)
    return outcome


@lru_cache(maxsize=128)
def _remembered(experiment: Experiment[Any]) -> Any:
    return experiment(PAGE_LIMITS)


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never waits. Unlike `asyncio.run`, this works inside a browser."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("The coroutine waited for something.")
