"""From a scenario to a run."""

from collections.abc import Callable

from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.fast.fast_run import run_fast
from batchlab.core.simulator.loading import needs_plain_engine, scheduler_of
from batchlab.core.simulator.plain_run import run_plainly
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.work import check_side


def simulate(
    scenario: Scenario,
    batching: str,
    traffic: Traffic,
    limits: Limits = COMMAND_LIMITS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Run:
    """`progress` is told now and then how many requests are done, of how many."""
    check_side(Setup(batching, batching, scenario), traffic, limits)
    if needs_plain_engine(scenario, batching):
        scheduler = scheduler_of(scenario, batching)
        return run_plainly(scenario, batching, traffic, scheduler, limits, progress)
    return run_fast(scenario, batching, traffic, limits, progress)
