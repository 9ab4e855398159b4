"""The decoding requests, kept as totals so that a step costs the same however many there are.

They all advance together, one token a *tick*. So it is enough to note each one's offset from the
tick counter when it joins; its length, its next block and its last tick all follow from that.
"""

from collections import defaultdict
from heapq import heappop, heappush

from batchlab.core.simulator.request import Request


class Decoding:
    def __init__(self, block_size: int) -> None:
        self.requests: dict[Request, int] = {}  # In order of admission: computed − tick.
        self.tick = 0
        self.cached = 0  # The tokens of all of them in the KV cache.
        self.gaps_ns: defaultdict[int, int] = defaultdict(int)  # How often each gap occurred.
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
        self._joined.append(request)
        finish = self._finish_tick(request, offset)
        if finish not in self._finishers:
            self._finishers[finish] = []
            heappush(self._finish_ticks, finish)
        self._finishers[finish].append(request)

    def pop_newest(self) -> Request:
        request = next(reversed(self.requests))
        self._finishers[self._finish_tick(request, self.requests[request])].remove(request)
        if request in self._joined:
            self._joined.remove(request)
        else:
            request.last_token_ns = self._last_tick_ns
        self._remove(request)
        return request

    def new_blocks(self, ticks: int = 1) -> int:
        """The blocks that they will open in the next `ticks` ticks."""
        first = self.tick % self._block_size
        if ticks == 1:
            return self._openers[first]
        rounds, rest = divmod(ticks, self._block_size)
        wrapped = max(0, first + rest - self._block_size)
        openers = self._openers[first : first + rest] + self._openers[:wrapped]
        return rounds * len(self.requests) + sum(openers)

    def ticks_to_next_finish(self) -> int:
        return self._finish_ticks[0] - self.tick

    def advance(self, start_ns: int, steps_ns: list[int], end_ns: int) -> list[Request]:
        """Give each a token in each of these steps, and return those that are then finished."""
        self._tally_gaps(start_ns + steps_ns[0], steps_ns)
        self._last_tick_ns = end_ns
        self.tick += len(steps_ns)
        self.cached += len(steps_ns) * len(self.requests)
        if self._finish_ticks[0] > self.tick:
            return []
        finished = self._finishers.pop(heappop(self._finish_ticks))
        for request in finished:
            self._remove(request)
        return finished

    def _tally_gaps(self, first_end_ns: int, steps_ns: list[int]) -> None:
        gaps_ns, count = self.gaps_ns, len(self.requests)
        # The first gap can be longer than its step, if the decodes were stalled before it.
        if veterans := count - len(self._joined):
            gaps_ns[first_end_ns - self._last_tick_ns] += veterans
        while self._joined:
            gaps_ns[first_end_ns - self._joined.pop().last_token_ns] += 1
        if len(steps_ns) > 1 and steps_ns[0] == steps_ns[-1]:
            gaps_ns[steps_ns[0]] += count * (len(steps_ns) - 1)
        else:
            for step_ns in steps_ns[1:]:
                gaps_ns[step_ns] += count

    def _remove(self, request: Request) -> None:
        offset = self.requests.pop(request)
        request.computed = offset + self.tick
        request.known = request.computed + 1
        self.cached -= request.computed
        self._openers[-offset % self._block_size] -= 1

    @staticmethod
    def _finish_tick(request: Request, offset: int) -> int:
        return request.prompt_tokens + request.output_tokens - 1 - offset
