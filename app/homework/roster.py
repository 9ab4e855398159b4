"""A class list: one name a line, or a table as a spreadsheet or a gradebook exports it."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from batchlab.app.homework import charsets
from batchlab.app.homework import roster_terms as terms
from batchlab.app.homework.roster_terms import ALL, FIXED, ID_OR_EMAIL, columns_named
from batchlab.app.homework.students import (
    MOST_STUDENTS,
    Entry,
    Student,
    told_apart,
    warnings,
    without_repeats,
)
from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces import tables, text
from batchlab.core.traces.text import MB, FileError
from batchlab.core.words import counted, listed

MOST_BYTES = 16 * MB
_MOST_ROWS = 200_000  # A student may have many rows, as in a record of attendance.

_NAME_KEYS = frozenset(map(tables.column_key, FIXED.first + FIXED.full + FIXED.last))
_ALL_KEYS = frozenset(map(tables.column_key, chain(*ALL)))
_NO_NAME = ("_", ".", "-")  # What gradebooks hold for someone who has one name.
_RULED_LINE = re.compile(r"```\w*|[-=_]{3,}")  # What pasting a list from a document brings along.
# Controls, zero-width spaces and direction overrides. Joiners stay: some scripts spell with them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")

Columns = list[int | None]  # Of the first name, the full name, the last name and the id.


@dataclass(frozen=True)
class Roster:
    students: list[Student]
    notes: list[str]  # How it was read and what was left out, for the teacher to check.


def read_roster(path: str | os.PathLike[str], encoding: str | None = None) -> Roster:
    with text.naming(os.fspath(path)), text.open_file(path) as stream:
        content, doubt = charsets.decode(b"".join(text.unpacked(stream, MOST_BYTES)), encoding)
        notes = [doubt] if doubt else []
        students = _students(list(text.lines([content], MOST_BYTES)), notes)
        if not students:
            raise FileError("it lists no students")
    return Roster(students, notes + warnings(students))


def _students(lines: list[str], notes: list[str]) -> list[Student]:
    table = tables.find_table(iter(lines), _is_fixed_header)
    # Other headers count only over rows that cannot be a list, where the whole line is a name.
    other = tables.find_table(iter(lines), _is_other_header)
    if other and _are_columns(lines[other.header_line :]):
        table = table if table and table.header_line <= other.header_line else other
    header_line = table.header_line if table else _lone_header_line(lines, notes)
    above = lines[: max(header_line - 1, 0)]
    if title := [name for line in above if (name := _lone_name(line))]:
        notes.append(f"Skipped {counted(len(title), 'line')} above the header: {quoted(title[0])}.")
    if table and len(table.header) > 1:
        return told_apart(without_repeats(_tabled(table, notes), notes), table.header, notes)
    # Here a comma is part of a name, with quotation marks or without.
    entries = without_repeats(_listed_names(lines, header_line, notes), notes)
    return [entry.student for entry in entries]


def _is_fixed_header(cells: list[str]) -> bool:
    known = _NAME_KEYS.intersection(map(tables.column_key, cells))
    # Last and First are also surnames, so alone they do not make a header.
    is_a_name = known in ({"last"}, {"first"}) or ", ".join(cells) in terms.TEST_STUDENT
    return bool(known) and not is_a_name


def _is_other_header(cells: list[str]) -> bool:
    """One in another language, or with ids and no names."""
    known = _ALL_KEYS.intersection(map(tables.column_key, cells))
    return len(known) > 1 or (len(cells) > 1 and bool(columns_named(cells, ALL.full)))


def _lone_header_line(lines: list[str], notes: list[str]) -> int:
    """The line of a header such as `Student ID` at the top of a plain list, or 0."""
    for number, (line, below) in enumerate(pairwise(lines[:6]), 1):
        keys = {tables.column_key(cell) for cell in re.split("[,;]", line)} - {""}
        is_a_name = keys <= {"sid", "last", "first"} and not ID_OR_EMAIL.fullmatch(below.strip())
        if keys and keys <= _ALL_KEYS and not is_a_name:
            notes.append(f"Took {quoted(_lone_name(line))} as a header.")
            return number
    return 0


def _listed_names(lines: list[str], skip: int, notes: list[str]) -> Iterator[Entry]:
    if _are_columns(lines[skip:]):
        raise FileError(
            "it has several columns but no header, so add a first line that calls one of them "
            "Name (or two of them First name and Last name) and, if there is one, another ID"
        )
    notes.append("Took each line as a name.")
    for number, line in enumerate(lines[skip:], skip + 1):
        if line.startswith('"') and line.count('"') == 1:
            raise FileError(f"line {number:,} has a quotation mark that is not closed")
        name = _lone_name(line)
        if terms.is_heading(name) or terms.PREVIEW_USER.search(name):
            notes.append(f"Left out {quoted(name)}, on line {number:,}, as no student.")
        elif name and not _RULED_LINE.fullmatch(name):
            yield Entry(number, Student(name))


def _are_columns(lines: list[str]) -> bool:
    sample = list(islice(filter(str.strip, lines), 50))
    return sum(map(_has_columns, sample)) > len(sample) / 2


def _has_columns(line: str) -> bool:
    """Whether this is more than a name, which may itself hold commas: `Last, First, Jr.`."""
    for delimiter in tables.DELIMITERS:
        cells = [cell for cell in tables.split(line, delimiter) if cell]
        if len(cells) > 1 and (delimiter == "\t" or any(map(ID_OR_EMAIL.fullmatch, cells))):
            return True
    return False


def _lone_name(line: str) -> str:
    """Undo what a spreadsheet does to one column: quotation marks, and empty cells beside it."""
    name = _tidy(line).strip(", ").lstrip(";")
    if "&" not in name:  # The semicolon of `&amp;` is no delimiter.
        name = name.rstrip(";")
    if re.fullmatch(r'"([^"]|"")*"', name):
        name = name[1:-1].replace('""', '"')
    return name.strip()


def _tabled(table: tables.Table, notes: list[str]) -> Iterator[Entry]:
    header, rows = table.header, _padded_rows(table)
    fixed = [_column(header, names) for names in FIXED]
    shown = _shown_columns(header, [cells for _, cells in rows], fixed[3])
    names = listed([quoted(header[column]) for column in shown[:3] if column is not None])
    logins, is_fixed = columns_named(header, ALL.id), _is_fixed_header(header)
    if shown[3] is not None:
        ids = f"ids from {quoted(header[shown[3]])}"
    elif spare := [column for column in logins if column not in shown]:
        ids = f"no ids; {quoted(header[spare[0]])} only tells namesakes apart"
    else:
        ids = "found no ID column"
    notes.append(f"Took names from {names}, and {ids}." if names else f"Took {ids}, and no names.")
    for line, cells in _student_rows(header, rows, shown, notes):
        name, student_id = _name_and_id(cells, shown)
        fixed_name, fixed_id = _name_and_id(cells, fixed, placeholders=())
        if fixed_id and not (name or fixed_name) and names:
            raise FileError(f"line {line:,} has the id {quoted(fixed_id)} but no name")
        if not name:
            name = next(filter(None, (fixed_name, *(cells[column] for column in logins))), "")
            if name and names:
                notes.append(f"Line {line:,} has no name, so its sheet is for {quoted(name)}.")
        if not name:  # Such as the row in which Canvas says how grades are posted.
            notes.append(f"Skipped line {line:,}, which has no name and no id.")
        elif student_id or not _RULED_LINE.fullmatch(name):
            identity = (fixed_id or fixed_name) if is_fixed else ""
            drawn_from = "" if identity == (student_id or name) else identity
            yield Entry(line, Student(name, student_id, drawn_from), cells)


def _padded_rows(table: tables.Table) -> list[tables.Row]:
    width = len(table.header)
    most = min(_MOST_ROWS, MOST_BYTES // width)
    rows = list(islice(table.rows, most + 1))
    if len(rows) > most:
        raise TooLargeError(f"it has too many rows for the limit of {MOST_STUDENTS:,} students")
    return [(line, [*map(_tidy, cells), *[""] * (width - len(cells))]) for line, cells in rows]


def _shown_columns(header: list[str], rows: list[list[str]], id_column: int | None) -> Columns:
    """Where the names and the id that go on a sheet are."""

    def holds_ids(column: int) -> bool:
        cells = [row[column] for row in rows if row[column]]
        return 2 * sum(bool(ID_OR_EMAIL.fullmatch(cell)) for cell in cells) > len(cells)

    first, full, last, ids = (columns_named(header, names) for names in ALL)
    if columns_named(header, ["GitHub username"]):  # There, `name` is a profile's, and optional.
        full = [*columns_named(header, ["Identifier", "Roster identifier"]), *full]
    numbers = [column for column in full if holds_ids(column)]
    in_words = [column for column in full if column not in numbers]
    if first or last or in_words:
        # Under `Student,Name` the first may hold numbers, and is then the id.
        if id_column is None and numbers and numbers[0] == full[0]:
            id_column = full[0]
        full = in_words
    if id_column is None and not _is_fixed_header(header):
        id_column = next((column for column in ids if any(row[column] for row in rows)), None)
    return [*(next(iter(columns), None) for columns in (first, full, last)), id_column]


def _student_rows(
    header: list[str], rows: list[tables.Row], shown: Columns, notes: list[str]
) -> Iterator[tables.Row]:
    roles, logins = columns_named(header, terms.ROLE)[:1], columns_named(header, ALL.id)
    staff = terms.staff_roles([cells[column] for _, cells in rows for column in roles])
    is_canvas = bool(columns_named(header, ["SIS Login ID"]))
    for line, cells in rows:
        name, _ = _name_and_id(cells, shown)
        # A row of totals has its label first, whichever column that is.
        label = name if any(map(str.isalpha, name.replace(cells[0], ""))) else cells[0]
        left_out = f"Left out {quoted(name or label)}, on line {line:,}, as"
        if terms.is_heading(label):
            is_canvas = True
            notes.append(f"{left_out} no student.")
        elif is_canvas and terms.is_test_student(name):
            notes.append(f"Left out Canvas's test student, on line {line:,}.")
        elif any(map(terms.PREVIEW_USER.search, (name, *(cells[at] for at in logins)))):
            notes.append(f"{left_out} a teacher's preview account.")
        elif roles and cells[roles[0]] in staff:
            notes.append(f"{left_out} their role is {quoted(cells[roles[0]])}.")
        else:
            yield line, cells


def _column(header: Sequence[str], names: Sequence[str]) -> int | None:
    positions = (tables.position(header, name) for name in names)
    return next((position for position in positions if position is not None), None)


def _name_and_id(
    cells: list[str], columns: Columns, placeholders: Sequence[str] = _NO_NAME
) -> tuple[str, str]:
    *parts, student_id = ("" if column is None else cells[column] for column in columns)
    real = ["" if part in placeholders else part for part in parts]
    return _whole_name(*real) or _whole_name(*parts), student_id


def _whole_name(first: str, full: str, last: str) -> str:
    """`Name` may be the whole name, or just the half that `Surname` or `First name` leaves."""
    if first and last:
        return full or f"{first} {last}"
    words = set(full.replace(",", " ").split())
    if words.issuperset(f"{first} {last}".split()):
        return full
    return f"{first} {full} {last}".strip()


def _tidy(cell: str) -> str:
    visible = _INVISIBLE.sub("", " ".join(cell.split()))
    return unicodedata.normalize("NFC", visible).strip()
