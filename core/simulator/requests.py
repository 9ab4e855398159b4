"""A request inside a replica, and the group that it joins once it decodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import Any

LONGEST_STRETCH = 4096  # Steps. It bounds the work of finding one step's time in the record.


@dataclass(eq=False, repr=False, slots=True)
class RequestState:
    """A request and how far it has come. No two on one replica have the same id."""

    id: int
    arrival_ns: int
    prompt_tokens: int
    output_tokens: int
    prefix: Sequence[tuple[str, int]] = ()  # As `Traffic.prefix` gives it.
    offset: int = 0  # Its computed tokens, less the tick while it decodes. Read `computed`.
    decoders: "Decoders | None" = None  # Only while it decodes.
    furthest: int | None = None  # The most tokens that it has lost in a preemption, if it had one.
    view: Any = None  # The `Request` that a scheduler is shown, once it has been.
    # These are set as it is added to a replica,
    is_waiting: bool = field(init=False)
    wants: int = field(init=False)  # Its tokens that are not yet computed: 1 while it decodes.
    reserved: int = field(init=False)  # The blocks that it takes at admission; 0 if memory grows.
    # and these as it takes a slot. They are as in a `Stay`, and 0 or None until they happen.
    slot: int = field(init=False)
    admitted: int = field(init=False)
    admitted_ns: int = field(init=False)
    hits: int = field(init=False)
    decode_from: int | None = field(init=False)
    left: int = field(init=False)
    left_ns: int = field(init=False)

    @property
    def computed(self) -> int:
        """Its tokens in the KV cache."""
        return self.offset + self.decoders.tick if self.decoders else self.offset

    @property
    def emitted(self) -> int:
        return self.computed + self.wants - self.prompt_tokens


class Decoders:
    """The decoding requests, kept so that a step costs the same however many there are.

    They advance together, a token a *tick*. So it is enough to note each one's offset from the
    tick when it joins: its length, its next block and its last tick all follow from that.
    """

    def __init__(self, period: int) -> None:
        """`period` is the ticks after which the same requests open blocks: the block size."""
        self.tick = 0
        self.count = 0
        self.context = 0  # Of the next tick's step, as in a `Load`,
        self.growth = 0  # and how much that rises from tick to tick.
        # By tick modulo the period, those whose last block is then full. The list goes round twice.
        self._period = period
        openers: list[dict[RequestState, None]] = [{} for _ in range(period)]
        self._openers = openers * 2
        self._finishers: dict[int, list[RequestState]] = {}  # By tick.
        self._finish_ticks: list[int] = []  # A heap.

    def add(self, request: RequestState) -> None:
        self.count += 1
        request.offset = offset = request.offset - self.tick
        request.decoders = self
        self.context += offset + self.tick + 1
        self.growth += 1
        self._openers[-offset % self._period][request] = None
        finish = request.prompt_tokens + request.output_tokens - 1 - offset
        if finish in self._finishers:
            self._finishers[finish].append(request)
        else:
            self._finishers[finish] = [request]
            heappush(self._finish_ticks, finish)

    def remove(self, request: RequestState) -> None:
        """For one that is not finished."""
        finish = request.prompt_tokens + request.output_tokens - 1 - request.offset
        self._finishers[finish].remove(request)
        self._drop([request])

    def _drop(self, requests: list[RequestState]) -> None:
        self.count = self.growth = self.count - len(requests)
        for request in requests:
            del self._openers[-request.offset % self._period][request]
            request.offset += self.tick
            request.decoders = None
            self.context -= request.offset + 1

    def put_in_order(self, requests: Iterable[RequestState]) -> None:
        """From now on they open blocks in this order."""
        for request in requests:
            if request.decoders:
                opening = self._openers[-request.offset % self._period]
                opening[request] = opening.pop(request)

    def opening(self, later: int = 0) -> dict[RequestState, None]:
        """Those that need a new block in this tick, or so many ticks later."""
        return self._openers[(self.tick + later) % self._period]

    def blocks_for(self, later: int, ticks: int) -> int:
        """The blocks that they will open in so many ticks, from so many later than this one."""
        period = self._period
        first, rest = (self.tick + later) % period, ticks % period
        blocks = sum(map(len, self._openers[first : first + rest]))
        return blocks if ticks < period else blocks + ticks // period * self._in_a_period()

    def _in_a_period(self) -> int:
        return self.count

    def ticks_together(self) -> int:
        """For how many all of them can go on together."""
        ticks = self._finish_ticks[0] - self.tick
        return ticks if ticks < LONGEST_STRETCH else LONGEST_STRETCH

    def advance(self) -> list[RequestState]:
        """Each emits a token. Those that finish leave, and are returned."""
        self.tick += 1
        self.context += self.growth
        if self._finish_ticks[0] > self.tick:
            return []
        finished = self._finishers.pop(heappop(self._finish_ticks))
        self._drop(finished)
        return finished

    def hold_back(self, request: RequestState) -> None:
        """For one that is to get no token in the next tick."""
        self.remove(request)
        request.offset -= 1
        self.add(request)
