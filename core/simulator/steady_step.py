"""The step that a steady built-in scheduler gets. It is trusted, so it may see and do more."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from batchlab.core.simulator.ranked_queue import RankedQueue
from batchlab.core.simulator.records import Refusal, Shortage
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import ReplicaState
from batchlab.core.simulator.step import Request, Step


class SteadyStep(Step):
    __slots__ = ()

    admit, give = Step._admit, Step._give  # They are not checked.

    def queue(self, key: Callable[[Request], float] | None = None) -> Iterator[Request]:
        """Copies and sorts nothing, so it ends with the first request that is not admitted."""
        replica = self._replica
        if key and not isinstance(replica.waiting, RankedQueue):
            replica.waiting = RankedQueue(replica.waiting)
        waiting: Any = replica.waiting
        while waiting:
            state = waiting.least(partial(_rank, key, replica)) if key else waiting[0]
            yield state.view or Request(state, replica)
            if state.is_waiting:
                return

    @property
    def tick(self) -> int:
        """How many steps have decoded, those for which the scheduler was not asked included."""
        return self._replica.decoders.tick

    @property
    def was_idle(self) -> bool:
        return self._replica.now_ns > self._replica.last_end_ns

    def departed(self) -> list[int]:
        """The ids of the running requests that finished or were aborted since it last asked."""
        departed, self._replica.departed = self._replica.departed, []
        return departed or []

    def limit(self, request: Request) -> int:
        """The longest that the server expects its answer to be."""
        return self._replica.memory.limit(request._request_state.output_tokens)

    def decodes_fit(self) -> bool:
        """Whether there are blocks for all the decoding requests' next tokens."""
        blocks = len(self._replica.decoders.opening())
        if blocks > self.free_blocks:
            self._replica.batch.shortage = Shortage(None, blocks, self.free_blocks)
        return blocks <= self.free_blocks

    def sort_running(self, key: Callable[[Request], tuple[int, int]]) -> None:
        replica = self._replica
        replica.running = {each._request_state: each for each in sorted(self.running, key=key)}
        replica.shown_running = None
        replica.decoders.put_in_order(replica.running)

    def send_to_back(self, request: Request) -> None:
        """Of the queue, for a request that has just been preempted."""
        replica = self._replica
        replica.waiting.remove(request._request_state)
        replica.waiting.append(request._request_state)
        replica.shown_waiting, replica.victims_go_last = None, True

    def explain(self, refusal: Refusal) -> None:
        """Tells Inspect why no one else is admitted."""
        self._replica.observer.explained(refusal)


def _rank(key: Callable[[Request], float], replica: ReplicaState, state: RequestState) -> float:
    return key(state.view or Request(state, replica))
