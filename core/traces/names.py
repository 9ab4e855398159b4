"""What a column's name means, judged by its words: `usage.promptTokens`, `Arrival (ms)`.

A name counts only if each of its words is understood. So `max_output_tokens`, `cached_input_tokens`
and `time_to_first_token` are passed over without a list of all that a log may hold.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from batchlab.core.traces.tables import LONGEST_NAME

SECONDS, MILLISECONDS = "seconds", "milliseconds"
MICROSECONDS, NANOSECONDS = "microseconds", "nanoseconds"
DATES, STEPS = "dates", "base steps"


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


UNITS = {
    word: unit
    for unit, words in {
        SECONDS: "s sec secs second seconds",
        MILLISECONDS: "ms msec millis millisecond milliseconds",
        MICROSECONDS: "us usec micros microsecond microseconds",
        NANOSECONDS: "ns nsec nano nanos nanosecond nanoseconds",
    }.items()
    for word in words.split()
}

_SIDES = {
    "prompt": _set("prompt input in prefill"),
    "output": _set("output out completion generated generation gen decode candidates predicted"),
}
# Alone, these may be a request's number or a status code.
_LOOSE_SIDES = {"prompt": _set("request context query"), "output": _set("response answer new")}
_TOKENS, _LENGTHS = _set("token tokens tok toks usage"), _set("len lens length lengths")
_SEQUENCE, _PLANNED = _set("sequence seq"), _set("expected target requested")
_COUNTING = _set("num number n of count counts size request req actual native eval llm used")
_LENGTH_WORDS = _TOKENS | _LENGTHS | _SEQUENCE | _PLANNED | _COUNTING
_NOT_LENGTHS = _set("cost costs price pricing max limit limits cache cached config args summary")
_JARGON = {
    "isl": "input sequence length",
    "osl": "output sequence length",
    "token size": "output size",
    "eval count": "output count",
}

_ARRIVES = _set("arrival arrivals arrive arrived")
_QUEUED = _set("queued enqueue enqueued submit submitted received recv sent send issued")
_STARTS, _STAMPS = _set("start started begin"), _set("timestamp timestamps ts created datetime")
_CLOCK = _set("time times date at t offset epoch unix") | _STAMPS | frozenset(UNITS)
_ARRIVAL_WORDS = (
    _ARRIVES | _QUEUED | _STARTS | _CLOCK | _set("request requested req relative rel utc iso in")
)
_ENDS = _set("end ended finish finished completed completion done response")
_LATER = _ENDS | _set("first last token updated modified expires ack")
_GAPS = _set("delay gap inter interarrival interval delta")
_OTHER_UNITS = _set("min mins minute minutes hour hours day days step steps")
_DURATIONS = _set("latency duration ttft tpot itl per token tokens rate")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+")
_KNOWN = _LENGTH_WORDS.union(_ARRIVAL_WORDS, _LATER, *_SIDES.values(), *_LOOSE_SIDES.values())
_KNOWN_WORD = re.compile("|".join(sorted(_KNOWN - _set("s t n"), key=len, reverse=True)))


class Time(NamedTuple):
    """What a name says about times."""

    rank: tuple[int, ...]  # As the arrival; the lowest is the likeliest.
    unit: str
    surely_arrival: bool
    maybe_arrival: bool  # A bare `time` may also be how long each request took.
    never_arrival: bool
    is_end: bool
    is_delay: bool
    looks_like_time: bool


def length_rank(name: str, side: str) -> tuple[int, ...] | None:
    """How well the name fits the tokens of the `prompt` or the `output`; the lowest is the best."""
    *outer, last = _path(name)
    if outer and _LENGTH_WORDS.issuperset(last) and " ".join(last) not in _JARGON:
        last = outer.pop() + last  # As in `input.tokens`.
    if "usage" in last[:-1]:  # What comes before it is a path, as in `gen_ai_usage_input_tokens`.
        last = last[last.index("usage") :]
    words, around = _set(_JARGON.get(" ".join(last), " ".join(last))), _all(outer)
    sides = _SIDES[side] | _LOOSE_SIDES[side]
    if not words & sides or words - sides - _LENGTH_WORDS or around & _NOT_LENGTHS:
        return None
    loose, in_tokens = not words & _SIDES[side], bool((words | around) & _TOKENS)
    if loose and not (in_tokens or words & _LENGTHS):
        return None
    # A sequence's length includes reasoning tokens, which a count beside it may leave out.
    clues = (words & _SEQUENCE, in_tokens, not loose, words & _LENGTHS)
    return (bool(words & _PLANNED), *(not clue for clue in clues), len(outer), len(words))


def time_meaning(name: str) -> Time:
    *outer, last = _path(name)
    words = frozenset(last)
    unit = _unit(last)
    understood = bool(words) and words <= _ARRIVAL_WORDS
    event = words & (_ARRIVES | _QUEUED | _STARTS)
    kinds = (not words & kind for kind in (_ARRIVES, _QUEUED, _STARTS, _STAMPS))
    return Time(
        rank=(not understood, len(outer), bool(_all(outer) & _LATER), *kinds, not unit),
        unit=unit,
        surely_arrival=understood and bool(words & (_ARRIVES | _STARTS | _STAMPS | {"at"})),
        maybe_arrival=bool(words & _CLOCK and (understood or event)),
        never_arrival=bool(words & (_LATER | _GAPS | _DURATIONS | _OTHER_UNITS)),
        is_end=bool(words & _ENDS) and words - _ENDS <= _ARRIVAL_WORDS - _STARTS,
        is_delay=words - UNITS.keys() == {"delay"},
        looks_like_time=bool(words & (_CLOCK | _ARRIVES | _GAPS)) and not words & _DURATIONS,
    )


def event_and_unit(name: str) -> tuple[str, str]:
    """What a time's name says besides that it is a time: `first_token_ms` gives `firsttoken`."""
    words = _path(name)[-1]
    event = "".join(word for word in words if word not in _CLOCK | {"request", "in"})
    return event, _unit(words)


def _unit(words: list[str]) -> str:
    return next((UNITS[word] for word in reversed(words) if word in UNITS), "")


def _path(name: str) -> list[list[str]]:
    """The words of each dotted part, without the `.value` in which some tools wrap a number."""
    name = re.sub(r"\.(int|double|string)?_?value$", "", name[:LONGEST_NAME], flags=re.IGNORECASE)
    parts = re.split(r"\.(?=\w)", re.sub("[µμ]", "u", name))
    return [[word for run in _WORD.findall(part) for word in _split(run.lower())] for part in parts]


def _split(run: str) -> list[str]:
    """Databases drop the capitals that kept words apart: `starttime`."""
    words: list[str] = _KNOWN_WORD.findall(run)
    return words if "".join(words) == run else [run]


def _all(parts: Iterable[list[str]]) -> frozenset[str]:
    return frozenset(word for part in parts for word in part)
