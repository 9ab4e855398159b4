"""Capacity: the highest arrival rate at which goodput holds and the queue does not grow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from batchlab.core import words
from batchlab.core.errors import OptionError, TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS, PAGE_LIMITS, Limits
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.traffic import NS_PER_S
from batchlab.core.results.comparison import JSON_FORMAT
from batchlab.core.results.metrics import targets_met
from batchlab.core.results.saturation import (
    Saturation,
    affordable_requests,
    requests_to_settle,
)
from batchlab.core.results.studies import Experiment, Runner, T, finish
from batchlab.core.scenarios.names import Name, names_of
from batchlab.core.scenarios.scenario import Scenario, unused_options
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.simulator.simulate import simulate

LEAST_GOODPUT = 0.9
LEAST_REQUESTS = 4000  # With fewer, a few long answers in a row can move the result by a tenth.
BEYOND = 1.1  # Times the largest batch that was measured.
PRECISION = 1.02  # The search ends when a rate that fails is this close above one that holds.

# Shares of the rate at which a side's queue starts to grow.
_LADDER = (1.2, 1, 0.9, 0.8, 0.7, 0.55, 0.4, 0.2)
_IF_NONE_HOLDS = (0.1, 0.03, 0.01, 0.003, 0)  # The last stands for the least that can be set.


class Point(NamedTuple):
    rate_per_s: float
    goodput: float
    value: float  # Of the search's option.
    misses: str = ""  # In words, what keeps its goodput under 1.
    batch: float = 0  # How many requests usually decode together.


@dataclass
class Curve:
    """One side's goodput against load, as far as it has come in."""

    key: str
    name: Name
    gpus: int  # Of all its replicas.
    points: list[Point] = field(default_factory=list)  # By rate.
    saturation_per_s: float = 0  # Above this, the queue grows.
    rate_per_s: float | None = None  # Its capacity; None until it is known, or if it cannot be.
    why_unknown: str = ""

    @property
    def best(self) -> Point | None:
        """The busiest point that the side sustains."""
        steady = (point for point in self.points if point.rate_per_s <= self.saturation_per_s)
        return max((point for point in steady if point.goodput >= LEAST_GOODPUT), default=None)

    @property
    def rate_per_gpu_s(self) -> float | None:
        return self.rate_per_s and self.rate_per_s / self.gpus

    @property
    def verdict(self) -> str:
        """To follow the side's name. It is empty while the search goes on."""
        if self.rate_per_s is None:
            return self.why_unknown and f"has no known capacity: {self.why_unknown}"
        if not self.rate_per_s:
            idlest = self.points[0]
            why = idlest.misses if idlest.goodput < LEAST_GOODPUT else "its queue grows"
            return f"sustains no rate: even at {a_second(idlest.rate_per_s)}, {why}"
        each = f", or {words.rate(self.rate_per_s / self.gpus)} for each of its {self.gpus:,} GPUs"
        return f"sustains {a_second(self.rate_per_s)}{each * (self.gpus > 1)}"


class Outcome(NamedTuple):
    goodput: float
    misses: str
    batch: float


@dataclass(frozen=True)
class Trial:
    """An experiment that runs one side."""

    scenario: Scenario
    side: int

    def __call__(self, limits: Limits) -> Outcome:
        _, batching, server = self.scenario.sides[self.side]
        run = simulate(server, batching, traffic_within(self.scenario, limits), limits)
        met, requests = list(targets_met(run)), len(run.traffic)
        counts = {
            "miss the TTFT target": sum(not ttft for ttft, _ in met),
            "miss the TPOT target": sum(not tpot for _, tpot in met),
            "are rejected": len(run.rejected),
        }
        misses = [
            f"{count:,} of {requests:,} requests {what}" for what, count in counts.items() if count
        ]
        goodput = sum(map(all, met)) / (requests or 1)
        return Outcome(goodput, words.listed(misses), run.usual_batch)


