"""Both sides on the same traffic."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from heapq import merge
from itertools import repeat
from typing import Any

from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.overrides import Overrides
from batchlab.core.inputs.traffic import NS_PER_MS, Traffic
from batchlab.core.results.json_text import json_pieces
from batchlab.core.results.metrics import Result, measure
from batchlab.core.results.report import markdown, request_rows
from batchlab.core.results.sides import Side, Sides, TwoResults, serve_alike
from batchlab.core.scenarios.names import names_of
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Fleet, Run, Served
from batchlab.core.simulator.run_size import check_side, traffic_within
from batchlab.core.simulator.simulate import simulate

JSON_FORMAT = 1

Progress = Callable[[str, int, int], None]  # The side, its requests done, and all its requests.


@dataclass(frozen=True, eq=False)
class Comparison(TwoResults):
    scenario: Scenario
    a: Result
    b: Result
    is_comparable: bool
    sides: Sides = field(repr=False)  # Internal: its shape may change.

    @property
    def traffic(self) -> Traffic:
        return self.sides[0].run.traffic

    @property
    def runs(self) -> dict[str, Run | Fleet]:
        """By the sides' names in the JSON."""
        return {side.key: side.run for side in self.sides}

    def _repr_markdown_(self) -> str:
        """A notebook shows a comparison as a table."""
        return markdown(self.sides)

    def to_dict(self, detail: bool = False) -> dict[str, Any]:
        """What `batchlab compare --json` prints."""
        return self._report(list if detail else None)

    def detailed_json(self) -> Iterator[str]:
        """The text of `to_dict(detail=True)` in pieces, since it can run to gigabytes."""
        return json_pieces(self._report(iter))

    def _report(self, gather: Callable[[Iterator[Any]], object] | None) -> dict[str, Any]:
        traffic, served = self.traffic, self.scenario.deployment
        report: dict[str, Any] = {
            "format": JSON_FORMAT,
            "scenario": self.scenario.to_dict(),
            "deployment": {
                "parameters": served.model.parameters,
                "active_parameters": served.model.active_parameters,
                "weight_bytes": served.weight_bytes,
                "kv_bytes_per_token": served.kv_bytes_per_token,
            },
            "traffic": {
                "requests": len(traffic),
                "skipped": traffic.skipped,
                "prompt_tokens": sum(traffic.prompt_tokens),
                "output_tokens": sum(traffic.output_tokens),
                "span_ms": max(traffic.arrival_ns, default=0) / NS_PER_MS,
            },
        }
        for side in self.sides:
            report[side.key] = side.result.to_dict()
            if gather:
                report[side.key]["requests"] = gather(request_rows(side.run))
                report[side.key]["schedule"] = gather(_schedule_rows(side.run))
        return report


def compare(
    scenario: Scenario, *, limits: Limits = COMMAND_LIMITS, progress: Progress | None = None
) -> Comparison:
    """Runs both sides on the scenario's traffic: by default, static and continuous batching."""
    if not isinstance(scenario, Scenario):
        raise TypeError('compare takes a Scenario, as in compare(Scenario(preset="backlog")).')
    return compare_on(traffic_within(scenario, limits), scenario, limits, progress)


def compare_on(
    traffic: Traffic, scenario: Scenario, limits: Limits, progress: Progress | None = None
) -> Comparison:
    """For a caller that has the scenario's traffic already."""
    check_side(scenario.sides[1], traffic, limits)  # Or the upper side would run in vain.
    upper, lower = (run_side(index, traffic, scenario, limits, progress) for index in (0, 1))
    both = (upper, lower)
    return Comparison(scenario, upper.result, lower.result, serve_alike(both), both)


def run_side(
    index: int,
    traffic: Traffic,
    scenario: Scenario,
    limits: Limits,
    progress: Progress | None = None,
) -> Side:
    """0 is the upper side, and 1 the lower."""
    (key, batching, own), name = scenario.sides[index], names_of(scenario)[index]
    run = simulate(own, batching, traffic, limits, partial(progress or _unheard, key))
    name = name.of_an_oracle() if run.is_oracle else name
    options = _as_json(scenario.overrides(key)) if scenario.has_own_sides else None
    return Side(key, name.phrase, run, measure(run, name.label, options))


def _as_json(overrides: Overrides) -> Overrides:
    return {name: v if isinstance(v, int | float) else str(v) for name, v in overrides.items()}


def _unheard(side: str, done: int, total: int) -> None:
    """Progress that no one asked for."""


def _schedule_rows(run: Served) -> Iterator[dict[str, Any]]:
    """In order of start, and then of replica."""
    steps = (zip(each.all_steps(), repeat(each.index)) for each in run.replicas)
    return (
        {
            "start_ms": step.start_ns / NS_PER_MS,
            "duration_ms": (step.end_ns - step.start_ns) / NS_PER_MS,
            "scheduled": [[seat.request, seat.new] for seat in step.scheduled],
            "preempted": step.preempted,
            "finished": [seat.request for seat in step.finished],
            "free_blocks": run.scenario.kv_blocks - step.blocks,
            "cached": [list(hit) for hit in step.admitted],
            "replica": replica,
            "emitted": [[seat.request, seat.emitted] for seat in step.seats if seat.emitted],
        }
        for step, replica in merge(*steps, key=lambda each: each[0].start_ns)
    )
