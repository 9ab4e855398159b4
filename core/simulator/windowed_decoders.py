"""The decoding requests of a model with a sliding window, which grow more slowly beyond it."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappush

from batchlab.core.simulator.requests import Decoders, RequestState
from batchlab.core.simulator.window import Window


class WindowedDecoders(Decoders):
    """A stretch also ends where a request outgrows the window, so that all of it grows evenly."""

    def __init__(self, block_size: int, of_attention: Window, of_blocks: Window) -> None:
        super().__init__(block_size * of_blocks.parts)
        self._of_attention, self._of_blocks = of_attention, of_blocks
        self._entered: dict[RequestState, tuple[int, set[int]]] = {}  # Its growth and its turns.
        self._outgrowing: dict[int, list[RequestState]] = defaultdict(list)  # By tick.
        self._turns = 0  # Of all requests.

    def add(self, request: RequestState) -> None:
        self.count += 1
        request.offset, request.decoders = request.offset - self.tick, self
        self._enter(request)
        last_tick = request.prompt_tokens + request.output_tokens - 1 - request.offset
        self._stop_at(last_tick).append(request)

    def _drop(self, requests: list[RequestState]) -> None:
        self.count -= len(requests)
        for request in requests:
            self._leave(request)
            request.offset, request.decoders = request.computed, None

    def put_in_order(self, requests: Iterable[RequestState]) -> None:
        for request in requests:
            if request.decoders:
                self._leave(request)
                self._enter(request)

    def _stop_at(self, tick: int) -> list[RequestState]:
        """A stretch is to end then. Gives those that finish with it."""
        if tick not in self._finishers:
            heappush(self._finish_ticks, tick)
        return self._finishers.setdefault(tick, [])

    def _enter(self, request: RequestState) -> None:
        computed, period, kept = request.computed, self._period, self._of_attention.kept
        growth = kept(computed + 2) - kept(computed + 1)
        self.context += kept(computed + 1)
        self.growth += growth
        # In a period it gains `slope` blocks' worth of parts, and so opens as many blocks.
        held = self._of_blocks.kept(computed)
        slope = self._of_blocks.kept(computed + 1) - held
        rooms = range(-held % period, slope * period, period)
        turns = {(self.tick + room // slope) % period for room in rooms}
        for turn in turns:
            self._openers[turn][request] = None
        self._entered[request] = growth, turns
        self._turns += len(turns)
        # Its context is a token ahead of its blocks, so the two slow down a tick apart.
        if (to_go := self._of_attention.tokens - computed) > 0:
            self._outgrowing[tick := self.tick + max(1, to_go - 1)].append(request)
            self._stop_at(tick)

    def _leave(self, request: RequestState) -> None:
        growth, turns = self._entered.pop(request)
        self.context -= self._of_attention.kept(request.computed + 1)
        self.growth -= growth
        self._turns -= len(turns)
        for turn in turns:
            del self._openers[turn][request]

    def _in_a_period(self) -> int:
        return self._turns

    def advance(self) -> list[RequestState]:
        finished = super().advance()
        self.put_in_order(self._outgrowing.pop(self.tick, ()))
        return finished
