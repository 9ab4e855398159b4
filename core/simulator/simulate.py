"""From a scenario to a run."""

from collections.abc import Callable

from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.call_log import CallRecorder
from batchlab.core.simulator.event_loop import EventLoop, arrival_order
from batchlab.core.simulator.loading import scheduler_of
from batchlab.core.simulator.recorder import Recorder
from batchlab.core.simulator.rejection import rejections
from batchlab.core.simulator.replica import NEVER, Replica
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.run_size import check_side


def simulate(
    scenario: Scenario,
    batching: str,
    traffic: Traffic,
    limits: Limits = COMMAND_LIMITS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Run:
    """`progress` is told now and then how many requests are done, of how many."""
    check_side(Setup(batching, batching, scenario), traffic, limits)
    rejected, scheduler = rejections(scenario, batching, traffic), scheduler_of(scenario, batching)
    order, replica = arrival_order(traffic, rejected), Replica(scenario, batching, scheduler)
    recorder = (Recorder if scheduler.is_steady else CallRecorder)(
        len(traffic), replica.timing, limits, lambda done: progress(done, len(order))
    )
    replica.state.observer, replica.state.name_of = recorder, traffic.name
    replica.runs_ahead = True
    EventLoop(traffic, order, replica).run_until(NEVER)
    recorder.flush()
    recorder.gaps.flush()
    return Run(
        scenario=scenario,
        batching=batching,
        scheduler=scheduler.function,
        is_oracle=scheduler.is_oracle,
        traffic=traffic,
        rejected=rejected,
        timing=replica.timing,
        steps=replica.state.index,
        duration_ns=replica.state.last_end_ns,
        stretches=recorder.stretches,
        pieces=recorder.pieces,
        stays=recorder.stays,
        evictions=recorder.evictions,
        skips=recorder.skips,
        start_ns=recorder.start_ns,
        first_token_ns=recorder.first_token_ns,
        finish_ns=recorder.finish_ns,
        gaps=recorder.gaps,
        call_log=recorder.log if isinstance(recorder, CallRecorder) else None,
    )
