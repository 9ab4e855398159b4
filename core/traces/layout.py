"""Which columns to read: the user's choice, or a known format's, or those whose names fit best."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.traces import names, numbers
from batchlab.core.traces.arrivals import Clock, epoch_unit
from batchlab.core.traces.choice import NO_ARRIVAL, Choice, find, name_and_unit
from batchlab.core.traces.columns import MOST_JUDGED_COLUMNS, Source
from batchlab.core.traces.dates import is_date
from batchlab.core.traces.names import FORMATS, MILLISECONDS, SECONDS, STEPS, Format
from batchlab.core.traces.tables import column_key, position
from batchlab.core.traces.text import FileError
from batchlab.core.words import listed

_SIDES = ("prompt", "output")
_OWN_TIMES = {"arrival_ms": MILLISECONDS, "arrival_s": SECONDS, "arrival_step": STEPS}
_SUMMARY_ONLY = (
    "; a benchmark needs --save-detailed (vLLM) or --output-details (SGLang) to list them"
)
_TIME_OF_DAY = re.compile(r"(.{6,30}[T ])?\d\d?:\d\d")

Ranks = dict[int, tuple[int, ...]]  # By position, how well a column fits; the lowest is the best.


class Layout(NamedTuple):
    """How to read one file."""

    format: str  # Empty if it is none of the published ones.
    positions: list[int]  # Of the prompt, the output and, if there is one, the arrival.
    clock: Clock
    notes: list[str]


def has_lengths(header: Sequence[str], choice: Choice) -> bool:
    """Whether these could be a trace's columns, going by the names alone."""
    return all(
        find(header, chosen) is not None if chosen else _named_like(header, side)
        for side, chosen in zip(_SIDES, choice[:2], strict=True)
    )


def is_surely_arrival(name: str) -> bool:
    return names.means(name, "arrival") and not names.means(name, "arrival_or_duration")


def layout_of(source: Source, choice: Choice) -> Layout:
    header, formats = source.header, _formats(source)
    notes: list[str] = []
    positions = _lengths(source, choice, formats, notes)
    taken = {column_key(header[at]) for at in positions}
    known = next((each for each in formats if _keys(each.prompt, each.output) <= taken), None)
    units = _OWN_TIMES | {each.arrival: each.unit for each in formats[:1] if each.arrival}
    standard = {column_key(name): unit for name, unit in units.items()}
    name, unit = name_and_unit(choice.arrival, header)
    if choice.arrival.lower() == NO_ARRIVAL:
        arrival = None
        notes.append("Any times in the file were left unused, as chosen.")
    else:
        arrival = chosen_in(header, name) if name else _arrival(source, [*units], positions, notes)

    roles = [] if known and known.output else [*zip(("prompts", "outputs"), positions, strict=True)]
    delay = _delay(header)
    clock = Clock()
    if arrival is not None:
        positions.append(arrival)
        usual = standard.get(column_key(header[arrival]))
        named = STEPS if usual == STEPS else names.parsed(header[arrival]).unit
        gaps = _keys(header[arrival]) <= _keys(*(each.arrival for each in FORMATS if each.gaps))
        clock = Clock(unit, named, usual or "", bool(delay), gaps and bool(usual))
        roles += [("arrivals", arrival)] if usual is None or name else []
    if roles:
        sources = [f"{role} from {quoted(header[at], 80)}" for role, at in roles]
        notes.insert(0, f"Took {listed(sources)}.")
    if delay:
        notes.append(f"{quoted(delay)} was ignored, as multi-turn delays are not supported.")
    return Layout(known.name if known else "", positions, clock, notes)


def _formats(source: Source) -> list[Format]:
    keys = _keys(*source.header)
    return [
        each
        for each in FORMATS
        if _keys(each.prompt, each.output, each.filled, *each.markers) <= keys
        if not each.filled or any(_values(source.sample(chosen_in(source.header, each.filled))))
    ]


def _keys(*columns: str) -> set[str]:
    return set(map(column_key, filter(None, columns)))


def chosen_in(header: Sequence[str], name: str) -> int:
    found = find(header, name)
    if found is None:
        raise FileError(f"it has no column {quoted(name, 80)}; it has {_some(header, 12)}")
    return found


