"""When a real server gave each request its first and its last token."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.traces import names, numbers
from batchlab.core.traces.arrivals import DECIMALS, LONGEST_SPAN, Arrivals
from batchlab.core.traces.columns import (
    MOST_JUDGED_COLUMNS,
    SAMPLE_ROWS,
    Column,
    Source,
)
from batchlab.core.traces.dates import dates_ns, is_date
from batchlab.core.traces.names import DATES, SECONDS, STEPS, UNITS
from batchlab.core.traces.text import FileError


class TokenTimes(NamedTuple):
    """In the form that a `Trace` keeps."""

    ttft_ns: tuple[int, ...] = ()
    latency_ns: tuple[int, ...] = ()
    note: str = ""


def time_columns(source: Source) -> list[str]:
    """The names of the first token's time and the last's, or none unless it has both."""
    columns = [*source.header[:MOST_JUDGED_COLUMNS], *source.lists[:MOST_JUDGED_COLUMNS]]
    keys = {name: names.parsed(name).key for name in columns}

    def best(meaning: str) -> str:
        ranks = {name: rank for name, key in keys.items() if (rank := names.rank(key, meaning))}
        return min(ranks, key=ranks.__getitem__, default="")

    found = [best(f"{token}_moment") or best(f"{token}_span") for token in ("first", "last")]
    return found if all(found) else []


def read_token_times(
    source: Source, columns: Sequence[Column], rows: list[int], arrivals: Arrivals | None
) -> TokenTimes:
    """Of the usable `rows`."""
    if not columns:
        return TokenTimes()
    first, last = columns
    units = {column.name: _unit(source, column, arrivals) for column in columns}

    def since_arrival(column: Column) -> list[int]:
        if (unit := units[column.name]) == DATES:
            return _since_arrival(column, unit, dates_ns(column), rows, arrivals)
        mark = numbers.decimal_mark(column, columns, source.delimiter, counts=False)
        read = [numbers.scaled(cell, mark, DECIMALS[unit]) for cell in column.cells]
        return _since_arrival(column, unit, read, rows, arrivals)

    ttfts = since_arrival(first)
    if names.parsed(last.name).key == "itls":
        latencies = [ttft + _sum_ns(last, row) for ttft, row in zip(ttfts, rows, strict=True)]
    else:
        latencies = since_arrival(last)
    for row, ttft, latency in zip(rows, ttfts, latencies, strict=True):
        if ttft <= 0:
            raise first.error(row, "is not after the request's arrival")
        if not ttft <= latency < LONGEST_SPAN:
            raise last.error(row, "is before the request's first token, or years after it")
    taken = [f"{quoted(name)} ({unit})" for name, unit in units.items()]
    note = f"The measured times are from {' and '.join(taken)}."
    return TokenTimes(tuple(ttfts), tuple(latencies), note)


def _unit(source: Source, column: Column, arrivals: Arrivals | None) -> str:
    named = names.parsed(column.name).unit or SECONDS * names.means(column.name, "in_seconds")
    if any(map(is_date, column.cells[:SAMPLE_ROWS])):
        return DATES
    # Some tools wrap each number in an object, with its unit beside it.
    if (beside := f"{column.name.removesuffix('.value')}.unit") in source.header:
        named = UNITS.get("".join(source.sample(source.header.index(beside))[:1]), named)
    if named or not arrivals or arrivals.unit in (DATES, STEPS):
        return named or SECONDS
    return arrivals.unit


def _since_arrival(
    column: Column, unit: str, read: list[int | None], rows: list[int], arrivals: Arrivals | None
) -> list[int]:
    times = []
    for row in rows:
        if (time := read[row]) is None:
            raise column.error(row, "is not a time" if column.cells[row] else "a time is needed")
        times.append(time)
    if not any(names.means(column.name, meaning) for meaning in ("first_moment", "last_moment")):
        return times
    if not arrivals or arrivals.unit == STEPS:
        raise FileError(f"it has no arrival times to count {quoted(column.name)} from")
    if (unit == DATES) != (arrivals.unit == DATES):
        raise FileError(
            f"{quoted(column.name)} and the arrivals must both be dates, or both numbers"
        )
    return [time - arrivals.earliest - at for time, at in zip(times, arrivals.times, strict=True)]


def _sum_ns(column: Column, row: int) -> int:
    try:
        return round(sum(map(float, json.loads(column.cells[row]))) * 1e9)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise column.error(row, "is not a list of times") from None
