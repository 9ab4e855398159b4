"""From a column of times to arrivals. Where nothing states the unit, the numbers must tell it."""

import math
from itertools import compress
from typing import NamedTuple

from batchlab.core.traces import numbers
from batchlab.core.traces.choice import NO_ARRIVAL, option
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
# Units are a thousand times apart, so these need only be right to within thirty times.
_TYPICAL_GAP_S, _TYPICAL_DURATION_S = 0.6, 3
_ODDLY_SHORT_GAP_S, _ODDLY_LONG_GAP_S = 0.02, 60
_TOO_FEW_MS = 5  # Between requests, for a real service.
_SHORTEST_GUESSED_GAP_S = 0.0001


class Clock(NamedTuple):
    """What is known of a column's unit before it is read, the surest first."""

    chosen: str = ""
    named: str = ""
    usual: str = ""  # In the file's format.
    duration: float = 0  # Of a typical request, in the column's own unit.
    has_delays: bool = False


class Arrivals(NamedTuple):
    times: tuple[int, ...]  # Of the usable rows, counted from the earliest.
    unit: str
    doubt: str
    earliest: int  # On the file's own clock.


def epoch_unit(first: float, last: float) -> str:
    """The unit in which both numbers are Unix times of one trace, if there is one."""
    for unit, per_s in _PER_SECOND.items():
        if _EPOCH_S[0] < first / per_s < _EPOCH_S[1] and (last - first) / per_s < 1e8:
            return unit
    return ""


def read_arrivals(column: Column, clock: Clock, mark: str, usable: list[bool]) -> Arrivals:
    unit, doubt = clock.chosen or clock.named or clock.usual or SECONDS, ""
    if is_date(next(filter(None, compress(column.cells, usable)), "")):
        unit = DATES
    times = _times(column, unit, clock, mark, usable)
    first, last = min(times), max(times)
    if first == last and len(times) > 1 and (unit == DATES or not (clock.named or clock.usual)):
        doubt = f"All arrive at one moment; {option(arrival=NO_ARRIVAL)} generates arrivals."
    elif first < last and unit in _PER_SECOND and not clock.chosen:
        presumed, scale = unit, 10 ** DECIMALS[unit]
        # No unit makes sense of a number that a float cannot hold.
        if max(-first, last) < 10**300:
            fractions = any(time % scale for time in times)
            unit, doubt = _judged(column, clock, first / scale, last / scale, len(times), fractions)
        if unit != presumed:
            times = _times(column, unit, clock, mark, usable)
            first, last = min(times), max(times)
    if last - first > LONGEST_SPAN:
        rows = list(compress(range(len(usable)), usable))
        span = "100 million steps" if unit == STEPS else "three years"
        earliest = f"{column.place_noun} {column.places[rows[times.index(first)]]:,}"
        cure = f"; if the unit is wrong, {_unit_cure(column)}" if unit in _PER_SECOND else ""
        raise column.error(
            rows[times.index(last)], f"is more than {span} after the arrival in {earliest}{cure}"
        )
    return Arrivals(tuple(time - first for time in times), unit, doubt, first)


def _times(column: Column, unit: str, clock: Clock, mark: str, usable: list[bool]) -> list[int]:
    if unit == DATES:
        read = dates_ns(column)
    else:
        read = [numbers.scaled(cell, mark, DECIMALS[unit]) for cell in column.cells]
    cure = f"choose another arrival column, or none ({option(arrival=NO_ARRIVAL)})"
    for row in (row for row, time in enumerate(read) if time is None):
        if not numbers.is_missing(column.cells[row]):
            stated = clock.chosen or clock.named or clock.usual
            wanted = f"a number of {unit}" if stated else "a date with a time, or a number"
            raise column.error(row, f"is not {wanted}; {cure}")
        if usable[row]:
            delays = ", and multi-turn delays are not supported" if clock.has_delays else ""
            lack = "is no time" if column.cells[row] else "a request needs an arrival time"
            raise column.error(row, f"{lack}{delays}; {cure}")
    return [time for time in compress(read, usable) if time is not None]


def _judged(
    column: Column, clock: Clock, first: float, last: float, count: int, fractions: bool
) -> tuple[str, str]:
    """The likeliest unit, and what the user should know about it."""
    gap, epoch = (last - first) / (count - 1), epoch_unit(first, last)
    unit, evidence = clock.named or clock.usual, ""
    # Other files borrow a format's names, so its usual unit yields to strong evidence.
    borrowed = clock.usual and not clock.named
    if epoch and epoch != unit and (borrowed or not unit):
        if gap / _PER_SECOND[epoch] < _ODDLY_LONG_GAP_S:
            return epoch, "The unit is inferred from the size of a Unix time."
        if not unit:
            unit, evidence = epoch, "the size of a Unix time"
    elif not unit:
        if gap < _SHORTEST_GUESSED_GAP_S and not clock.duration:
            raise FileError(
                f"the times in its column {column.name} are too close together to tell their "
                f"unit, so {_unit_cure(column)}"
            )
        unit, evidence = _by_pace(gap, clock)
    elif borrowed and fractions and unit != SECONDS and gap < _TOO_FEW_MS:
        unit, evidence = SECONDS, "the fractions and the gaps"
    gap_s = gap / _PER_SECOND[unit]
    too_short = borrowed and unit != SECONDS and gap_s < _ODDLY_SHORT_GAP_S
    if not (evidence or too_short or gap_s > _ODDLY_LONG_GAP_S or epoch not in ("", unit)):
        return unit, ""
    return unit, (
        f"The unit is {f'inferred from {evidence}' if evidence else 'in doubt'}: it puts requests "
        f"{duration(gap_s * 1000)} apart on average; if that is wrong, {_unit_cure(column)}."
    )


def _by_pace(gap: float, clock: Clock) -> tuple[str, str]:
    """The unit that brings the traffic nearest to what is typical."""
    # Durations vary less from one service to the next than gaps do, so they count twice.
    ratios = [gap / _TYPICAL_GAP_S, clock.duration / _TYPICAL_DURATION_S]
    logs = [math.log10(ratio) for ratio in (*ratios, ratios[1]) if ratio] or [0]
    power = sum(logs) / len(logs)
    unit = min(_PER_SECOND, key=lambda unit: abs(math.log10(_PER_SECOND[unit]) - power))
    return unit, "the gaps and the end times" if clock.duration else "the gaps"


def _unit_cure(column: Column) -> str:
    return f"choose s, ms, us or ns ({option(arrival=f'{column.name}:UNIT')})"