def _lengths(source: Source, choice: Choice, formats: list[Format], notes: list[str]) -> list[int]:
    header = source.header
    positions, missing = [], []
    for side, chosen in zip(_SIDES, choice[:2], strict=True):
        standard = dict.fromkeys(filter(None, (getattr(each, side) for each in formats)))
        if chosen:
            positions.append(chosen_in(header, chosen))
        elif (found := _standard(header, standard, side)) is not None:
            positions.append(found)
        elif ranks := {
            at: rank for at, rank in _named_like(header, side).items() if _counts(source.sample(at))
        }:
            positions.append(_best(source, ranks, side, f"{side} lengths", notes))
        else:
            missing.append(side)
    if missing:
        raise FileError(
            f"none of its columns ({_some(header, 8)}) is known to count {' or '.join(missing)} "
            f"tokens{_SUMMARY_ONLY if 'completed' in header else ''}; choose which does",
            ",".join(f"{side}=NAME" for side in missing),
        )
    return positions


def _standard(header: Sequence[str], standard: Iterable[str], role: str) -> int | None:
    """Where the column is that a format names for this role."""
    found = [name for name in standard if position(header, name) is not None]
    if len(found) > 1:
        raise _two_readings(found, role)
    return position(header, found[0]) if found else None


def _best(source: Source, ranks: Ranks, role: str, noun: str, notes: list[str]) -> int:
    """The column of the lowest rank. One that repeats its values is no rival."""
    header, (best, *others) = source.header, sorted(ranks, key=ranks.__getitem__)
    rivals = [at for at in others if source.sample(at) != source.sample(best)]
    if rivals and ranks[rivals[0]] == ranks[best]:
        raise _two_readings([header[best], header[rivals[0]]], role)
    if rivals:
        notes.append(f"Other {noun} were left unused: {_some([header[at] for at in rivals])}.")
    return best


def _two_readings(columns: list[str], role: str) -> FileError:
    problem = f"it has both {columns[0]} and {columns[1]}, so choose one as the {role}"
    return FileError(problem, f"{role}={columns[0]}")


def _named_like(header: Sequence[str], side: str) -> Ranks:
    judged = enumerate(header[:MOST_JUDGED_COLUMNS])
    return {at: rank for at, name in judged if (rank := names.length_rank(name, side))}


def _counts(cells: list[str]) -> bool:
    """Whether these are numbers, since `prompt` may as well hold the prompt itself."""
    filled = [cell for cell in cells if not numbers.is_missing(cell)]
    return not cells or 2 * len(_values(filled)) > len(filled)


def _arrival(source: Source, standard: list[str], taken: list[int], notes: list[str]) -> int | None:
    header = source.header
    if (found := _standard(header, standard, "arrival")) is not None:
        return found
    ranks: Ranks = {}
    time_like = []
    for at, name in enumerate(header[:MOST_JUDGED_COLUMNS]):
        cells = [*filter(None, source.sample(at))]
        if at in taken or not cells:
            continue
        within, key, _ = names.parsed(name)
        if _holds_arrivals(name, cells):
            rank = names.rank(key, "arrival")
            ranks[at] = (len(set(cells)) == 1, not rank, len(within), rank)
        elif names.means(name, "some_time") or _TIME_OF_DAY.match(cells[0]) or _are_unix(cells):
            time_like.append(name)
    if ranks:
        return _best(source, ranks, "arrival", "times", notes)
    if time_like:
        notes.append(
            f"No column is clearly the arrival, so {_some(time_like)} went unused; "
            "to use one, choose it."
        )
    return None


def _holds_arrivals(name: str, cells: list[str]) -> bool:
    if is_surely_arrival(name):
        return any(map(str.isdigit, "".join(cells)))
    if names.means(name, "after_the_arrival") or len(set(cells)) == 1:
        return False
    if any(map(is_date, cells)) or (names.means(name, "some_time") and _are_unix(cells)):
        return True
    # Arrivals mostly rise from row to row, where durations go up and down.
    rises = [before <= after for before, after in pairwise(_values(cells))]
    return names.means(name, "arrival") and sum(rises) >= 0.8 * len(rises) > 0


def _are_unix(cells: list[str]) -> bool:
    values = _values(cells)
    return bool(values and epoch_unit(min(values), max(values)))


def _values(cells: list[str]) -> list[float]:
    return [value for value in map(numbers.rough, cells) if value is not None]


def _delay(header: Sequence[str]) -> str:
    """The column of pauses between the turns of a session, if there is one."""
    if not any(re.search("session|conversation|turn", name, re.IGNORECASE) for name in header):
        return ""
    judged = header[:MOST_JUDGED_COLUMNS]
    return next((name for name in judged if names.parsed(name).key == "delay"), "")


def _some(columns: Sequence[str], most: int = 3) -> str:
    return listed([quoted(name, 60) for name in columns], most)
