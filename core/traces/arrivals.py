"""From a column of times to arrivals. A unit that is in doubt is asked for, not guessed."""

from itertools import accumulate, compress
from typing import NamedTuple

from batchlab.core.traces import numbers
from batchlab.core.traces.choice import NO_ARRIVAL
from batchlab.core.traces.columns import Column
from batchlab.core.traces.dates import dates_ns, is_date
from batchlab.core.traces.names import (
    DATES,
    MICROSECONDS,
    MILLISECONDS,
    NANOSECONDS,
    SECONDS,
    STEPS,
)
from batchlab.core.traces.text import FileError
from batchlab.core.words import duration

_PER_SECOND = {SECONDS: 1, MILLISECONDS: 10**3, MICROSECONDS: 10**6, NANOSECONDS: 10**9}
# Times are read as integers: nanoseconds, or billionths of a step.
DECIMALS = {SECONDS: 9, MILLISECONDS: 6, MICROSECONDS: 3, NANOSECONDS: 0, STEPS: 9}
# About three years. The simulator keeps its clock in 64 bits, which hold ninety times as much.
LONGEST_SPAN = 10**17
_EPOCH_S = (1.5e9, 2.5e9)  # Unix time, from 2017 to 2049.
_ODDLY_SHORT_GAP_S, _ODDLY_LONG_GAP_S = 0.02, 60  # Between requests, on average.
_TOO_FEW_MS = 5  # For a real service.
_CHOOSE_UNIT = "choose s, ms, us or ns as its unit"


class Clock(NamedTuple):
    """What is known of a column's unit before it is read, the surest first."""

    chosen: str = ""
    named: str = ""
    usual: str = ""  # In the file's format.
    has_delays: bool = False
    has_gaps: bool = False  # Each time is then counted from the row before.


class Arrivals(NamedTuple):
    times: tuple[int, ...]  # Of the usable rows, counted from the earliest.
    unit: str
    doubt: str
    earliest: int  # On the file's own clock.


def epoch_unit(first: float, last: float) -> str:
    """The unit in which both numbers are Unix times of one trace, if there is one."""
    for unit, per_s in _PER_SECOND.items():
        if _EPOCH_S[0] < first / per_s <= last / per_s < _EPOCH_S[1]:
            return unit
    return ""


def read_arrivals(column: Column, clock: Clock, mark: str, usable: list[bool]) -> Arrivals:
    unit, doubt = clock.chosen or clock.named or clock.usual or SECONDS, ""
    if is_date(next(filter(None, compress(column.cells, usable)), "")):
        unit = DATES
    times = _times(column, unit, clock, mark, usable)
    first, last = min(times), max(times)
    if first == last and len(times) > 1 and (unit == DATES or not (clock.named or clock.usual)):
        doubt = "All arrive at one moment; to generate arrivals, choose none as their column."
    elif first < last and unit in _PER_SECOND and not clock.chosen:
        presumed, scale = unit, 10 ** DECIMALS[unit]
        fractions = any(time % scale for time in times)
        unit, doubt = _judged(column, clock, first / scale, last / scale, len(times), fractions)
        if unit != presumed:
            times = _times(column, unit, clock, mark, usable)
            first, last = min(times), max(times)
    if last - first > LONGEST_SPAN:
        rows = list(compress(range(len(usable)), usable))
        span = "100 million steps" if unit == STEPS else "three years"
        earliest = f"{column.place_noun} {column.places[rows[times.index(first)]]:,}"
        problem = f"is more than {span} after the arrival in {earliest}"
        if unit in _PER_SECOND:
            problem += f"; if that is wrong, {_CHOOSE_UNIT}"
        choice = f"arrival={column.name}:UNIT" if unit in _PER_SECOND else ""
        raise column.error(rows[times.index(last)], problem, choice)
    return Arrivals(tuple(time - first for time in times), unit, doubt, first)


def _times(column: Column, unit: str, clock: Clock, mark: str, usable: list[bool]) -> list[int]:
    if unit == DATES:
        read = dates_ns(column)
    else:
        read = [numbers.scaled(cell, mark, DECIMALS[unit]) for cell in column.cells]
    if clock.has_gaps and numbers.is_missing(column.cells[0]):
        read[0] = 0
    cure, choice = "choose another arrival column, or none", f"arrival={NO_ARRIVAL}"
    for row in (row for row, time in enumerate(read) if time is None):
        if not numbers.is_missing(column.cells[row]):
            stated = clock.chosen or clock.named or clock.usual
            wanted = f"a number of {unit}" if stated else "a date with a time, or a number"
            raise column.error(row, f"is not {wanted}; {cure}", choice)
        if usable[row]:
            delays = ", and multi-turn delays are not supported" if clock.has_delays else ""
            lack = "is no time" if column.cells[row] else "a request needs an arrival time"
            raise column.error(row, f"{lack}{delays}; {cure}", choice)
    if clock.has_gaps:
        read = [*accumulate(time or 0 for time in read)]
    return [time for time in compress(read, usable) if time is not None]


def _judged(
    column: Column, clock: Clock, first: float, last: float, count: int, fractions: bool
) -> tuple[str, str]:
    """The unit, and what the user should know about it."""
    gap, epoch = (last - first) / (count - 1), epoch_unit(first, last)
    unit = clock.named or clock.usual
    # Other files borrow a format's names, so its usual unit is less sure than one in the name.
    borrowed = clock.usual and not clock.named
    is_unix = epoch and (not unit or (borrowed and gap / _PER_SECOND[epoch] < _ODDLY_LONG_GAP_S))
    if is_unix and epoch != unit:
        return epoch, "The unit is inferred from the size of a Unix time."
    if not unit or (borrowed and unit != SECONDS and fractions and gap < _TOO_FEW_MS):
        raise FileError(
            f"the unit of its column {column.name} is in doubt, with requests {gap:,.3g} apart on "
            f"average, so {_CHOOSE_UNIT}",
            f"arrival={column.name}:UNIT",
        )
    gap_s = gap / _PER_SECOND[unit]
    too_short = borrowed and unit != SECONDS and gap_s < _ODDLY_SHORT_GAP_S
    if not (too_short or gap_s > _ODDLY_LONG_GAP_S or epoch not in ("", unit)):
        return unit, ""
    return unit, (
        f"The unit is in doubt: it puts requests {duration(gap_s * 1000)} apart on average; "
        "if that is wrong, choose another."
    )
