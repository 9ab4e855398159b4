"""One server under two kinds of load: arrivals that never wait, and clients that do."""

from functools import lru_cache
from math import isclose
from typing import NamedTuple

from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.traffic import NS_PER_MS, NS_PER_S
from batchlab.core.results.saturation import saturation_rate
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Fleet, Run
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.simulator.simulate import simulate

MOST_REQUESTS = 600
_LOADS = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.35, 1.5)  # Times the capacity.

Waits = list[tuple[float, float]]  # When each request was sent, in s, and its wait in ms.


class Overload(NamedTuple):
    capacity: float | None  # Requests a second; None if too few run to tell.
    clients: int
    of_clients: Waits
    of_arrivals: Waits
    by_rate: dict[float, float]  # The mean wait under arrivals, the scenario's own among them.


def overload(scenario: Scenario, limits: Limits) -> Overload:
    """Of the lower side. Unless it names its clients, there are five for four slots."""
    lower = scenario.sides[1].scenario
    server = lower.replace(requests=min(lower.requests, MOST_REQUESTS), rate=0, concurrency=0)
    clients = lower.concurrency or 5 * lower.slots * lower.replicas // 4
    capacity = saturation_rate(_run(server, limits))
    rates = [float(f"{capacity * load:.3g}") for load in _LOADS] if capacity else []
    rates = [rate for rate in rates if not isclose(rate, lower.rate, rel_tol=0.03)]  # One dot each.
    waits = {rate: _waits(server.replace(rate=rate), limits) for rate in {*rates, lower.rate}}
    means = {r: mean_wait(each) for r, each in sorted(waits.items()) if r and each}
    of_clients = _waits(server.replace(concurrency=clients), limits)
    return Overload(capacity, clients, of_clients, waits[lower.rate], means)


def mean_wait(waits: Waits) -> float:
    return sum(ms for _, ms in waits) / len(waits)


def _run(server: Scenario, limits: Limits) -> Run | Fleet:
    return simulate(server, "continuous", traffic_within(server, limits), limits)


@lru_cache(maxsize=32)
def _waits(server: Scenario, limits: Limits) -> Waits:
    run = _run(server, limits)
    times = zip(run.sent_ns, run.start_ns, strict=True)
    return [(at / NS_PER_S, (start - at) / NS_PER_MS) for at, start in times if start is not None]
