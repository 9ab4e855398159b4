"""Tells a table from JSON, and finds where the requests start."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, repeat
from operator import itemgetter

from batchlab.core.errors import quoted
from batchlab.core.traces import names, numbers, results, tables
from batchlab.core.traces.choice import Choice
from batchlab.core.traces.columns import (
    MOST_JUDGED_COLUMNS,
    SAMPLE_ROWS,
    Result,
    Row,
    Source,
    without_rows,
)
from batchlab.core.traces.layout import has_lengths
from batchlab.core.traces.records import json_source
from batchlab.core.traces.text import FileError

_OPENS_JSON = re.compile(r"\s*(\{|\[\s*([{\]]|$))")


def source_of(lines: Iterator[str], choice: Choice, most_rows: int) -> Source:
    def is_header(cells: list[str]) -> bool:
        return has_lengths(cells, choice) or (
            len(cells) > 2 and results.has_means(cells[:MOST_JUDGED_COLUMNS])
        )

    top: list[str] = []
    for line, below in islice(pairwise(chain(lines, [""])), tables.MOST_TITLE_LINES):
        later = chain([below], lines)
        if _OPENS_JSON.match(line):
            return json_source(chain([line], filter(None, later)), top, choice, most_rows)
        top.append(line)
        table = tables.table_under(line, len(top), later, is_header)
        # A title that describes the columns can pass for the header, but the real one follows it.
        if table and not any(_is_words(cells) and is_header(cells) for cells in _splits(below)):
            return _table_source(table, choice, most_rows)
    if not (start := "".join(top).strip()):
        raise FileError("it is empty")
    # The widest line of words is the likeliest header, and its names can be offered as a choice.
    splits = chain.from_iterable(map(_splits, top))
    header = max(filter(_is_words, splits), key=lambda cells: sum(map(bool, cells)), default=[])
    if len(header) < 2:
        raise FileError(
            f"it has no header with prompt_tokens and output_tokens, or names to that effect "
            f"(it starts with {quoted(start.splitlines()[0], 60)})"
        )
    return without_rows(header)


def _table_source(table: tables.Table, choice: Choice, most_rows: int) -> Source:
    header, head, notes = table.header, list(islice(table.rows, 1)), []
    if head and _are_units(head[0][1]):
        line, units = head.pop()
        header = [*map(_with_unit, header, chain(units, repeat("")))]
        notes.append(f"Took line {line:,} as a row of units.")
    head += islice(table.rows, min(most_rows, SAMPLE_ROWS) - len(head))
    # Only all of a table's rows can show that plain names such as `ttft_ms` are a run's means.
    is_in_doubt = choice.arrival or len(head) == min(most_rows, SAMPLE_ROWS)
    judged = header[:MOST_JUDGED_COLUMNS]
    if results.are_runs(judged, [] if is_in_doubt else [cells for _, cells in head]):
        return _runs_source(judged, chain(head, table.rows), table.delimiter)

    def rows(positions: Sequence[int], extras: Sequence[str]) -> Iterator[Row]:
        pick, others = itemgetter(*positions), [*map(header.index, extras)]
        for line, cells in chain(head, table.rows):
            if cells[0].lower() in tables.SUMMARIES:
                raise _totals(line)
            try:
                picked = pick(cells)
            except IndexError:
                missing = header[max(positions)]
                raise FileError(f"line {line:,} ends before its column {missing}") from None
            if others:
                picked += tuple(cells[at] if at < len(cells) else "" for at in others)
            yield line, picked

    def sample(position: int) -> list[str]:
        return ["".join(cells[position : position + 1]).strip() for _, cells in head]

    return Source(header, sample, rows, delimiter=table.delimiter, notes=notes)


def _runs_source(header: list[str], rows: Iterator[tables.Row], delimiter: str) -> Source:
    for name in filter(results.meaning_of, header):
        tables.position(header, name)  # It refuses a column that is there twice.
    runs = []
    for line, cells in islice(rows, results.MOST_RUNS + 1):
        if cells[0].lower() in tables.SUMMARIES:
            raise _totals(line)
        stated = dict(zip(header, cells, strict=False))
        runs.append(Result("line", line, stated, delimiter=delimiter, is_row=True))
    if not runs:
        raise FileError("it has a header but no runs")
    refusal = "it holds no requests, but a run in each row, so give it to batchlab fit"
    return without_rows()._replace(results=runs, refusal=refusal)


def _totals(line: int) -> FileError:
    return FileError(f"line {line:,} is a row of totals, so remove it")


def _are_units(cells: list[str]) -> bool:
    """A dash stands for no unit."""
    return not any(map(str.isdigit, "".join(cells))) and any(
        cell.strip() in ("-", "–", "—") or _is_time_unit(cell) or names.means(cell, "other_unit")
        for cell in cells
    )


def _is_time_unit(cell: str) -> bool:
    return bool(names.parsed(cell).unit) or names.means(cell, "other_unit_of_time")


def _with_unit(name: str, cell: str) -> str:
    """The name that the column would have with its unit of time in the header."""
    unit = names.parsed(cell).unit
    is_said = unit == names.parsed(name).unit if unit else "step" in name.lower()
    if is_said or not _is_time_unit(cell):
        return name
    return f"{name} ({cell.strip('()[] ')})"


def _splits(line: str) -> list[list[str]]:
    return [tables.split(line, delimiter) for delimiter in tables.DELIMITERS]


def _is_words(cells: list[str]) -> bool:
    return all(numbers.rough(cell) is None for cell in cells)
