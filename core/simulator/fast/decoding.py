"""The decoding requests, kept as totals so that a step costs the same however many there are.

They all advance together, one token a *tick*. So it is enough to note each one's offset from the
tick counter when it joins; its length, its next block and its last tick all follow from that.
"""

from heapq import heappop, heappush

from batchlab.core.simulator.fast.request import Request
from batchlab.core.simulator.gaps import Gaps


class Decoding:
    def __init__(self, block_size: int, gaps: Gaps) -> None:
        self.requests: dict[Request, int] = {}  # In order of admission: computed − tick.
        self.tick = 0
        self.cached = 0  # The tokens of all of them in the KV cache.
        self._gaps = gaps
        self._block_size = block_size
        self._openers = [0] * block_size  # How many open a new block, by tick modulo block size.
        self._finishers: dict[int, list[Request]] = {}
        self._finish_ticks: list[int] = []
        self._last_tick_ns = 0
        self._joined: list[Request] = []  # Those whose last token came after the last tick.

    def add(self, request: Request) -> None:
        offset = self.requests[request] = request.computed - self.tick
        self.cached += request.computed
        self._openers[-offset % self._block_size] += 1
        if request.last_token_ns != self._last_tick_ns:
            self._joined.append(request)
        finish = _finish_tick(request, offset)
        if finish in self._finishers:
            self._finishers[finish].append(request)
        else:
            self._finishers[finish] = [request]
            heappush(self._finish_ticks, finish)

    def pop_newest(self) -> Request:
        return self.pop(next(reversed(self.requests)))

    def pop(self, request: Request) -> Request:
        self._finishers[_finish_tick(request, self.requests[request])].remove(request)
        if request in self._joined:
            self._joined.remove(request)
        else:
            request.last_token_ns = self._last_tick_ns
        self._remove(request)
        return request

    def next_blocks(self) -> int:
        """The blocks that they will open in the next tick."""
        return self._openers[self.tick % self._block_size]

    def later_blocks(self, ticks: int) -> int:
        """The blocks that they will open in this many ticks after the next."""
        first = (self.tick + 1) % self._block_size
        rounds, rest = divmod(ticks, self._block_size)
        blocks = rounds * len(self.requests) + sum(self._openers[first : first + rest])
        wrapped = first + rest - self._block_size
        return blocks + sum(self._openers[:wrapped]) if wrapped > 0 else blocks

    def ticks_to_next_finish(self) -> int:
        return self._finish_ticks[0] - self.tick

    def advance(self, start_ns: int, steps_ns: list[int], end_ns: int) -> list[Request]:
        """Give each a token in each of these steps, and return those that are then finished."""
        count, steps = len(self.requests), len(steps_ns)
        # The first gap is longer than its step if the decodes were stalled before it. Those who
        # joined since the last tick each have a gap of their own.
        first_end_ns, others = start_ns + steps_ns[0], count
        while self._joined:
            self._gaps.add(first_end_ns - self._joined.pop().last_token_ns)
            others -= 1
        if others:
            self._gaps.add(first_end_ns - self._last_tick_ns, others)
        if steps > 1:
            self._gaps.add_later_steps(steps_ns, count, self.cached)
        self._last_tick_ns = end_ns
        self.tick += steps
        self.cached += steps * count
        if self._finish_ticks[0] > self.tick:
            return []
        finished = self._finishers.pop(heappop(self._finish_ticks))
        for request in finished:
            self._remove(request)
        return finished

    def _remove(self, request: Request) -> None:
        offset = self.requests.pop(request)
        request.computed = offset + self.tick
        request.known = request.computed + 1
        self.cached -= request.computed
        self._openers[-offset % self._block_size] -= 1


def _finish_tick(request: Request, offset: int) -> int:
    return request.prompt_tokens + request.output_tokens - 1 - offset