class Capacity:
    """The search for both sides' capacity. Each point is `scenario` with `option` at its value."""

    def __init__(self, scenario: Scenario, run: Runner, limits: Limits = PAGE_LIMITS) -> None:
        """`limits` are those under which `run` runs its experiments."""
        self._run, self.notes = run, list[str]()
        self.option = load_option(scenario)
        if "requests" in unused_options(scenario):
            message = "Capacity needs generated traffic or a trace, and these requests are listed."
            raise OptionError(message, ("listed", "preset"))
        wanted = max(LEAST_REQUESTS, requests_to_settle(scenario))
        self.scenario = long_enough(scenario, wanted, limits)
        if (copies := self.scenario.repeat) > scenario.repeat:
            self.notes.append(
                f"The trace is too short to settle, so it runs {copies:,} times over."
            )
        self._per_s = rate_at_1(self.scenario)
        self.requests = len(self.scenario.traffic()) if scenario.trace else self.scenario.requests
        named = zip(scenario.sides, names_of(scenario), strict=True)
        self.curves = [Curve(side.key, name, gpus_in_all(side.scenario)) for side, name in named]

    @property
    def done(self) -> bool:
        return all(curve.verdict for curve in self.curves)

    @property
    def progress(self) -> float:
        shares = [1 if c.verdict else min(0.95, len(c.points) / 12) for c in self.curves]
        return sum(shares) / len(shares)

    async def run(self) -> None:
        for side in (1, 0):
            try:
                await self._search(side)
            except TooLargeError as error:
                self.curves[side].why_unknown = str(error).replace("This", "a", 1).rstrip(".")

    def to_dict(self) -> dict[str, Any]:
        """What `batchlab capacity --json` prints."""
        report: dict[str, Any] = {"format": JSON_FORMAT}
        for curve in self.curves:
            # Where no rate is sustained, the goodput is the most that any gave.
            point = curve.best or max(curve.points, key=lambda each: each.goodput, default=None)
            report[curve.key] = {
                "rate_per_s": curve.rate_per_s,
                "rate_per_gpu_s": curve.rate_per_gpu_s,
                "goodput": point and point.goodput,
            }
            if self.option == "load":
                report[curve.key]["load"] = curve.best.value if curve.best else curve.rate_per_s
            if self.scenario.has_own_sides:
                report[curve.key]["label"] = curve.name.label
        return report

    async def _search(self, side: int) -> None:
        curve = self.curves[side]
        (saturation,) = await self._run(Saturation(all_at_once(self.scenario), (side,)))
        if saturation is None:
            curve.why_unknown = "it rejects so many requests, or has so few, that it never settles"
            return
        curve.saturation_per_s = saturation
        for share in _LADDER:
            await self._try(side, share * saturation)
        for share in _IF_NONE_HOLDS:
            if not curve.best:
                await self._try(side, share * saturation)
        while best := curve.best:
            failing = min([saturation, *(p.rate_per_s for p in curve.points if p > best)])
            if failing < PRECISION * best.rate_per_s:
                break
            if not await self._try(side, math.sqrt(best.rate_per_s * failing)):
                break
        curve.rate_per_s = best.rate_per_s if best else 0
        if best and 0 < BEYOND * self.scenario.fitted_batch < best.batch:
            self.notes.append(
                f"With {curve.name.phrase}, that capacity lies beyond the loads that were "
                f"measured: about {words.number(best.batch)} requests decode together, and the fit "
                f"saw at most {words.number(self.scenario.fitted_batch)}."
            )

    async def _try(self, side: int, rate_per_s: float) -> bool:
        """Adds a point, unless it is there already."""
        curve, value = self.curves[side], settable(self.option, rate_per_s / self._per_s)
        if any(point.value == value for point in curve.points):
            return False
        outcome = await self._run(Trial(self.scenario.replace(**{self.option: value}), side))
        point = Point(value * self._per_s, outcome.goodput, value, outcome.misses, outcome.batch)
        curve.points = sorted([*curve.points, point])
        return True


def find_capacity(
    scenario: Scenario, progress: Callable[[float], None] = lambda share: None
) -> Capacity:
    """The whole search, here and now."""

    async def run_here(experiment: Experiment[T]) -> T:
        progress(capacity.progress)
        return experiment(COMMAND_LIMITS)

    capacity = Capacity(scenario, run_here, COMMAND_LIMITS)
    finish(capacity.run())
    return capacity


def long_enough(scenario: Scenario, wanted: int, limits: Limits) -> Scenario:
    """With so many requests, so that neither the empty server nor the end sets the result."""
    affordable = affordable_requests(scenario, limits)
    if not scenario.trace:
        return scenario.replace(requests=min(max(scenario.requests, wanted), affordable))
    requests = len(scenario.replace(repeat=1).traffic())
    copies = min(wanted, affordable) // requests if requests else 0
    return scenario.replace(repeat=copies) if copies > scenario.repeat else scenario


def gpus_in_all(server: Scenario) -> int:
    return server.replicas * server.gpus


def load_option(scenario: Scenario) -> str:
    """The option that makes its traffic busier."""
    return "load" if scenario.trace and scenario.trace.has_times else "rate"


def settable(option: str, value: float) -> float:
    return min(max(words.rounded_down(value, 3), OPTIONS[option].low), OPTIONS[option].high)


def rate_at_1(scenario: Scenario) -> float:
    """Arrivals a second, where that option is 1."""
    if load_option(scenario) == "rate":
        return 1
    arrivals = scenario.replace(load=1).traffic().arrival_ns
    if not max(arrivals, default=0):
        problem = "The trace's requests all arrive at once, so no load makes it busier"
        raise OptionError(
            f"{problem}; --columns arrival=none generates arrivals.",
            ("trace",),
            f"{problem}. Press Columns, and choose to generate arrivals.",
        )
    return len(arrivals) / max(arrivals) * NS_PER_S


def all_at_once(scenario: Scenario) -> Scenario:
    trace = scenario.trace and replace(scenario.trace, arrival_ns=None, arrival_step=None)
    return scenario.replace(trace=trace, rate=0)


def a_second(per_s: float) -> str:
    rate = words.rate(per_s)
    return f"{rate} request{'' if rate == '1' else 's'} a second"
