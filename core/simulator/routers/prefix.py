"""By prefix: the replica that has most of the prompt cached, unless it is far too busy."""

from collections.abc import Sequence

from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.step import Request


def route(request: Request, replicas: Sequence[Replica]) -> Replica:
    least = min(replica.load for replica in replicas)
    within_reach = [replica for replica in replicas if replica.load <= least + replica.slots]
    return max(within_reach, key=lambda replica: (replica.cached_tokens(request), -replica.load))
