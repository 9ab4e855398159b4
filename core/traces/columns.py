"""The cells of a trace that matter, still as text, from a delimited table or from JSON."""

import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces import formats, tables, text
from batchlab.core.traces.text import MB, FileError

_LONGEST_TABLE_LINE = 1 * MB
_LONGEST_JSON = 200 * MB  # A JSON document is parsed whole, and is often a single line.
_MOST_JSON_LINES = 10_000_000
_LONGEST_CELL = 80
_BATCH_ROWS = 256

# A fraction stays text, since a float cannot hold a date to the nanosecond.
_JSON = json.JSONDecoder(parse_float=str)


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    places: Sequence[int]  # For each cell, its line or its position in a JSON list.
    place_noun: str

    def extend(self, cells: Iterable[str]) -> None:
        stripped = list(map(str.strip, cells))
        self.cells.extend(stripped)
        # Checked as they come, or a file of huge cells would fill the memory before it failed.
        if len(longest := max(stripped, key=len)) > _LONGEST_CELL:
            raise self.error(self.cells.index(longest), "is too long for a number or a date")

    def error(self, row: int, problem: str) -> FileError:
        cell = self.cells[row]
        return FileError(
            f"{self.place_noun} {self.places[row]:,}, column {self.name}, "
            f"{f'holds {quoted(cell)}, which' if cell else 'is empty, but'} {problem}"
        )


class Source(NamedTuple):
    """A file's rows, not yet read, each cut down to the layout's columns."""

    layout: formats.Layout
    header: Sequence[str]
    rows: Iterator[tuple[int, Sequence[str]]]
    place_noun: str = "line"
    delimiter: str = ","

    def columns(self, most_rows: int) -> list[Column]:
        places = array("q")
        names = (self.header[position][:_LONGEST_CELL] for position in self.layout.positions)
        columns = [Column(name, [], places, self.place_noun) for name in names]
        rows = islice(self.rows, most_rows)
        while batch := list(islice(rows, _BATCH_ROWS)):
            batch_places, batch_rows = zip(*batch, strict=True)
            places.extend(batch_places)
            for column, cells in zip(columns, zip(*batch_rows, strict=True), strict=True):
                column.extend(cells)
        return columns


def source_of(texts: Iterator[str]) -> Source:
    start = ""
    for piece in texts:
        start += piece
        if len(start.strip("\ufeff \t\r\n")) > 2 or len(start) > MB:
            break
    opening = "".join(start.lstrip("\ufeff").split())
    if not opening:
        raise FileError("it is empty")
    texts = chain([start], texts)
    if opening.startswith(("{", "[{", "[]")):
        return _json_source(text.lines(texts, _LONGEST_JSON))
    return _table_source(text.lines(texts, _LONGEST_TABLE_LINE))


def _table_source(lines: Iterator[str]) -> Source:
    first = next(lines)
    table = tables.find_table(
        chain([first], lines), lambda cells: formats.format_of(cells) is not None
    )
    if table is None:
        splits = (tables.split(first, delimiter) for delimiter in tables.DELIMITERS)
        raise formats.no_known_columns(max(splits, key=len))
    layout = formats.layout_of(table.header)
    pick = itemgetter(*layout.positions)

    def rows() -> Iterator[tuple[int, Sequence[str]]]:
        for line, cells in table.rows:
            try:
                yield line, pick(cells)
            except IndexError:
                missing = table.header[max(layout.positions)]
                raise FileError(f"line {line:,} ends before its column {missing}") from None

    return Source(layout, table.header, rows(), delimiter=table.delimiter)


def _json_source(lines: Iterator[str]) -> Source:
    filled = _filled(lines)
    number, first = next(filled)
    if not (first.lstrip().startswith("{") and first.rstrip().endswith("}")):
        return _document_source(_parsed(_joined(chain([first], lines)), number))
    record = _parsed(first, number)
    if not _is_request(record):
        if next(filled, None) and _is_columns(record):
            raise FileError("it holds the results of several runs, so keep only one of its lines")
        return _document_source(record)
    later = ((number, _parsed(line, number)) for number, line in filled)
    return _records_source(record, chain([(number, record)], later), "line")


def _document_source(document: Any) -> Source:
    if _is_request(document):
        document = [document]
    if isinstance(document, list):
        if not document:
            raise FileError("it has no requests")
        return _records_source(document[0], enumerate(document, 1), "entry")
    header = list(document)
    layout = formats.layout_of(header)
    names = [header[position] for position in layout.positions]
    for name in names:
        if not isinstance(document[name], list) or len(document[name]) != len(document[names[0]]):
            raise FileError(f"its {name} is not a list as long as {names[0]}")
    cells = zip(*(map(_cell, document[name]) for name in names), strict=True)
    return Source(layout, header, enumerate(cells, 1), "entry")


def _records_source(first: Any, records: Iterable[tuple[int, Any]], noun: str) -> Source:
    header = list(first)
    layout = formats.layout_of(header)
    names = [header[position] for position in layout.positions]

    def rows() -> Iterator[tuple[int, Sequence[str]]]:
        for place, record in records:
            if not isinstance(record, dict):
                raise FileError(f"{noun} {place:,} is not a JSON object")
            # The first record set the layout, so times that begin later would go unseen.
            untimed = not layout.time_unit and record.keys() != first.keys()
            if untimed and formats.format_of([*record]) and formats.layout_of([*record]).time_unit:
                raise FileError(f"{noun} {place:,} has an arrival time, but the first has none")
            try:
                yield place, [_cell(record[name]) for name in names]
            except KeyError as missing:
                raise FileError(f"{noun} {place:,} has no {missing.args[0]}") from None

    return Source(layout, header, rows(), noun)


def _is_request(value: Any) -> bool:
    return isinstance(value, dict) and bool(formats.format_of([*value])) and not _is_columns(value)


def _is_columns(record: dict[str, Any]) -> bool:
    """Whether this is a whole trace, a list for each column, as vLLM's benchmark writes."""
    header = list(record)
    if formats.format_of(header) is None:
        return False
    return isinstance(record[header[formats.layout_of(header).positions[0]]], list)


def _cell(value: Any) -> str:
    return "" if value is None else str(value)


def _filled(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    blanks = 0
    for number, line in enumerate(lines, 1):
        if line.isspace():
            blanks += 1
            tables.check_blank_rows(blanks)
        else:
            yield number, line


def _joined(lines: Iterable[str]) -> str:
    document = bytearray()
    for number, line in enumerate(lines, 1):
        document += line.encode()
        if len(document) > _LONGEST_JSON or number > _MOST_JSON_LINES:
            raise TooLargeError(
                f"it is one JSON document of over {_LONGEST_JSON // MB} MB or "
                f"{_MOST_JSON_LINES:,} lines; a CSV or JSON Lines file may be larger"
            )
    return document.decode()


def _parsed(document: str, first_line: int) -> Any:
    try:
        return _JSON.decode(document.rstrip())
    except json.JSONDecodeError as error:
        raise FileError(
            f"line {first_line + error.lineno - 1:,}, column {error.colno:,}, is not valid JSON "
            f"({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
        ) from None
    except (ValueError, RecursionError):
        raise FileError(
            f"the JSON from line {first_line:,} has a huge number or is nested too deeply"
        ) from None
