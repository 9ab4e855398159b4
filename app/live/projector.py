"""What the projector shows of the room, as it stands."""

import math
from collections.abc import Callable, Iterable
from typing import TypedDict

from batchlab.app.live.phones import in_seconds
from batchlab.app.live.room import Room
from batchlab.app.live.rounds import Round
from batchlab.app.live.server import LiveServer, Settings
from batchlab.app.live.ticket import Seat
from batchlab.core.presentation.views.blurbs import BATCHING
from batchlab.core.words import counted

MOST_WORDED_ROWS = 16  # Thinner rows have no room for words.
MOST_CHIPS = 24
LAST_WORDS = 12


class Chip(TypedDict):
    key: int
    name: str
    colour: int


class Slot(TypedDict):
    name: str
    colour: int | None
    activity: str
    text: str
    latest: str  # The word that came last, after the text.


class Card(TypedDict):
    key: int
    title: str
    settings: str
    requests: str
    median: str
    longest: str
    median_share: float  # Of the longest wait in any round.
    longest_share: float
    is_recording: bool
    link: str
    trace: str


class ProjectorView(TypedDict):
    headline: str
    blurb: str
    small_print: str
    phones: str
    values: dict[str, str]
    rows: int
    slots: list[Slot]
    span_s: float
    switch_age_s: float | None  # Of the last change of batching.
    # Slot, seconds since its start and its end, activity, colour and name.
    bars: list[tuple[int, float, float | None, str, int, str]]
    waiting: str
    queue: list[Chip]
    round_command: str
    round_label: str
    rounds: list[Card]


def projector_view(room: Room, now_s: float) -> ProjectorView:
    server = room.server
    settings, timeline, queue = server.settings, server.timeline, server.queue
    for each in room.rounds:
        each.look_at_the_time(now_s)
    slots = settings.scenario.slots
    bars = [bar for bar in timeline.bars(now_s) if bar.slot < slots]  # There may have been more.
    # Of very many slots, those that have not been used of late are left out.
    used = max([MOST_WORDED_ROWS, *(bar.slot + 1 for bar in bars)])
    rows = min(slots, math.ceil(used / 8) * 8)
    worded = range(rows if rows <= MOST_WORDED_ROWS else 0)
    command = "start" if all(each.is_over for each in room.rounds) else "end"
    deployment = settings.scenario.deployment
    shown = f" Showing {rows} of {slots:,} slots." if rows < slots else ""
    return {
        "headline": f"{settings.batching.title()} batching",
        "blurb": BATCHING[settings.batching],
        "small_print": f"Simulated: {deployment.model.label}, {speed(settings.slowdown)}. "
        f"The words are made up.{shown}",
        "phones": counted(len(room.phones.present), "phone"),
        "values": values_of(settings),
        "rows": rows,
        "slots": [_slot(server, timeline.seats.get(slot)) for slot in worded],
        "span_s": max(0.1, timeline.span_s(now_s)),
        "switch_age_s": None if server.switched_s is None else now_s - server.switched_s,
        "bars": [
            (slot, round(now_s - start, 3), end and round(now_s - end, 3), activity, colour, name)
            for slot, start, end, activity, colour, name in bars
        ],
        "waiting": f"{len(queue):,}",
        "queue": [{"key": t.id, "name": t.name, "colour": t.colour} for t in queue[:MOST_CHIPS]],
        "round_command": command,
        "round_label": f"{command.title()} round",
        "rounds": _cards(room.rounds, now_s),
    }


def values_of(settings: Settings) -> dict[str, str]:
    return {
        "batching": settings.batching,
        "slots": str(settings.scenario.slots),
        "chunk": str(settings.scenario.chunk),
        "slowdown": str(settings.slowdown),
    }


def speed(slowdown: float) -> str:
    if slowdown == 1:
        return "true speed"
    return f"{slowdown:g}× slower" if slowdown > 1 else f"{1 / slowdown:.3g}× faster"


def _slot(server: LiveServer, seat: Seat | None) -> Slot:
    if not seat:
        return {"name": "", "colour": None, "activity": "idle", "text": "idle", "latest": ""}
    (ticket, activity), latest = seat, ""
    if activity == "padding":
        text = "done, but blocked"
    elif ticket.stopped:
        text = "has left"
    elif activity == "prefill" and not ticket.is_over:
        text = f"reading the prompt: {server.read_share(ticket):.0%}"
    elif activity == "stalled":
        text = "waiting for its turn"
    else:
        last = ticket.emitted - 1
        text, latest = ticket.text(max(0, last - LAST_WORDS), last), ticket.text(last, last + 1)
    return {
        "name": ticket.name,
        "colour": ticket.colour,
        "activity": activity,
        "text": text,
        "latest": latest,
    }


def _cards(rounds: Iterable[Round], now_s: float) -> list[Card]:
    measured = [(each, each.waits(now_s)) for each in rounds]
    most_s = max((waits.longest_s or 0 for _, waits in measured), default=0) or 1
    everyones = [settings for each, _ in measured for settings in each.settings]
    return [
        {
            "key": each.number,
            "title": f"Round {each.number}: {_in_turn(each.settings, lambda s: s.batching)}",
            "settings": _differences(each.settings, everyones),
            "requests": counted(waits.requests, "request")
            + (f", {waits.waiting:,} still waiting" if waits.waiting else "")
            + (f"; ended at the limit of {each.limit}" if each.limit else ""),
            "median": in_seconds(waits.median_s),
            "longest": in_seconds(waits.longest_s),
            "median_share": (waits.median_s or 0) / most_s,
            "longest_share": (waits.longest_s or 0) / most_s,
            "is_recording": not each.is_over,
            "link": f"rounds/{each.number}" if each.is_over and waits.requests else "",
            "trace": f"rounds/{each.number}.csv" if each.is_over and waits.requests else "",
        }
        for each, waits in measured
    ]


def _differences(own: list[Settings], everyones: list[Settings]) -> str:
    """The slots, and whatever else is not the same in all rounds."""
    slots, *others = (
        lambda each: counted(each.scenario.slots, "slot"),
        lambda each: f"chunk {each.scenario.chunk or 'off'}",
        lambda each: speed(each.slowdown),
    )
    differing = [wording for wording in others if len(set(map(wording, everyones))) > 1]
    return ", ".join(_in_turn(own, wording) for wording in (slots, *differing))


def _in_turn(settings: list[Settings], wording: Callable[[Settings], str]) -> str:
    first, *later = dict.fromkeys(map(wording, settings))
    return f"{first}, then others" if later[1:] else ", then ".join([first, *later])
