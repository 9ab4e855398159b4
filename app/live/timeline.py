"""What each slot did in the last half minute."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from batchlab.app.live.ticket import Activity, Seat

SPAN_S = 30
MOST_BARS = 1200  # With more than that in the span, a shorter span is shown.


class Bar(NamedTuple):
    slot: int
    start_s: float
    end_s: float | None  # None while it still grows.
    activity: Activity
    colour: int
    name: str


class Timeline:
    def __init__(self) -> None:
        self.seats: Mapping[int, Seat] = {}  # By slot.
        self._since_s: dict[int, float] = {}
        self._ended: deque[Bar] = deque(maxlen=MOST_BARS)

    def seat(self, seats: Mapping[int, Seat], now_s: float) -> None:
        """From now on, this is what the slots do."""
        for slot, seat in self.seats.items():
            if seats.get(slot) != seat:
                self._ended.append(self._bar(slot, now_s))
                del self._since_s[slot]
        self._since_s |= dict.fromkeys(seats.keys() - self._since_s.keys(), now_s)
        self.seats = seats

    def span_s(self, now_s: float) -> float:
        """No bar is missing from so long a time."""
        is_full = len(self._ended) == MOST_BARS
        return min(SPAN_S, now_s - (self._ended[0].end_s or 0)) if is_full else SPAN_S

    def bars(self, now_s: float) -> list[Bar]:
        ended = [bar for bar in self._ended if (bar.end_s or 0) > now_s - SPAN_S]
        return ended + [self._bar(slot, None) for slot in self.seats]

    def _bar(self, slot: int, end_s: float | None) -> Bar:
        ticket, activity = self.seats[slot]
        return Bar(slot, self._since_s[slot], end_s, activity, ticket.colour, ticket.name)
