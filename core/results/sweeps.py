"""Many runs: one option over several values, for several seeds."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from batchlab.core.errors import OptionError, TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.option import Option, Value
from batchlab.core.inputs.options import option_named
from batchlab.core.inputs.overrides import overrides_text
from batchlab.core.results.comparison import compare
from batchlab.core.results.metrics import Result
from batchlab.core.results.sides import TwoResults
from batchlab.core.scenarios.scenario import Scenario, effort

MOST_RUNS = 100_000
MOST_EFFORT = 20_000_000
EFFORT_PER_TASK = 1000  # Enough that handing a task to another process costs little beside it.

SEEDS = Option("seeds", "Seeds", "whole", 1, "How many seeds to try.", low=1, high=10**12)


@dataclass(frozen=True)
class SweepRow(TwoResults):
    option: str
    value: Value
    seed: int
    a: Result
    b: Result
    is_comparable: bool

    @cached_property
    def rejected(self) -> int:
        """On the side that rejects more."""
        return max(self.a.rejected, self.b.rejected)

    @property
    def requests(self) -> int:
        return self.b.rejected + self.b.completed

    def to_dict(self) -> dict[str, Any]:
        """One of the rows that `batchlab sweep --json` prints."""
        results = {key: result.to_dict() for key, result in self.results.items()}
        return {self.option: self.value, "seed": self.seed, **results}


@dataclass(frozen=True)
class Task:
    """One value of one option, for some seeds in a row."""

    scenario: Scenario  # With the value and the first seed already in it.
    option: str
    seeds: int

    def __call__(self, limits: Limits = COMMAND_LIMITS) -> list[SweepRow]:
        value, rows = getattr(self.scenario, self.option), []
        value = str(value) if self.option in ("scheduler", "router", "model") else value
        for seed in range(self.scenario.seed, self.scenario.seed + self.seeds):
            is_first = seed == self.scenario.seed
            scenario = self.scenario if is_first else self.scenario.replace(seed=seed)
            result = compare(scenario, limits=limits)
            rows.append(
                SweepRow(self.option, value, seed, result.a, result.b, result.is_comparable)
            )
        return rows


def sweep(
    scenario: Scenario,
    over: str,
    values: Iterable[object],
    *,
    seeds: int = 1,
    executor: Executor | None = None,
) -> list[SweepRow]:
    """Compare the sides at each value of the option `over`, for `seeds` seeds counting up from
    the scenario's. Values are outermost, whichever executor does the work."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"values must be a list, such as [{values!r}].")
    return list(run_tasks(plan(scenario, over, list(values), seeds), executor))


def sweepable(name: str) -> Option:
    if option_named(name).kind in ("file", "text"):
        raise OptionError(f"{name} cannot be swept; give it once and sweep another option.")
    return option_named(name)


def plan(scenario: Scenario, over: str, values: Sequence[object], seeds: int) -> list[Task]:
    """Checks the whole sweep before any of it runs."""
    sweepable(over)
    seeds = int(SEEDS.parse(seeds))
    runs = len(values) * seeds
    if runs > MOST_RUNS:
        raise TooLargeError(f"This sweep has {runs:,} runs; the limit is {MOST_RUNS:,}.")
    variants = [scenario.replace(**{over: value}) for value in values]
    total = seeds * sum(map(effort, variants))
    if total > MOST_EFFORT:
        raise TooLargeError(
            f"This sweep has {runs:,} runs, together as much work as {total:,} short requests; "
            f"the limit is {MOST_EFFORT:,}."
        )
    for variant in variants:
        variant.replace(seed=variant.seed + seeds - 1)
    return [task for variant in variants for task in _tasks_for(variant, over, seeds)]


def seeds_in_a_task(scenario: Scenario) -> int:
    return max(1, EFFORT_PER_TASK // effort(scenario))


def _tasks_for(variant: Scenario, over: str, seeds: int) -> list[Task]:
    size = seeds_in_a_task(variant)
    if seeds <= size:
        return [Task(variant, over, seeds)]
    return [
        Task(variant.replace(seed=variant.seed + first), over, min(size, seeds - first))
        for first in range(0, seeds, size)
    ]


def run_tasks(tasks: list[Task], executor: Executor | None) -> Iterator[SweepRow]:
    for rows in executor.map(_run, tasks) if executor else map(_run, tasks):
        yield from rows


def flat_row(row: SweepRow) -> dict[str, Any]:
    """A row for CSV: `static_ttft_ms_p99` and so on."""
    flat = {row.option: row.value, "seed": row.seed, "speedup": row.speedup}
    for key, result in row.results.items():
        flat |= flat_result(key, result)
    return flat


def flat_result(key: str, result: Result) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, figure in result.to_dict().items():
        if name == "options":
            figure = overrides_text(figure)
        parts = figure if isinstance(figure, dict) else {"": figure}
        flat |= {f"{key}_{name}_{part}".rstrip("_"): value for part, value in parts.items()}
    return flat


def _run(task: Task) -> list[SweepRow]:
    return task()
