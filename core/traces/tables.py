"""From lines to a table's rows: finds the header and the delimiter. Rosters come this way too."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from batchlab.core.errors import TooLargeError
from batchlab.core.traces.text import MB, FileError

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 100
LONGEST_NAME = 200  # Of a column.
LONGEST_ROW = 1 * MB
MOST_BLANK_ROWS = 3_000_000  # A spreadsheet may write a million; endless ones must not hang us.
SUMMARIES = frozenset(("total", "totals", "total:", "grand total", "sum", "average", "mean"))

Row = tuple[int, list[str]]  # The line on which it starts, from 1, and its cells.


@dataclass(frozen=True)
class Table:
    header: list[str]
    header_line: int
    delimiter: str
    rows: Iterator[Row]


def column_key(name: str) -> str:
    """A column's name without case, accents, spacing or punctuation: `Arrival (ms)`, arrivalms."""
    plain = unicodedata.normalize("NFKD", name[:LONGEST_NAME]).casefold()
    return "".join(filter(str.isalnum, plain))


def find_table(lines: Iterator[str], is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first line that passes for a header."""
    for number, line in enumerate(islice(lines, MOST_TITLE_LINES), 1):
        if table := table_under(line, number, lines, is_header):
            return table
    return None


def table_under(
    line: str, number: int, later: Iterator[str], is_header: Callable[[list[str]], bool]
) -> Table | None:
    """The table, if this line passes for a header when split at some delimiter.

    Letting the header choose the delimiter is surer than counting characters, which decimal commas
    and a title would mislead.
    """
    splits = {delimiter: split(line, delimiter) for delimiter in DELIMITERS}
    fitting = [delimiter for delimiter, cells in splits.items() if is_header(cells)]
    if not fitting:
        return None
    delimiter = max(fitting, key=lambda delimiter: len(splits[delimiter]))
    header = splits[delimiter]
    return Table(header, number, delimiter, rows(later, delimiter, number, len(header)))


def split(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([_short(line)], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # A cell too long to be a column's name.
        return []
    return [cell.strip() for cell in cells]


def rows(lines: Iterable[str], delimiter: str, lines_before: int, width: int) -> Iterator[Row]:
    """The rows that are not blank. Cells keep their trailing spaces, and a row may be short."""
    # Strict, because otherwise one stray quotation mark would swallow the rows after it.
    reader = csv.reader(map(_short, lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line, blanks = lines_before + 1, 0
    try:
        for cells in reader:
            if not "".join(cells).strip():
                blanks += 1
                check_blank_rows(blanks)
            elif len(cells) > width and "".join(cells[width:]).strip():
                raise FileError(
                    f"line {line:,} has {len(cells):,} cells where the header has {width:,}; "
                    f"a value that holds {delimiter!r} needs quotation marks around it"
                )
            else:
                yield line, cells
            line = lines_before + reader.line_num + 1
    except csv.Error:
        raise FileError(
            f"line {line:,} has a quotation mark that is not closed at the end of its cell, "
            f"or a cell of more than {csv.field_size_limit():,} characters"
        ) from None


def _short(line: str) -> str:
    """A line of nothing but delimiters takes eight times its size once it is split."""
    if len(line) > LONGEST_ROW:
        raise TooLargeError(f"it has a line of more than {LONGEST_ROW:,} characters")
    return line


def check_blank_rows(count: int) -> None:
    if count > MOST_BLANK_ROWS:
        raise TooLargeError(f"it has more than {MOST_BLANK_ROWS:,} blank rows")


def position(header: Sequence[str], name: str) -> int | None:
    """Where the column of this name is, if there is one."""
    key = column_key(name)
    found = [index for index, cell in enumerate(header) if key and column_key(cell) == key]
    if len(found) > 1:
        raise FileError(f"it has {len(found)} columns named {name}, so remove all but one")
    return found[0] if found else None
