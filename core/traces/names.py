"""What a column's name means, by the table in known.toml."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from batchlab.core.traces.tables import LONGEST_NAME

SECONDS, MILLISECONDS = "seconds", "milliseconds"
MICROSECONDS, NANOSECONDS = "microseconds", "nanoseconds"
DATES, STEPS = "dates", "base steps"


class Format(NamedTuple):
    name: str
    prompt: str
    output: str = ""
    arrival: str = ""
    unit: str = ""
    markers: Sequence[str] = ()
    filled: str = ""  # A column that must hold more than zeros.
    gaps: bool = False  # Whether an arrival is counted from the one before.


class Name(NamedTuple):
    """`metrics.Arrival time (ms)` is within `metrics`, and its key is `arrivaltime`."""

    within: list[str]
    key: str
    unit: str


_KNOWN = tomllib.loads(files("batchlab.core.traces").joinpath("known.toml").read_text("utf-8"))
FORMATS = [Format(**fields) for fields in _KNOWN["formats"]]
PARTS: dict[str, str] = _KNOWN["parts"]
UNITS: dict[str, str] = {word: unit for unit, words in _KNOWN["units"].items() for word in words}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+")
_WRAPPER = re.compile(r"\.(int|double|string)?_?value$", re.IGNORECASE)  # Around a number.


def parsed(name: str) -> Name:
    parts = re.split(r"\.(?=\w)", re.sub("[µμ]", "u", _WRAPPER.sub("", name[:LONGEST_NAME])))
    *outer, last = ([word.lower() for word in _WORD.findall(part)] for part in parts)
    unit = next((word for word in reversed(last) if word in UNITS), "")
    if unit:
        last.remove(unit)
    return Name([*map("".join, outer)], "".join(last), UNITS.get(unit, ""))


def rank(key: str, meaning: str) -> int:
    """Which of the patterns for this meaning the key fits first, from 1; or 0 if none."""
    return next((at for at, each in enumerate(_patterns(meaning), 1) if each.fullmatch(key)), 0)


def means(name: str, meaning: str) -> bool:
    return bool(rank(parsed(name).key, meaning))


def length_rank(name: str, side: str) -> tuple[int, int] | None:
    """How well the name fits the tokens of the `prompt` or the `output`; the lowest is the best."""
    within, key, unit = parsed(name)
    if unit or any(rank(outer, "not_lengths") for outer in within):
        return None
    # The object around it may hold half of the name, as in `input.tokens`.
    found = [*filter(None, (rank(key, side), rank("".join(within[-1:]) + key, side)))]
    return (min(found), len(within)) if found else None


@cache
def _patterns(meaning: str) -> list[re.Pattern[str]]:
    parts = {name: f"(?:{part})" for name, part in PARTS.items()}
    return [re.compile(pattern.format(**parts)) for pattern in _KNOWN["names"][meaning]]
