"""Columns of dates, to the nanosecond.

dateutil takes some 120 µs for a date and stops at the microsecond. So it reads each hour once, and
the minutes and seconds are added here.
"""

import re
from collections.abc import Iterator
from datetime import UTC
from functools import cache

from batchlab.core.inputs.traffic import NS_PER_S
from batchlab.core.traces.columns import Column
from batchlab.core.traces.numbers import is_missing

_MOMENT = re.compile(
    r"(\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{1,4},? *[T ]\d\d?):([0-5]\d)"  # The hour, and the minute.
    r"(?::([0-5]\d|60)(?:[.,](\d+))?)?"
    r" ?([AP]M)? ?(Z|UTC|GMT)? ?([+-][01]\d(?::?[0-5]\d)?)?",
    re.ASCII | re.IGNORECASE,
)


def is_date(cell: str) -> bool:
    """Whether the cell has the shape of a date with a time."""
    return bool(_MOMENT.fullmatch(cell))


def dates_ns(column: Column) -> list[int | None]:
    """Each cell as Unix time; None for a missing one."""
    first = next((cell for cell in column.cells if not is_missing(cell)), "")
    is_in_doubt = re.match(r"\d\d?\W+\d", first)
    readings = [[*_read(column, day_first)] for day_first in (False, True)[: 1 + bool(is_in_doubt)]]
    whole = [times for times in readings if len(times) == len(column.cells)]
    if not whole:
        problem = "is not a date and time such as 2023-11-16 18:17:03.98"
        raise column.error(max(map(len, readings)), problem)
    if len(whole) > 1:
        # Only the gaps matter, so day and month may stay in doubt for as long as the gaps agree.
        pairs = enumerate(zip(*whole, strict=True))
        shifts = [(row, one - other) for row, (one, other) in pairs if one and other]
        for row in (row for row, shift in shifts if shift != shifts[0][1]):
            raise column.error(row, "could have the day or the month first; write it as YYYY-MM-DD")
    return whole[0]


def _read(column: Column, day_first: bool) -> Iterator[int | None]:
    """The times, up to the first cell that cannot be read in this order."""
    hour_start, all_zoned = cache(_hour_start), None
    for row, cell in enumerate(column.cells):
        if not (match := _MOMENT.fullmatch(cell)):
            if not is_missing(cell):
                return
            yield None
            continue
        hour, minute, second, fraction, half, utc, offset = match.groups("")
        if (start := hour_start(hour, half, offset, day_first)) is None:
            return
        if all_zoned is None:
            all_zoned = bool(utc or offset)
        elif bool(utc or offset) != all_zoned:
            has = "has no time zone" if all_zoned else "has a time zone"
            raise column.error(row, f"{has}, unlike the dates before it")
        seconds = start + int(minute) * 60 + int(second or 0)
        yield seconds * NS_PER_S + int(fraction[:9].ljust(9, "0"))


def _hour_start(hour: str, half: str, offset: str, day_first: bool) -> int | None:
    from dateutil.parser import parse  # Most traces have no dates.

    try:
        moment = parse(f"{hour}:00 {half} {offset}", dayfirst=day_first)
        seconds = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return None
    # Where the order that was asked for gives no date, dateutil tries the others in silence.
    leading = re.match(r"(\d\d?)\W+\d", hour)
    is_swapped = leading and int(leading[1]) != (moment.day if day_first else moment.month)
    return None if is_swapped else seconds
