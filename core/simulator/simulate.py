"""From a scenario to a run."""

from collections.abc import Callable
from typing import Any, cast

from batchlab.core.inputs.limits import COMMAND_LIMITS, Limits
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.call_log import CallRecorder
from batchlab.core.simulator.event_loop import EventLoop, arrival_order
from batchlab.core.simulator.fleet.loop import FleetLoop
from batchlab.core.simulator.kinds import kind_of
from batchlab.core.simulator.loading import scheduler_of
from batchlab.core.simulator.recorder import Lives, Recorder
from batchlab.core.simulator.rejection import rejections
from batchlab.core.simulator.replica import NEVER, Replica
from batchlab.core.simulator.run import Fleet, Run
from batchlab.core.simulator.run_size import check_side


def simulate(
    scenario: Scenario,
    batching: str,
    traffic: Traffic,
    limits: Limits = COMMAND_LIMITS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Run | Fleet:
    """`progress` is told now and then how many requests are done, of how many."""
    check_side(Setup(batching, batching, scenario), traffic, limits)
    rejected = rejections(scenario, batching, traffic)
    order, replicas, recorders = arrival_order(traffic, rejected), [], []
    for index in range(scenario.replicas):
        kind = kind_of(scenario, batching, index)
        replicas.append(kind(scenario, batching, scheduler_of(scenario, batching)))
    timing = replicas[0].timing
    lives = Lives(len(traffic), timing, lambda done: progress(min(done, len(order)), len(order)))
    for replica in replicas:
        recorder = (Recorder if replica.scheduler.is_steady else CallRecorder)(lives, limits)
        replica.state.observer, replica.state.name_of = recorder, traffic.name
        recorders.append(recorder)
    if fleet := FleetLoop(scenario, traffic, replicas) if replicas[1:] else None:
        fleet.run(order)
        sent_ns = fleet.sent_ns
    else:
        # Only a cap changes them, and a large run has no memory for a copy.
        sent_ns = cast(
            "list[int]", list(traffic.arrival_ns) if scenario.concurrency else traffic.arrival_ns
        )
        replicas[0].runs_ahead = True
        EventLoop(traffic, order, replicas[0], sent_ns, scenario.concurrency).run_until(NEVER)
    for recorder in recorders:
        recorder.flush()
    lives.gaps.flush()
    common: dict[str, Any] = {
        "scenario": scenario,
        "batching": batching,
        "is_oracle": replicas[0].scheduler.is_oracle or bool(fleet and fleet.router.is_oracle),
        "traffic": traffic,
        "rejected": rejected,
        "timing": timing,
        "sent_ns": sent_ns,
        "start_ns": lives.start_ns,
        "first_token_ns": lives.first_token_ns,
        "finish_ns": lives.finish_ns,
        "gaps": lives.gaps,
    }
    if not fleet:
        return Run(**common, **_of_one(replicas[0], recorders[0]))
    runs = tuple(
        Run(**common, **_of_one(replicas[index], recorders[index]), index=index, script=script)
        for index, script in enumerate(fleet.scripts)
    )
    return Fleet(
        **common,
        steps=sum(run.steps for run in runs),
        duration_ns=max(run.duration_ns for run in runs),
        runs=runs,
        router=fleet.router.function,
        replica_of=fleet.replica_of,
        routings=fleet.router.routings,
        transfers=fleet.transfers,
    )


def _of_one(replica: Replica, recorder: Recorder) -> dict[str, Any]:
    return {
        "scheduler": replica.scheduler.function,
        "steps": replica.state.index,
        "duration_ns": replica.state.last_end_ns,
        "stretches": recorder.stretches,
        "pieces": recorder.pieces,
        "stays": recorder.stays,
        "evictions": recorder.evictions,
        "skips": recorder.skips,
        "checks": recorder.checks,
        "call_log": recorder.log if isinstance(recorder, CallRecorder) else None,
    }
