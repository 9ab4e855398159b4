"""Least loaded: the replica with the fewest unfinished requests. It takes no notice of caches."""

from collections.abc import Sequence

from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.step import Request


def route(request: Request, replicas: Sequence[Replica]) -> Replica:
    return min(replicas, key=lambda replica: replica.load)
