"""The saturation rate: above it a side's queue grows, whatever the targets."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from batchlab.core.inputs.limits import MOST_CHOSEN_REQUESTS, PAGE_LIMITS, Limits
from batchlab.core.inputs.traffic import NS_PER_S
from batchlab.core.scenarios.scenario import Scenario, Setup, mean_lengths
from batchlab.core.simulator.rejection import prefill_limit
from batchlab.core.simulator.run import Fleet, Run
from batchlab.core.simulator.run_size import LISTINGS_PER_BLOCK, traffic_within
from batchlab.core.simulator.simulate import simulate

LEAST_REQUESTS = 2000
REQUESTS_PER_SLOT = 64  # A static batch lasts as long as its longest answer, so it takes many.
LEAST_ROUNDS = 4  # With fewer requests for each slot, the server never settles.


@dataclass(frozen=True)
class Saturation:
    """Queues many of a scenario's requests at once, and times their admissions."""

    scenario: Scenario
    sides: tuple[int, ...] = (0, 1)

    @classmethod
    def of(cls, scenario: Scenario) -> "Saturation":
        if scenario.trace:
            return cls(scenario.replace(rate=0))
        requests = min(requests_to_settle(scenario), affordable_requests(scenario, PAGE_LIMITS))
        return cls(scenario.replace(rate=0, requests=requests))

    def __call__(self, limits: Limits) -> tuple[float | None, ...]:
        """A rate for each of `sides`, where 0 is the upper and 1 the lower."""
        traffic, sides = traffic_within(self.scenario, limits), self.scenario.sides
        return tuple(
            saturation_rate(simulate(_kept_busy(sides[n]), sides[n].batching, traffic, limits))
            for n in self.sides
        )


def _kept_busy(side: Setup) -> Scenario:
    """A router that got all requests at once would see no cache, and no replica fall behind."""
    server = side.scenario
    if server.replicas == 1 or server.router == "round-robin":
        return server
    clients = 2 * server.replicas * server.slots
    return server.replace(concurrency=min(server.concurrency or clients, clients))


def requests_to_settle(scenario: Scenario) -> int:
    slots = max(side.scenario.replicas * side.scenario.slots for side in scenario.sides)
    return max(LEAST_REQUESTS, REQUESTS_PER_SLOT * slots)


def affordable_requests(scenario: Scenario, limits: Limits) -> int:
    """About the most of such requests that a run within the limits can have."""
    prompt, output = mean_lengths(scenario)
    pieces = max(prompt / (prefill_limit(side.scenario) or prompt) for side in scenario.sides)
    most = [
        limits.requests,
        0.8 * limits.output_tokens / output,
        0.8 * limits.prefill_pieces / (1 + pieces),
    ]
    for side in scenario.sides:
        if side.scheduler != "engine":
            # Slots also stall, and a scheduler looks through the queue, hence the wide margin.
            most += [MOST_CHOSEN_REQUESTS, 0.25 * limits.chosen_slot_steps / (output + pieces)]
        if side.scenario.draft_tokens:
            most.append(0.8 * limits.drafted_tokens / output)
        if side.caches:
            blocks = limits.named_blocks
            if side.scheduler != "engine":
                blocks = min(blocks, LISTINGS_PER_BLOCK * limits.kept_blocks)
            if side.scenario.replicas * side.scenario.kv_blocks > limits.kept_blocks:
                blocks = limits.kept_blocks
            most.append(0.8 * blocks * side.scenario.block_size / (prompt + output))
    return max(1, int(min(most)))


def saturation_rate(run: Run | Fleet) -> float | None:
    """Arrivals a second, rejected ones included; None if the run is too short to tell.

    With prefill apart, the slower of the two stages sets it. Prefill replicas can run far ahead,
    since they hold what waits for the others.
    """
    if len(run.rejected) == len(run.traffic):
        return None
    stages = [
        [each for each in run.replicas if each.only_prefills == prefills]
        for prefills in (True, False)
    ]
    rates = [_admissions_a_second(stage) for stage in stages if stage]
    if stages[0] and isinstance(run, Fleet) and 2 * len(run.transfers) < len(run.routings):
        rates = [rates[0], rates[1] or rates[0]]  # Most answers end with their first token.
    return None if None in rates else min(filter(None, rates))


def _admissions_a_second(replicas: list[Run]) -> float | None:
    """While there is a queue, a request is admitted just as fast as the server can take it.

    The first quarter is left out, since an empty server takes requests faster. So is all that
    follows the last admission, since one long answer can then run on alone.
    """
    by_replica = [starts for each in replicas if (starts := sorted(_admissions_ns(each)))]
    starts = sorted(start for each in by_replica for start in each)
    used = sum(1 + max(each.stays.column("slot"), default=0) for each in replicas)
    if len(starts) < LEAST_ROUNDS * used:
        return None
    first_ns, last_ns = starts[len(starts) // LEAST_ROUNDS], starts[-1]
    if replicas[0].scenario.router == "round-robin":  # Then one queue runs dry before the others.
        last_ns = min(each[-1] for each in by_replica)
    if first_ns >= last_ns:
        return None
    admitted = bisect_left(starts, last_ns) - bisect_left(starts, first_ns)
    return admitted * len(replicas[0].traffic) / len(starts) / (last_ns - first_ns) * NS_PER_S


def _admissions_ns(replica: Run) -> Iterable[int]:
    """When it first gave each of its requests a slot."""
    if replica.scenario.replicas == 1:
        return (start for start in replica.start_ns if start is not None)
    return (replica.begins_ns(stay.admitted) for stay in replica.stays if not stay.recomputes)
