"""A queue for a scheduler that admits by rank. To search a `deque` would cost more as it grows."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush

from batchlab.core.simulator.requests import RequestState


class RankedQueue:
    def __init__(self, requests: Iterable[RequestState]) -> None:
        self._places: OrderedDict[RequestState, int] = OrderedDict()  # They ascend from the front.
        self._ranked: list[tuple[float, int, RequestState]] = []  # A heap. Some may have left.
        self._unranked: list[RequestState] = []
        self._joins = 0
        for request in requests:
            self.append(request)

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[RequestState]:
        return iter(self._places)

    def append(self, request: RequestState) -> None:
        self._places[request] = self._joins = self._joins + 1
        self._unranked.append(request)

    def appendleft(self, request: RequestState) -> None:
        self.append(request)
        self._places[request] *= -1
        self._places.move_to_end(request, last=False)

    def remove(self, request: RequestState) -> None:
        del self._places[request]

    def least(self, rank: Callable[[RequestState], float]) -> RequestState:
        """The first of those with the least rank. A request is ranked once each time it joins."""
        while self._unranked:
            if (request := self._unranked.pop()) in self._places:
                heappush(self._ranked, (rank(request), self._places[request], request))
        while self._places.get(self._ranked[0][2]) != self._ranked[0][1]:
            heappop(self._ranked)
        return self._ranked[0][2]
