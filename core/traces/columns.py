"""The cells of a trace that matter, still as text, whatever kind of file they come from."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.traces.text import FileError

SAMPLE_ROWS = 256  # So many rows are looked at to tell what the columns hold.
MOST_JUDGED_COLUMNS = 1_000  # It bounds the work on an absurdly wide file.
LONGEST_CELL = 80  # Of a number or a date.
_BATCH_ROWS = 256

Row = tuple[int, Sequence[str]]  # Its line or its position in a JSON list, and some of its cells.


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
        if len(longest := max(stripped, key=len)) > LONGEST_CELL:
            raise self.error(self.cells.index(longest), "is too long for a number or a date")

    def error(self, row: int, problem: str, choice: str = "") -> FileError:
        cell = self.cells[row]
        return FileError(
            f"{self.place_noun} {self.places[row]:,}, column {self.name}, "
            f"{f'holds {quoted(cell)}, which' if cell else 'is empty, but'} {problem}",
            choice,
        )


class Source(NamedTuple):
    """A file whose names and first rows are known, and whose other rows are not yet read."""

    header: Sequence[str]
    sample: Callable[[int], list[str]]  # The first cells of the column at a position.
    # All rows, cut down to some positions and then some extras. An extra never fails a row.
    rows: Callable[[Sequence[int], Sequence[str]], Iterator[Row]]
    place_noun: str = "line"
    delimiter: str = ","
    notes: Sequence[str] = ()
    stated: Mapping[str, str] = {}  # What a JSON file says beside its requests, such as a rate.
    lists: Sequence[str] = ()  # The names with a list in each cell. They can only be extras.
    results: Sequence["Result"] = ()  # Of a benchmark's runs, if that is what the file holds.
    refusal: str = ""  # Why those cannot be read as one trace.

    def columns(
        self, positions: Sequence[int], extras: Sequence[str], most_rows: int
    ) -> list[Column]:
        places = array("q")
        names = (self.header[position][:LONGEST_CELL] for position in positions)
        columns = [Column(name, [], places, self.place_noun) for name in (*names, *extras)]
        rows = islice(self.rows(positions, extras), most_rows)
        while batch := list(islice(rows, _BATCH_ROWS)):
            batch_places, batch_rows = zip(*batch, strict=True)
            places.extend(batch_places)
            for at, cells in enumerate(zip(*batch_rows, strict=True)):
                if at < len(positions):
                    columns[at].extend(cells)
                else:
                    columns[at].cells.extend(map(str.strip, cells))
        return columns


class Result(NamedTuple):
    """One run of a benchmark."""

    noun: str
    place: int
    stated: Mapping[str, str]
    requests: Source | None = None
    delimiter: str = ","
    is_row: bool = False


def without_rows(header: Sequence[str] = ()) -> Source:
    return Source(header, lambda _: [], lambda *_: iter(()))
