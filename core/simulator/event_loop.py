"""The one clock: it lets the replica run until a request is sent, and hands it over."""

from array import array
from bisect import bisect_right
from collections.abc import Container
from dataclasses import dataclass
from itertools import filterfalse

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.simulator.replica import NEVER, Replica
from batchlab.core.simulator.requests import RequestState


def arrival_order(traffic: Traffic, rejected: Container[int]) -> "array[int]":
    """The ids of the requests to send. Ties keep the order of the input."""
    accepted = filterfalse(rejected.__contains__, range(len(traffic)))
    return array("q", sorted(accepted, key=traffic.arrival_ns.__getitem__))


@dataclass
class EventLoop:
    traffic: Traffic
    order: "array[int]"
    replica: Replica
    sent_ns: list[int]  # By request id. Each starts as its arrival, and a cap may put it off.
    concurrency: int = 0  # The most requests that are sent and unfinished; 0 is no cap.
    sent: int = 0  # So many of the order have been.

    def run_until(self, time_ns: int) -> None:
        """Those that are due at that very time are sent too."""
        traffic, replica, sent_ns, cap = self.traffic, self.replica, self.sent_ns, self.concurrency
        prompts, outputs = traffic.prompt_tokens, traffic.output_tokens
        has_prefixes, prefix = replica.state.cache and traffic.prefixes, list[tuple[str, int]]()
        delay_ns = replica.timing.delay_ns
        for request in memoryview(self.order)[self.sent :]:
            if cap and self.sent >= cap:
                if (free_ns := self._client_free_ns(time_ns)) > time_ns:
                    break
                sent_ns[request] = max(sent_ns[request], free_ns)
            if (at_ns := sent_ns[request] + delay_ns) > time_ns:
                break
            if has_prefixes and (own := traffic.prefix(request)) != prefix:
                prefix = own  # A long queue behind one system prompt keeps one copy of it.
            if at_ns >= replica.wakes_ns or not replica.is_busy:
                replica.run_until(at_ns)
            replica.add(RequestState(request, at_ns, prompts[request], outputs[request], prefix))
            self.sent += 1
        replica.run_until(time_ns)

    def joined_after(self, time_ns: int) -> list[int]:
        """Those that have reached the queue since then."""
        since_ns = time_ns - self.replica.timing.delay_ns
        earlier = bisect_right(self.order, since_ns, key=self.sent_ns.__getitem__)
        return list(self.order[earlier : self.sent])

    def _client_free_ns(self, time_ns: int) -> int:
        """Each request that finishes lets one more be sent."""
        finishes_ns, turn = self.replica.finishes_ns, self.sent - self.concurrency
        if turn == len(finishes_ns):
            self.replica.run_until(time_ns, or_a_finish=True)
        return finishes_ns[turn] if turn < len(finishes_ns) else NEVER
