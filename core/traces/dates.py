"""Columns of dates, to the nanosecond. `datetime` alone would stop at the microsecond."""

import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache

from batchlab.core.inputs.traffic import NS_PER_S
from batchlab.core.traces.columns import Column
from batchlab.core.traces.numbers import is_missing

_MOMENT = re.compile(
    r"(.{6,30}?[T ]\d\d?:\d\d)(?::([0-5]\d|60)(?:[.,](\d{1,18}))?)?([ AP+Z\-UG].{0,12})?",
    re.ASCII | re.IGNORECASE,
)
_MINUTE = re.compile(r"(\w+)[-/. ]+(\w+)[-/., ]+(\d+),? *[T ](\d+):([0-5]\d)", re.ASCII | re.I)
_SUFFIX = re.compile(r" ?([AP]M)? ?(Z|UTC|GMT)? ?(?:([+-])([01]\d)(?::?([0-5]\d))?)?", re.I)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NOT_A_DATE = "is not a date and time such as 2023-11-16 18:17:03.98"


def is_date(cell: str) -> bool:
    """Whether the cell has the shape of a date with a time."""
    moment = _MOMENT.fullmatch(cell)
    return bool(moment and _MINUTE.fullmatch(moment[1]))


def dates_ns(column: Column) -> list[int | None]:
    """Each cell as nanoseconds since some fixed moment; None for a missing one."""
    first = next((cell for cell in column.cells if not is_missing(cell)), "")
    orders = (True,) if first[:4].isdigit() else (True, False)
    readings = [_read(column, day_first) for day_first in orders]
    whole = [times for times in readings if len(times) == len(column.cells)]
    if not whole:
        raise column.error(max(map(len, readings)), _NOT_A_DATE)
    # Only the gaps matter, so day and month may stay in doubt for as long as the gaps agree.
    if len(whole) > 1 and (row := _first_disagreement(*whole)) is not None:
        raise column.error(row, "could have the day or the month first; write it as YYYY-MM-DD")
    return whole[0]


def _read(column: Column, day_first: bool) -> list[int | None]:
    """The times, up to the first cell that cannot be read in this order."""
    times: list[int | None] = []
    all_zoned = None
    for cell in column.cells:
        match = _MOMENT.fullmatch(cell)
        if not match:
            if not is_missing(cell):
                break
            times.append(None)
            continue
        minute, second, fraction, suffix = match.groups("")
        start = _minute_start(minute, suffix, day_first)
        if start is None:
            break
        start_s, zoned = start
        if all_zoned is None:
            all_zoned = zoned
        elif zoned != all_zoned:
            has = "has a time zone" if zoned else "has no time zone"
            raise column.error(len(times), f"{has}, unlike the dates before it")
        times.append((start_s + int(second or 0)) * NS_PER_S + int(fraction[:9].ljust(9, "0")))
    return times


@lru_cache(maxsize=256)  # Thousands of rows in a row share their minute.
def _minute_start(text: str, suffix: str, day_first: bool) -> tuple[int, bool] | None:
    """The minute's start in seconds, and whether it names its time zone."""
    minute, ending = _MINUTE.fullmatch(text), _SUFFIX.fullmatch(suffix)
    if not minute or not ending:
        return None
    half, utc, sign, zone_hours, zone_minutes = ending.groups("")
    hour, day = int(minute[4]), _day_number(minute[1], minute[2], minute[3], day_first)
    if day is None or hour > (12 if half else 23):
        return None
    if half:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    offset = (int(zone_hours or 0) * 60 + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
    return ((day * 24 + hour) * 60 + int(minute[5]) - offset) * 60, bool(utc or sign)


def _day_number(first: str, second: str, third: str, day_first: bool) -> int | None:
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif second.isalpha() or (day_first and not first.isalpha()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    try:
        month_number = _MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)
        century = 2000 if len(year) == 2 else 0
        return date(century + int(year), month_number, int(day)).toordinal()
    except (ValueError, OverflowError):
        return None


def _first_disagreement(one: Sequence[int | None], other: Sequence[int | None]) -> int | None:
    shifts = [
        (row, a - b)
        for row, (a, b) in enumerate(zip(one, other, strict=True))
        if a is not None and b is not None
    ]
    return next((row for row, shift in shifts if shift != shifts[0][1]), None)
