"""Everything that one `batchlab live` holds, and the timer that keeps it going."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from random import Random

from batchlab.app.live.options import LECTURERS_OPTIONS
from batchlab.app.live.phones import Phone, Phones, PhoneView
from batchlab.app.live.rounds import MOST_ROUNDS, Round
from batchlab.app.live.server import LiveServer, Settings
from batchlab.app.live.ticket import Ticket
from batchlab.core.errors import InputError
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.presentation.drawing import REQUEST_COLOURS
from batchlab.core.presentation.timeline.answers import answer_of
from batchlab.core.words import counted

MOST_MADE_UP = 1000
LONGEST_TEXT = 200  # In words. A longer answer goes round.

now_s = time.perf_counter  # On Windows, the event loop's own clock ticks only every 16 ms.


class Room:
    def __init__(self, settings: Settings, made_up: Traffic) -> None:
        self.server = LiveServer(settings, now_s())
        self.server.on_arrival = self._record
        self.phones = Phones()
        self.rounds: deque[Round] = deque(maxlen=MOST_ROUNDS)
        self.projectors: set[Callable[[], None]] = set()  # Each one's way to redraw.
        self._made_up, self._chance = made_up, Random(settings.scenario.seed)
        self._calls = 0
        self._places: dict[Ticket, int] | None = None  # In the queue, once someone has asked.
        self._told: dict[Phone, object] = {}  # Where each busy phone was last shown to be.
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def up_to_date(self) -> Iterator[LiveServer]:
        """For whoever changes something: first the time passes, and afterwards the timer is set."""
        wakes_s = self.server.wakes_s
        self.server.advance(now_s())
        if self.server.wakes_s != wakes_s:  # New words are on their way, and so go out first.
            asyncio.get_running_loop().call_soon(self._redraw)
        try:
            yield self.server
        finally:
            self._places = None
            self._set_timer()

    def ask(self, phone: Phone, kind: str) -> None:
        with self.up_to_date() as server:
            phone.ask(kind, server, self._chance)
        self._told.setdefault(phone)

    def view_of(self, phone: Phone) -> PhoneView:
        return phone.view(self.server, self._place_of(phone))

    def call(self, prompt_tokens: int, output_tokens: int) -> Ticket:
        """A request from a program. Its listener may be set until the caller next awaits."""
        name = f"Call {self._calls + 1}"
        ticket = _ticket(name, name.lower(), self._calls, prompt_tokens, output_tokens)
        with self.up_to_date() as server:
            server.send(ticket)
        self._calls += 1
        return ticket

    def draw_a_length(self) -> int:
        """For a program that does not say how long an answer it wants."""
        return self._chance.choice(self._made_up.output_tokens)

    def set(self, name: str, raw: object) -> None:
        value = LECTURERS_OPTIONS[name].parse(raw)
        with self.up_to_date() as server:
            if name in ("batching", "slowdown"):
                settings = replace(server.settings, **{name: value})  # type: ignore[arg-type]
            else:
                scenario = server.settings.scenario.replace(**{name: value})
                settings = replace(server.settings, scenario=scenario)
            server.change(settings)
            for each in self.rounds:
                each.note_change(settings, server.now_s)

    def start_round(self) -> None:
        """One with no request makes way, and gives the new one its number."""
        if last := self.rounds[-1] if self.rounds else None:
            last.look_at_the_time(now_s())
        if last and not last.is_over:
            return
        if last and not last.tickets:
            self.rounds.pop()
        number = last.number + bool(last.tickets) if last else 1
        with self.up_to_date() as server:
            self.rounds.append(Round(number, server.now_s, [server.settings]))

    def end_round(self) -> None:
        with self.up_to_date():
            if self.rounds:
                self.rounds[-1].is_over = True

    def add_traffic(self) -> None:
        """The same each time, so that two rounds can be compared. Any that cannot fit stay away."""
        traffic, refusals = self._made_up, []
        order = sorted(range(len(traffic)), key=traffic.arrival_ns.__getitem__)[:MOST_MADE_UP]
        with self.up_to_date() as server:
            server.check_room_for(len(order))
            for request in order:
                name = traffic.name(request)
                lengths = traffic.prompt_tokens[request], traffic.output_tokens[request]
                ticket = _ticket(name, f"made-up request {name}", request, *lengths)
                ticket.prefix = traffic.prefix(request)
                try:
                    server.send(ticket, after_ns=traffic.arrival_ns[request])
                except InputError as error:
                    refusals.append(str(error))
        if refusals:
            left_out = counted(len(refusals), "request")
            raise InputError(f"{left_out} had to be left out. {refusals[0]}")

    def clear(self) -> None:
        with self.up_to_date() as server:
            server.stop_all("The lecturer has cleared the server.")

    def _record(self, ticket: Ticket) -> None:
        if self.rounds:
            self.rounds[-1].record(ticket)

    def _place_of(self, phone: Phone) -> int | None:
        if self._places is None:
            self._places = {ticket: place for place, ticket in enumerate(self.server.queue)}
        return self._places.get(phone.ticket) if phone.ticket else None

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if (wakes_s := self.server.wakes_s) is not None:
            self._timer = asyncio.get_running_loop().call_later(wakes_s - now_s(), self._wake)

    def _wake(self) -> None:
        with self.up_to_date():
            pass

    def _redraw(self) -> None:
        """The projectors, and the phones whose request has moved."""
        seated = {seat.ticket: seat for seat in self.server.timeline.seats.values()}
        for phone, before in list(self._told.items()):
            seat = seated.get(phone.ticket) if phone.ticket else None
            self._told[phone] = where = self._place_of(phone), seat
            if where != before or (seat and seat.activity == "prefill"):
                phone.redraw()
            if not (phone.is_busy or seat):
                del self._told[phone]
        for redraw in self.projectors:
            redraw()


def _ticket(
    name: str, described: str, number: int, prompt_tokens: int, output_tokens: int
) -> Ticket:
    answer = answer_of(number, min(output_tokens, LONGEST_TEXT))
    return Ticket(name, described, answer, number % REQUEST_COLOURS, prompt_tokens, output_tokens)
