"""A replica that only prefills. It keeps a request's blocks until another has taken them over."""

from heapq import heappush

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.replica import Replica
from batchlab.core.simulator.requests import RequestState


class PrefillReplica(Replica):
    def __init__(
        self, scenario: Scenario, batching: str, scheduler: Loaded, numbers_blocks: bool = False
    ) -> None:
        super().__init__(scenario, batching, scheduler, numbers_blocks)
        self.handed_over: list[int] = []  # Requests whose prefill has just ended.

    def add(self, request: RequestState) -> None:
        """Here, its answer ends with its first token."""
        if request.output_tokens > 1:
            self.state.going_on.add(request.id)
        request.output_tokens = 1
        super().add(request)

    def let_go(self, request: int) -> None:
        state = self.state
        lent = state.lent.pop(request)
        state.observer.cached(-lent.offset)
        state.free_blocks += state.memory.blocks_for(lent.offset)
        if state.pool:
            shared = state.pool.shared
            state.pool.release(lent)
            state.free_blocks -= shared - state.pool.shared  # Others still hold these.
        if not self.is_busy and (state.running or state.waiting):
            self.wakes_ns = state.now_ns

    def _retire(self, finished: list[RequestState]) -> None:
        state = self.state
        for request in (request for request in finished if request.id in state.going_on):
            del state.running[request]
            state.shown_running = request.view = None
            request.left, request.left_ns = state.index, state.now_ns
            state.observer.released(state, request, preempted=False)
            state.observer.cached(request.offset)
            heappush(state.free_slots, request.slot)
            state.going_on.remove(request.id)
            state.lent[request.id] = request
            self.handed_over.append(request.id)
        super()._retire([request for request in finished if request.id not in state.lent])
