"""When a real server gave each request its first and its last token."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.traces import names, numbers
from batchlab.core.traces.arrivals import DECIMALS, LONGEST_SPAN, Arrivals
from batchlab.core.traces.choice import Choice, name_and_unit
from batchlab.core.traces.columns import (
    MOST_JUDGED_COLUMNS,
    SAMPLE_ROWS,
    Column,
    Source,
)
from batchlab.core.traces.dates import dates_ns, is_date
from batchlab.core.traces.layout import chosen_in
from batchlab.core.traces.names import DATES, SECONDS, STEPS, UNITS
from batchlab.core.traces.text import FileError


class TokenTimes(NamedTuple):
    """In the form that a `Trace` keeps."""

    ttft_ns: tuple[int, ...] = ()
    latency_ns: tuple[int, ...] = ()
    note: str = ""


def time_columns(source: Source, choice: Choice) -> list[str]:
    """The names of the first token's time and the last's, or none unless it has both."""
    columns = [*source.header[:MOST_JUDGED_COLUMNS], *source.lists[:MOST_JUDGED_COLUMNS]]
    keys = {name: names.parsed(name).key for name in columns}

    def best(meaning: str) -> str:
        ranks = {name: rank for name, key in keys.items() if (rank := names.rank(key, meaning))}
        return min(ranks, key=ranks.__getitem__, default="")

    def column(token: str, chosen: str) -> str:
        if name := name_and_unit(chosen, columns)[0]:
            return columns[chosen_in(columns, name)]
        return best(f"{token}_moment") or best(f"{token}_span")

    found = [column("first", choice.first), column("last", choice.last)]
    if (choice.first or choice.last) and not all(found):
        token = "last" if found[0] else "first"
        problem = f"none of its columns is known to time the {token} token; choose which does"
        raise FileError(problem, f"{token}=NAME")
    return found if all(found) else []


def read_token_times(
    source: Source,
    choice: Choice,
    columns: Sequence[Column],
    rows: list[int],
    arrivals: Arrivals | None,
) -> TokenTimes:
    """Of the usable `rows`."""
    if not columns:
        return TokenTimes()
    first, last = columns = [_one_token(columns[0], 0, rows), _one_token(columns[1], -1, rows)]
    taken: dict[str, str] = {}

    def since_arrival(column: Column, chosen: str, may_be_moment: bool) -> tuple[list[int], bool]:
        unit = _unit(source, column, arrivals, name_and_unit(chosen, source.header)[1])
        times = _times(column, unit, columns, source.delimiter, rows)
        is_moment, kind = _is_named(column, "moment"), ""
        if chosen and not _is_named(column, "span"):
            is_moment = unit == DATES or (may_be_moment and _follow(times, arrivals))
            kind = ", on the arrivals' clock" if is_moment else ", since the arrival"
        taken[column.name] = f"{quoted(column.name)} ({unit}{kind})"
        return _since_arrival(column, unit, times, arrivals) if is_moment else times, is_moment

    ttfts, is_moment = since_arrival(first, choice.first, True)
    if names.parsed(last.name).key == "itls":
        latencies = [ttft + _sum_ns(last, row) for ttft, row in zip(ttfts, rows, strict=True)]
        taken[last.name] = f"{quoted(last.name)} ({SECONDS})"
    else:
        # In a short run, a latency may well be later than every arrival.
        is_named = _is_named(first, "span") or _is_named(last, "moment")
        latencies, _ = since_arrival(last, choice.last, is_moment or is_named)
    for row, ttft, latency in zip(rows, ttfts, latencies, strict=True):
        if ttft <= 0:
            raise first.error(row, "is not after the request's arrival")
        if not ttft <= latency < LONGEST_SPAN:
            raise last.error(row, "is before the request's first token, or years after it")
    note = f"The measured times are from {' and '.join(taken.values())}."
    return TokenTimes(tuple(ttfts), tuple(latencies), note)


def _is_named(column: Column, kind: str) -> bool:
    return any(names.means(column.name, f"{token}_{kind}") for token in ("first", "last"))


def _follow(times: list[int], arrivals: Arrivals | None) -> bool:
    """Whether most of these would be after their arrivals, if they were on the same clock."""
    if not arrivals or arrivals.unit in (DATES, STEPS):
        return False
    pairs = zip(times, arrivals.times, strict=True)
    return 2 * sum(time > arrivals.earliest + at for time, at in pairs) > len(times)


def _one_token(column: Column, which: int, rows: list[int]) -> Column:
    """The first or the last in each cell, where a cell lists the moments of all the tokens."""
    if not names.means(column.name, "each_token"):
        return column
    cells = [""] * len(column.cells)
    for row in rows:
        try:
            cells[row] = str(json.loads(column.cells[row], parse_float=str)[which])
        except (ValueError, TypeError, LookupError, RecursionError):
            raise column.error(row, "is not a list of times") from None
    return replace(column, cells=cells)


def _unit(source: Source, column: Column, arrivals: Arrivals | None, chosen: str) -> str:
    named = names.parsed(column.name).unit or SECONDS * names.means(column.name, "in_seconds")
    if any(map(is_date, column.cells[:SAMPLE_ROWS])):
        return DATES
    # Some tools wrap each number in an object, with its unit beside it.
    if (beside := f"{column.name.removesuffix('.value')}.unit") in source.header:
        named = UNITS.get("".join(source.sample(source.header.index(beside))[:1]), named)
    if chosen or named or not arrivals or arrivals.unit in (DATES, STEPS):
        return chosen or named or SECONDS
    return arrivals.unit


def _times(
    column: Column, unit: str, both: Sequence[Column], delimiter: str, rows: list[int]
) -> list[int]:
    if unit == DATES:
        read = dates_ns(column)
    else:
        mark = numbers.decimal_mark(column, both, delimiter, counts=False)
        read = [numbers.scaled(cell, mark, DECIMALS[unit]) for cell in column.cells]
    times = []
    for row in rows:
        if (time := read[row]) is None:
            raise column.error(row, "is not a time" if column.cells[row] else "a time is needed")
        times.append(time)
    return times


def _since_arrival(
    column: Column, unit: str, times: list[int], arrivals: Arrivals | None
) -> list[int]:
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
