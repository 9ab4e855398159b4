"""The schedulers: each is a function `schedule(step)` that builds one step's batch.

They are made to be read and copied. `step.py` says what they can see and do.
"""

from collections.abc import Callable
from functools import partial

from batchlab.core.simulator.schedulers import (
    continuous,
    sglang,
    shortest_job,
    shortest_prompt,
    static,
    static_prefill_first,
)
from batchlab.core.simulator.step import Scheduler

BUILT_IN: dict[str, Scheduler] = {
    "first-come": continuous.schedule,
    "shortest-prompt": shortest_prompt.schedule,
    "shortest-job": shortest_job.schedule,
}

# These promise that a batch of decodes alone stays as it is until a request finishes, memory runs
# short, or one arrives while a slot is free. So they are not asked in between. They also promise
# to decide alike in every run, and to admit only from the front of `step.queue`, by a key that
# does not change while a request waits. Any other scheduler is asked before every step.
STEADY: tuple[Callable[..., object], ...] = (
    continuous.schedule,
    sglang.schedule,
    shortest_job.schedule,
    shortest_prompt.schedule,
    static.schedule,
    static_prefill_first.schedule,
)

# Those that would never admit some requests that do fit, each with its test for them.
OWN_REJECTIONS = ((sglang.schedule, sglang.rejection),)


def started(function: Callable[..., object]) -> Scheduler:
    """With fresh state, if it keeps any."""
    return (
        partial(function, estimate=sglang.Estimate()) if function is sglang.schedule else function
    )


def scheduler_for(batching: str, prefill_first: bool) -> Callable[..., object]:
    """An engine's own rule."""
    if batching == "static":
        return static_prefill_first.schedule if prefill_first else static.schedule
    return sglang.schedule if prefill_first else continuous.schedule
