"""What these studies share: runs of one side, each with some options set anew."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from batchlab.core.errors import InputError, OptionError, SchedulerError
from batchlab.core.inputs.limits import Limits
from batchlab.core.results.metrics import Result, measure
from batchlab.core.results.studies import Experiment, Runner
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Fleet, Run
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.simulator.simulate import simulate

T = TypeVar("T")
Options = Mapping[str, Any]


class Found(NamedTuple):
    result: Result
    batch: float  # How many requests usually decode together on a replica.
    hit_share: float  # Of the prompt tokens that were served.
    imbalance: float


@dataclass(frozen=True)
class _LowerSide:
    scenario: Scenario

    def __call__(self, limits: Limits) -> Found:
        _, batching, server = self.scenario.sides[1]
        run = simulate(server, batching, traffic_within(self.scenario, limits), limits)
        result, prompts = measure(run), run.traffic.prompt_tokens
        served = sum(prompts) - sum(prompts[request] for request in run.rejected)
        return Found(result, run.usual_batch, result.cached_tokens / (served or 1), imbalance(run))


def imbalance(run: Run | Fleet) -> float:
    """The highest load less the lowest, among the replicas that a router may choose. It is the
    mean over the moments at which requests are sent."""
    if isinstance(run, Run):
        return 0
    prefills = sum(each.only_prefills for each in run.replicas)
    loads, gaps = [0] * (prefills or len(run.replicas)), []
    left_ns = run.first_token_ns if prefills else run.finish_ns
    events = []
    for request, replica in enumerate(run.replica_of):
        if replica is not None:
            events += [
                (run.sent_ns[request], 1, request, replica),
                (left_ns[request] or 0, -1, request, replica),
            ]
    for _, change, _, replica in sorted(events):
        loads[replica] += change
        if change > 0:
            gaps.append(max(loads) - min(loads))
    return sum(gaps) / (len(gaps) or 1)


class Survey(ABC):
    """Its `scenario` has the lower side's server on both sides, so that any option reaches it."""

    option: str  # The one that the study is about.
    of_sides: tuple[str, ...]  # Those in which the two runs that a point opens differ.

    def __init__(self, scenario: Scenario, run: Runner) -> None:
        _, self.batching, server = scenario.sides[1]
        sides = {"batching": self.batching}
        self.scenario, self._run = server.replace(a=sides, b=sides), run
        self.runs: list[tuple[Options, Found]] = []
        self.failures: list[InputError] = []
        self.why_not = ""  # Why this scenario has no answer.
        self.progress, self.done = 0.0, False

    async def run(self) -> None:
        try:
            await self._survey()
        except OptionError as error:
            self.why_not = error.on_screen.removeprefix("Upper side: ")
        self.progress, self.done = 1, True

    @abstractmethod
    async def _survey(self) -> None:
        """Raises an `OptionError` if the scenario lacks what the study needs."""

    async def _found(self, options: Options) -> Found | None:
        try:
            variant = self.scenario.replace(**options)
        except OptionError as error:
            self.failures.append(error)
            return None
        if found := await self._outcome(_LowerSide(variant)):
            self.runs.append((options, found))
        return found

    async def _outcome(self, experiment: Experiment[T]) -> T | None:
        try:
            return await self._run(experiment)
        except InputError as error:
            self.failures.append(error)
            return None

    @property
    def mistake(self) -> SchedulerError | None:
        """The first that a user's scheduler or router made."""
        return next((each for each in self.failures if isinstance(each, SchedulerError)), None)
