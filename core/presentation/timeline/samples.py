"""The time, load and memory of the steps that a picture draws."""

from typing import NamedTuple

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.messages import BOUNDS, StepColumns
from batchlab.core.presentation.timeline.track import Column
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.timing import NO_DRAFTS, Drafts, Load, Timing


class Sample(NamedTuple):
    """A column, by its slowest step, so that no spike is lost."""

    left: float
    right: float
    step: int
    ms: float
    tokens: int
    bound: str
    held: int  # KV blocks.
    filled: float


def bound_of(timing: Timing, load: Load, drafts: Drafts = NO_DRAFTS) -> str:
    """Which of `BOUNDS` takes most time. Overhead includes drafting, and traffic between GPUs."""
    added_ns = timing.added_ns(load.requests, load.tokens) + timing.drafting_ns(drafts)
    times_ns = [timing.memory_ns(load), timing.compute_ns(load, drafts), added_ns]
    return BOUNDS[times_ns.index(max(times_ns))]


def samples_of(run: Run, columns: list[Column]) -> list[Sample]:
    steps = [_slowest(run, column) for column in columns]
    samples, last_ms, bound = [], None, ""
    for column, step, usage in zip(columns, steps, run.usage(steps), strict=True):
        load, held, cached, drafts = usage
        ms = (run.ends_ns[step] - run.begins_ns(step)) / NS_PER_MS
        if ms != last_ms:
            bound, last_ms = bound_of(run.timing, load, drafts), ms
        filled = cached / run.scenario.block_size
        samples.append(
            Sample(column.left, column.right, step, ms, load.tokens, bound, held, filled)
        )
    return samples


def step_columns(samples: list[Sample]) -> StepColumns:
    """As numbers, since a sentence for each step would be half of the picture."""
    return {
        "left": [round(sample.left, 3) for sample in samples],
        "right": [round(sample.right, 3) for sample in samples],
        "step": [sample.step for sample in samples],
        "ms": [round(sample.ms, 2) for sample in samples],
        "tokens": [sample.tokens for sample in samples],
        "bound": [BOUNDS.index(sample.bound) for sample in samples],
        "held": [sample.held for sample in samples],
        "filled": [round(sample.filled, 1) for sample in samples],
    }


def _slowest(run: Run, column: Column) -> int:
    if column.first == column.last:
        return column.first
    indices = range(run.stretch_index(column.first), run.stretch_index(column.last) + 1)
    stretch = run.stretches[max(indices, key=run.stretches.column("slowest_ns").__getitem__)]
    return min(column.last, stretch.step + stretch.steps - 1)
