"""The students' phones: their made-up names, what they ask, and what they are shown."""

import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import TypedDict

from batchlab.app import resources
from batchlab.app.live.hindrance import Hindrance
from batchlab.app.live.server import LiveServer
from batchlab.app.live.ticket import Activity, Ticket
from batchlab.core import words
from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.traffic import NS_PER_MS

_TABLE = tomllib.loads(resources.read("live", "phones.toml"))
KINDS, _COLOURS, _ANIMALS = _TABLE["kinds"], _TABLE["colours"], _TABLE["animals"]
MOST_PHONES = 500
MOST_EARLIER = 3


class PhoneView(TypedDict):
    name: str
    colour: int
    state: Activity | str  # Or else "ready" or "waiting".
    is_busy: bool
    status: str
    question: str
    answer: str
    due_s: float  # When the latest word was, by the server's clock. The benchmark reads it.
    wait: str
    about_the_wait: list[str]
    earlier: list[str]


@dataclass(eq=False)
class Phone:
    number: int
    screens: set[Callable[[], None]] = field(default_factory=set)  # Each tab's way to redraw.
    ticket: Ticket | None = None
    _question: str = ""
    _hindrance: Hindrance = field(default_factory=Hindrance)
    _earlier: list[str] = field(default_factory=list)

    @property
    def colour(self) -> int:
        return self.number % len(_COLOURS)

    @property
    def name(self) -> str:
        return f"{_COLOURS[self.colour]} {_ANIMALS[self.number % len(_ANIMALS)]}"

    @property
    def is_busy(self) -> bool:
        return bool(self.ticket and not self.ticket.is_over)

    def ask(self, kind: str, server: LiveServer, chance: Random) -> None:
        """A press does nothing while a request is under way."""
        if self.is_busy:
            return
        question, *sentences = chance.choice(KINDS[kind]["texts"])
        length = chance.randint(KINDS[kind]["least_sentences"], len(sentences))
        answer, prompt_tokens = " ".join(sentences[:length]).split(), KINDS[kind]["prompt_tokens"]
        described = f"{self.name}’s {kind}"
        ticket = Ticket(self.name, described, answer, self.colour, prompt_tokens, len(answer))
        ticket.listener, hindrance = lambda tokens: self.redraw(), Hindrance()
        server.send(ticket, hindrance)
        if self.ticket and self.ticket.emitted:
            self._earlier = [in_seconds(self.ticket.wait_s(0)), *self._earlier][:MOST_EARLIER]
        self.ticket, self._question, self._hindrance = ticket, question, hindrance

    def redraw(self) -> None:
        for screen in self.screens:
            screen()

    def view(self, server: LiveServer, place: int | None) -> PhoneView:
        """`place` is that in the queue, from 0."""
        ticket, (state, status) = self.ticket, self._status(server, place)
        is_timed = ticket and (ticket.emitted or not ticket.stopped)
        return {
            "name": self.name,
            "colour": self.colour,
            "state": state,
            "is_busy": self.is_busy,
            "status": status,
            "question": self._question,
            "answer": ticket.text(0, ticket.emitted) if ticket else "",
            "due_s": ticket.last_s if ticket else 0,
            "wait": in_seconds(ticket.wait_s(server.now_s)) if ticket and is_timed else "",
            "about_the_wait": self._about_the_wait(ticket) if ticket and ticket.emitted else [],
            "earlier": self._earlier,
        }

    def _status(self, server: LiveServer, place: int | None) -> tuple[str, str]:
        if not (ticket := self.ticket):
            return "ready", "Ask the server something, and find your name on the big screen."
        seats = ((n, seat) for n, seat in server.timeline.seats.items() if seat.ticket is ticket)
        slot, seat = next(seats, (0, None))
        if ticket.is_over:
            if seat and seat.activity == "padding":
                return "padding", f"Done, but slot {slot} stays blocked until its batch ends."
            return "ready", ticket.stopped or "Done. Ask again if you like."
        if place is not None:
            return "waiting", _in_the_queue(place, server, was_preempted=ticket.emitted > 0)
        if not seat:
            return "waiting", "Your request is on its way."
        doing = {
            "prefill": f"The server is reading your prompt: {server.read_share(ticket):.0%}.",
            "generating": "The server is writing, a word in each step.",
            "stalled": "It is another request’s turn.",
        }[seat.activity]
        if seat.activity == "generating" and server.settings.scenario.draft_tokens:
            doing = "The server is writing."
        return seat.activity, f"You have slot {slot}. {doing}"

    def _about_the_wait(self, ticket: Ticket) -> list[str]:
        true_ms = (ticket.first_ns - ticket.sent_ns) / NS_PER_MS
        return [
            f"That is your time to first token (TTFT). At true speed: {words.duration(true_ms)}.",
            self._hindrance.sentence,
        ]


class Phones:
    """By the secret in each one's cookie, so that it comes back to its name."""

    def __init__(self) -> None:
        self._by_secret: dict[str, Phone] = {}  # Those that came longest ago are first.

    @property
    def present(self) -> list[Phone]:
        return [phone for phone in self._by_secret.values() if phone.screens]

    def of(self, secret: str) -> Phone:
        phone = self._by_secret.pop(secret, None) or Phone(self._free_number())
        self._by_secret[secret] = phone
        return phone

    def _free_number(self) -> int:
        if len(self._by_secret) < MOST_PHONES:
            return len(self._by_secret)
        for secret, phone in self._by_secret.items():
            if not (phone.screens or phone.is_busy):
                return self._by_secret.pop(secret).number
        raise TooLargeError(f"The room is full: {MOST_PHONES} phones have joined.")


def in_seconds(wait_s: float | None) -> str:
    if wait_s is None:
        return words.NO_VALUE
    return f"{wait_s:.2f} s" if wait_s < 0.095 else f"{words.number(wait_s)} s"


def _in_the_queue(place: int, server: LiveServer, was_preempted: bool) -> str:
    again = "You lost your slot for now. " if was_preempted else ""
    settings = server.settings
    if settings.batching == "continuous" and "shortest" in str(settings.scenario.scheduler):
        return f"{again}You are in the queue, where the shortest goes first."
    return f"{again}You are number {place + 1:,} in the queue."
