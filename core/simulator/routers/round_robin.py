"""Round robin: each replica in turn, however busy it is."""

from collections.abc import Sequence

from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.step import Request


def route(request: Request, replicas: Sequence[Replica]) -> Replica:
    return min(replicas, key=lambda replica: replica.routed)
