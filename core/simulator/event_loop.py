"""The one clock: it lets the replica run up to each arrival, and then hands it the request."""

from array import array
from collections.abc import Container
from dataclasses import dataclass

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.simulator.replica import Replica
from batchlab.core.simulator.requests import RequestState


def arrival_order(traffic: Traffic, rejected: Container[int]) -> "array[int]":
    """The ids of the requests to send. Ties keep the order of the input."""
    accepted = [request for request in range(len(traffic)) if request not in rejected]
    return array("q", sorted(accepted, key=traffic.arrival_ns.__getitem__))


@dataclass
class EventLoop:
    traffic: Traffic
    order: "array[int]"
    replica: Replica
    sent: int = 0  # So many of the order have been.

    def run_until(self, time_ns: int) -> None:
        """Those that arrive at that very time are sent too."""
        traffic, replica, arrivals = self.traffic, self.replica, self.traffic.arrival_ns
        prompts, outputs = traffic.prompt_tokens, traffic.output_tokens
        has_prefixes, prefix = replica.state.cache and traffic.prefixes, list[tuple[str, int]]()
        for request in memoryview(self.order)[self.sent :]:
            if (at_ns := arrivals[request]) > time_ns:
                break
            if has_prefixes and (own := traffic.prefix(request)) != prefix:
                prefix = own  # A long queue behind one system prompt keeps one copy of it.
            replica.run_until(at_ns)
            replica.add(RequestState(request, at_ns, prompts[request], outputs[request], prefix))
            self.sent += 1
        replica.run_until(time_ns)
