"""The simulator's replica, run against a real clock. Whoever owns it tells it the time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from batchlab.app.live.clock import SlowClock
from batchlab.app.live.hindrance import Hindrance
from batchlab.app.live.ticket import Activity, Seat, Ticket
from batchlab.app.live.timeline import Timeline
from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.kinds import kind_of
from batchlab.core.simulator.loading import scheduler_of
from batchlab.core.simulator.rejection import Gate
from batchlab.core.simulator.replica import NEVER
from batchlab.core.simulator.requests import RequestState

MOST_QUEUED = 2000
MOST_BEHIND_S = 1  # After a longer stall, as when a laptop sleeps, the rest is not made up for.


class QueueFullError(TooLargeError):
    """The same request may be taken later."""


@dataclass(frozen=True)
class Settings:
    scenario: Scenario
    batching: str
    slowdown: float


class LiveServer:
    settings: Settings

    def __init__(self, settings: Settings, now_s: float) -> None:
        self.timeline, self.now_s = Timeline(), now_s
        self.on_arrival: Callable[[Ticket], None] = lambda ticket: None
        self.switched_s: float | None = None  # When the batching last changed.
        self._clock = SlowClock(settings.slowdown, now_s)
        self._ids = count()
        self._coming: list[tuple[int, int, Ticket]] = []  # A heap, by when each joins the queue.
        self._hindrances: dict[Ticket, Hindrance] = {}  # Of those that want one, while they wait.
        self._start_replica(settings)

    @property
    def queue(self) -> list[Ticket]:
        return [self._tickets[request] for request in self._replica.state.waiting]

    @property
    def wakes_s(self) -> float | None:
        """When something next happens by itself."""
        return None if self._next_ns == NEVER else self._clock.real_s(self._next_ns)

    def read_share(self, ticket: Ticket) -> float:
        """Of its prompt, while that is being read."""
        request = self._requests[ticket]
        return request.computed / (request.computed + request.wants)

    def send(self, ticket: Ticket, hindrance: Hindrance | None = None, after_ns: int = 0) -> None:
        """It is sent now, or so much later. The hindrance is kept up until its first token."""
        if why := self._gate.rejection(ticket.prompt_tokens, ticket.output_tokens):
            raise InputError(f"A request of this size can never be served: {why}.")
        self.check_room_for(1)
        ticket.id, ticket.sent_ns = next(self._ids), self._clock.simulated_ns(self.now_s) + after_ns
        ticket.sent_s = self._clock.real_s(ticket.sent_ns)
        joins_ns = ticket.sent_ns + self._replica.timing.delay_ns
        heappush(self._coming, (joins_ns, ticket.id, ticket))
        if hindrance:
            self._hindrances[ticket] = hindrance

    def check_room_for(self, requests: int) -> None:
        if len(self._replica.state.waiting) + len(self._coming) + requests > MOST_QUEUED:
            raise QueueFullError(f"The queue has no room: it holds {MOST_QUEUED:,} requests.")

    def stop(self, ticket: Ticket, why: str) -> None:
        """It leaves the queue at once, or its slot when the step under way ends."""
        if ticket.is_over:
            return
        ticket.stopped = why
        self._hindrances.pop(ticket, None)
        self._tell(ticket, 0)
        if request := self._requests.get(ticket):
            was_waiting = request.is_waiting
            self._replica.abort(request)
            if was_waiting:
                del self._tickets[self._requests.pop(ticket)]

    def stop_all(self, why: str) -> None:
        for ticket in (*self._requests, *(ticket for _, _, ticket in self._coming)):
            self.stop(ticket, why)
        self._coming.clear()
        self._restart(self.settings)

    def change(self, settings: Settings) -> None:
        """But for its speed, that takes a new replica, as it would take a real server's restart."""
        now_ns, before = self._clock.simulated_ns(self.now_s), self.settings
        self._clock, self.settings = SlowClock(settings.slowdown, self.now_s, now_ns), settings
        if before.batching != settings.batching:
            self.switched_s = self.now_s
        if (before.scenario, before.batching) != (settings.scenario, settings.batching):
            self._restart(settings)

    def advance(self, now_s: float) -> None:
        """Does all that is due by then, each step in turn, with the times at which it was due."""
        self.now_s, clock = now_s, self._clock
        if (wakes_s := self.wakes_s) is not None and now_s - wakes_s > MOST_BEHIND_S:
            clock.since_s += now_s - wakes_s - MOST_BEHIND_S
        now_ns, replica = clock.simulated_ns(now_s), self._replica
        # Of those at one instant, a step's end comes first, then arrivals, and then a step's start.
        while (at_ns := self._next_ns) < now_ns:
            if replica.is_busy and replica.wakes_ns == at_ns:
                self._finish_step()
            elif self._coming and self._coming[0][0] == at_ns:
                replica.run_until(at_ns)
                self._arrive(heappop(self._coming)[2])
            else:
                replica.start_step()
                self._take_seats()
        replica.run_until(now_ns - 1)  # No step starts or ends, but the replica learns the time.

    @property
    def _next_ns(self) -> int:
        return min(self._replica.wakes_ns, self._coming[0][0] if self._coming else NEVER)

    def _start_replica(self, settings: Settings) -> None:
        scenario, batching = settings.scenario, settings.batching
        self.settings, self._gate = settings, Gate(scenario, batching)
        kind = kind_of(scenario, batching)
        self._replica = kind(scenario, batching, scheduler_of(scenario, batching))
        self._replica.run_until(self._clock.simulated_ns(self.now_s))
        self._requests: dict[Ticket, RequestState] = {}  # While they wait or have a slot.
        self._tickets: dict[RequestState, Ticket] = {}
        self._is_blocked = False  # Whether a newcomer must wait for someone to leave.

    def _restart(self, settings: Settings) -> None:
        """Those who were running go first. As after a preemption, their cache is computed again."""
        seats, queue = sorted(self.timeline.seats.items()), self.queue
        running = [seat.ticket for _, seat in seats if seat.activity != "padding"]
        self._blame_holders(running if self._is_blocked else (), self.now_s)
        self.timeline.seat({}, self.now_s)
        self._start_replica(settings)
        for ticket in dict.fromkeys(running + queue):
            self._add(ticket)

    def _arrive(self, ticket: Ticket) -> None:
        ticket.sent_s = self._clock.real_s(ticket.sent_ns)  # The speed may have changed since.
        self.on_arrival(ticket)
        self._add(ticket)

    def _add(self, ticket: Ticket) -> None:
        prompt = ticket.prompt_tokens + ticket.emitted
        output = ticket.output_tokens - ticket.emitted
        if not ticket.is_over and (why := self._gate.rejection(prompt, output)):
            self.stop(ticket, f"Under the new settings, this request cannot be served: {why}.")
        if not ticket.is_over:
            now_ns = self._replica.state.now_ns
            request = RequestState(ticket.id, now_ns, prompt, output, ticket.prefix)
            self._requests[ticket], self._tickets[request] = request, ticket
            self._replica.add(request)

    def _take_seats(self) -> None:
        state = self._replica.state
        seats = {each.slot: Seat(self._tickets[each], "padding") for each in state.padding}
        for request in state.running:
            activity: Activity = "generating" if request.decoders else "prefill"
            is_given = state.given(request)
            seats[request.slot] = Seat(self._tickets[request], activity if is_given else "stalled")
        self.timeline.seat(seats, self._clock.real_s(state.now_ns))
        is_full = not state.free_slots or state.batch.shortage is not None
        self._is_blocked = bool(seats) and (is_full or self.settings.batching == "static")

    def _finish_step(self) -> None:
        replica, seats = self._replica, self.timeline.seats.values()
        end_ns, state = replica.wakes_ns, replica.state
        end_s = self._clock.real_s(end_ns)
        replica.run_until(end_ns)
        replica.finishes_ns.clear()
        running = [seat.ticket for seat in seats if seat.activity != "padding"]
        if reading := [seat.ticket for seat in seats if seat.activity == "prefill"]:
            for ticket, hindrance in self._hindrances.items():
                hindrance.add_prompts(other for other in reading if other is not ticket)
        for ticket in running:
            self._emit(ticket, end_ns, end_s)
        if self._is_blocked:
            self._blame_holders([ticket for ticket in running if ticket.is_over], end_s)
        for ticket, _ in seats:
            if ticket.is_over and self._requests[ticket] not in state.padding:
                del self._tickets[self._requests.pop(ticket)]
        if not (state.running or state.waiting):
            self.timeline.seat({}, end_s)

    def _emit(self, ticket: Ticket, at_ns: int, at_s: float) -> None:
        request = self._requests[ticket]
        left = max(0, request.output_tokens - request.emitted)  # A last draft may go past the end.
        if ticket.stopped or not (tokens := ticket.output_tokens - left - ticket.emitted):
            return
        if not ticket.emitted:
            ticket.first_ns, ticket.first_s = at_ns, at_s
            self._hindrances.pop(ticket, None)
        ticket.emitted, ticket.last_s = ticket.emitted + tokens, at_s
        self._tell(ticket, tokens)

    def _blame_holders(self, leaving: Iterable[Ticket], now_s: float) -> None:
        for other in leaving:
            since_s = self._clock.real_s(self._requests[other].admitted_ns)
            for ticket, hindrance in self._hindrances.items():
                if (request := self._requests.get(ticket)) and request.is_waiting:
                    hindrance.add_holder(other, now_s - max(since_s, ticket.sent_s))

    @staticmethod
    def _tell(ticket: Ticket, tokens: int) -> None:
        if ticket.listener:
            ticket.listener(tokens)
        if ticket.is_over:
            ticket.listener = None  # A round keeps the ticket, but must not keep its connection.
