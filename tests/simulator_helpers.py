"""Shorthand for the simulator's tests and its benchmark."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from batchlab.core import Scenario, compare
from batchlab.core.inputs.traffic import Trace
from batchlab.core.results.comparison import Comparison
from batchlab.core.simulator import loading
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.replica import Replica
from batchlab.core.simulator.schedulers import sglang
from tests import naive

BASE_STEP_MS = 8.030261  # One read of Llama 3 8B's weights on the A100.


def listed(
    rows: Sequence[tuple[float, int, int]], prefixes: Sequence[str] = (), **options: Any
) -> Scenario:
    """A scenario whose requests are rows of (arrival in base steps, prompt, output)."""
    arrivals, prompts, outputs = zip(*rows, strict=True)
    trace = Trace("listed", prompts, outputs, arrival_step=arrivals, prefixes=tuple(prefixes))
    return Scenario(trace=trace, **options)


def recorded(path: Path) -> tuple[Scenario, list[dict[str, Any]]]:
    """A recording of a real scheduler: its scenario, and the steps that it took."""
    recording = json.loads(path.read_text("utf-8"))
    rows = [
        (request["arrival_step"], request["prompt_tokens"], request["output_tokens"])
        for request in recording["requests"]
    ]
    prefixes = [
        " ".join(f"{segment}:{tokens}" for segment, tokens in request.get("prefix", ()))
        for request in recording["requests"]
    ]
    return listed(rows, prefixes, **recording["options"]), recording["schedule"]


def asking_every_step(scenario: Scenario) -> Comparison:
    """With no short cut, and each built-in but SGLang's held to all that a user's scheduler is."""
    with (
        mock.patch.object(loading, "STEADY", (sglang.schedule,)),
        mock.patch.object(Replica, "_decode_on", return_value=False),
    ):
        return compare(scenario)


def detail(scenario: Scenario, policy: str = "continuous") -> Any:
    return compare(scenario).to_dict(detail=True)[policy]


def batches(scenario: Scenario, policy: str = "continuous") -> list[dict[int, int]]:
    """For each step, the tokens of each request."""
    return [dict(step["scheduled"]) for step in detail(scenario, policy)["schedule"]]


def tables_at(run: Any, step: int) -> Any:
    record = run.step(step)
    return record, run.block_tables(record)


def all_tables(run: Any) -> Any:
    return [(step, run.block_tables(step)) for step in run.replay(range(run.steps))]


def differences(actual: Any, expected: Any, path: str = "") -> Iterator[str]:
    """Where two reports differ. Only figures that sum floats may differ, in their last digits."""
    if isinstance(expected, dict) and actual.keys() == expected.keys():
        for key in expected:
            yield from differences(actual[key], expected[key], f"{path}/{key}")
    elif isinstance(expected, list) and len(actual) == len(expected):
        unequal = (index for index, row in enumerate(expected) if actual[index] != row)
        yield from (f"{path}/{index}: {actual[index]} != {expected[index]}" for index in unequal)
    elif isinstance(expected, float) and isinstance(actual, float):
        if not math.isclose(actual, expected, rel_tol=1e-12):
            yield f"{path}: {actual} != {expected}"
    elif actual != expected:
        yield f"{path}: {actual} != {expected}"


def assert_all_three_give(scenario: Scenario, expected: list[dict[str, Any]]) -> None:
    """The engine with and without its short cut, and the naive twin, make these steps."""
    reports = [run(scenario).to_dict(detail=True) for run in (compare, asking_every_step)]
    for report in (*reports, naive.compare(scenario, detail=True)):
        steps = report["continuous"]["schedule"]
        assert [{key: step[key] for key in expected[0]} for step in steps] == expected


def gap_counts(gaps: Gaps) -> Counter[int]:
    counts = Counter[int]()
    for lengths, times in gaps.groups(lambda shortest, longest: True):
        for length in lengths:
            counts[length] += times
    return counts
