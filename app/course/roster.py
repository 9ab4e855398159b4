"""A class list: one name a line, or a table as a spreadsheet or a gradebook exports it."""

import io
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from batchlab.app.course.roster_terms import columns_of, is_like
from batchlab.app.course.students import (
    MOST_STUDENTS,
    Entry,
    Student,
    told_apart,
    without_repeats,
)
from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces import tables, text
from batchlab.core.traces.text import MB, FileError
from batchlab.core.words import counted, listed

MOST_BYTES = 16 * MB
_MOST_ROWS = 200_000  # A student may have many rows, as in a record of attendance.

_NAMES = ("first", "full", "last")
_BLANKS = re.compile(r"[-–—_.]*")  # What gradebooks hold for a name or an id that someone lacks.
# Colour codes, controls, zero-width spaces and direction overrides. Joiners stay: some scripts
# spell with them.
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]"
)
# No Western name has a symbol in it, four accents in a row, or a capital in mid-word by an accent.
_MISSPELT = re.compile(
    r"[^\x00-\x7fÀ-ÖØ-öø-ÿŠšŽžŒœ‘’“”–—´ªº\u00a0]|[^\x00-\x7f]{4}|[a-z][À-ÞŠŽŒ]|[à-ÿ][A-Z]"
)
_NAME_THE_ENCODING = "name its encoding, as in --encoding mac_roman, cp1250, cp1251 or shift_jis"


@dataclass(frozen=True)
class Roster:
    students: list[Student]
    notes: list[str]  # How it was read and what was left out, for the teacher to check.
    header: list[str]  # A plain list of names has none,
    rows: list[Sequence[str]]  # and no cells. There is a row for each student.


def read_roster(path: str | os.PathLike[str], encoding: str | None = None) -> Roster:
    notes: list[str] = []
    with text.naming(os.fspath(path)), text.open_file(path) as file:
        data = text.unpacked(file).read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise TooLargeError(f"it is over the limit of {MOST_BYTES // MB} MB")
        content, guess = text.decoded(data, encoding)
        roster = _roster([*text.lines(io.StringIO(content, None), MOST_BYTES)], notes)
        if not roster.students:
            raise FileError("it lists no students")
        accented = [each.name for each in roster.students if not each.name.isascii()]
        if guess and accented:
            # A misspelt name would also draw another problem.
            if any(map(_MISSPELT.search, accented)):
                raise FileError(
                    f"it is not UTF-8, so save it as CSV UTF-8, or {_NAME_THE_ENCODING}"
                )
            notes.append(
                f"The roster is not UTF-8, so it was read as {guess}, which gives "
                f"{quoted(accented[0])}; if that is misspelt, {_NAME_THE_ENCODING}."
            )
    return roster


def _roster(lines: list[str], notes: list[str]) -> Roster:
    if re.match(r'\s*(\[\s*[{"]|\{\s*")', "".join(lines[:9])):
        raise FileError("it is JSON; give one name a line, or a table saved as CSV")
    # Details above the table may have a line such as `ID,CS101`, so names count for more.
    table = tables.find_table(iter(lines), _has_names) or tables.find_table(iter(lines), _has_ids)
    header_line = table.header_line if table else 0
    if title := [name for line in lines[: max(header_line - 1, 0)] if (name := _lone_name(line))]:
        notes.append(f"Skipped {counted(len(title), 'line')} above the header: {quoted(title[0])}.")
    if table and sum(map(bool, table.header)) > 1:
        entries = without_repeats(_tabled(table, notes), notes)
        students = told_apart(entries, table.header, notes)
        return Roster(students, notes, table.header, [entry.cells for entry in entries])
    if table:
        notes.append(f"Took {quoted(''.join(table.header))} as a header.")
    # Here a comma is part of a name, with quotation marks or without.
    entries = without_repeats(_listed_names(lines, header_line, notes), notes)
    return Roster([entry.student for entry in entries], notes, [], [()] * len(entries))


def _has_names(cells: list[str]) -> bool:
    known = [cells[at] for at in columns_of(cells, *_NAMES, "id", "login")]
    is_a_name = is_like("also_a_name", ", ".join(known)) or is_like("also_a_name", ", ".join(cells))
    return bool(columns_of(cells, *_NAMES)) and not is_a_name


def _has_ids(cells: list[str]) -> bool:
    known = [cells[at] for at in columns_of(cells, "id", "login")]
    is_alone = known == [*filter(None, cells)] != [] and not is_like("also_a_name", known[0])
    return len(known) > 1 or is_alone or bool(known and columns_of(cells, "status"))


def _listed_names(lines: list[str], skip: int, notes: list[str]) -> Iterator[Entry]:
    sample = list(islice(filter(str.strip, lines[skip:]), 50))
    if sum(map(_has_columns, sample)) > len(sample) / 2:
        raise FileError(
            "it has several columns but no header, so add a first line that calls one of them "
            "Name (or two of them First name and Last name) and, if there is one, another ID"
        )
    notes.append("Took each line as a name.")
    for number, line in enumerate(lines[skip:], skip + 1):
        if line.startswith('"') and line.count('"') == 1:
            raise FileError(f"line {number:,} has a quotation mark that is not closed")
        name = _lone_name(line)
        if (
            name in ("-", "–", "—")
            or is_like("no_student", name)
            or is_like("preview_account", name)
        ):
            notes.append(f"Left out {quoted(name)}, on line {number:,}, as no student.")
        elif name:
            yield Entry(number, Student(name))


def _has_columns(line: str) -> bool:
    """Whether this is more than a name, which may itself hold commas: `Last, First, Jr.`."""
    for delimiter in tables.DELIMITERS:
        cells = [cell for cell in tables.split(line, delimiter) if cell]
        if len(cells) > 1 and (delimiter == "\t" or any(is_like("id_or_email", c) for c in cells)):
            return True
    return False


def _lone_name(line: str) -> str:
    """Undo what a spreadsheet does to one column: quotation marks, and empty cells beside it."""
    name = _tidy(line).strip(",| ").lstrip(";")
    if "&" not in name:  # The semicolon of `&amp;` is no delimiter.
        name = name.rstrip(";")
    if re.fullmatch(r'"([^"]|"")*"', name):
        name = name[1:-1].replace('""', '"')
    return name.strip()


def _tabled(table: tables.Table, notes: list[str]) -> Iterator[Entry]:
    header, rows = table.header, _padded_rows(table)
    *name_columns, id_column = columns = _columns(header, [cells for _, cells in rows])
    names = listed([quoted(header[at]) for at in name_columns if at is not None])
    ids = "found no ID column" if id_column is None else f"ids from {quoted(header[id_column])}"
    notes.append(f"Took names from {names}, and {ids}." if names else f"Took {ids}, and no names.")

    logins, statuses = columns_of(header, "id", "login"), columns_of(header, "status")
    roles = columns_of(header, "role")[:1]
    # Where no one is called a student, the roles may be those of a team project.
    if not any(is_like("student_role", cells[at]) for _, cells in rows for at in roles):
        roles = []
    is_canvas = "sisloginid" in map(tables.column_key, header)
    for line, cells in rows:
        *parts, student_id = ("" if at is None else _unless_blank(cells[at]) for at in columns)
        name = _whole_name(*parts)
        shown = (
            name
            or student_id
            or next(filter(None, (_unless_blank(cells[at]) for at in logins)), "")
        )
        # A row of totals has its label first, whichever column that is.
        label = name if any(map(str.isalpha, name.replace(cells[0], ""))) else cells[0]
        left_out = f"Left out {quoted(shown or label)}, on line {line:,}, as"
        if is_like("no_student", label):
            is_canvas = True
            notes.append(f"{left_out} no student.")
        elif not shown:  # Such as a row of units, or the one in which Canvas says how grades post.
            notes.append(f"Skipped line {line:,}, which has no name and no id.")
        elif is_canvas and is_like("test_student", name):
            notes.append(f"Left out Canvas's test student, on line {line:,}.")
        elif any(is_like("preview_account", c) for c in (name, *(cells[at] for at in logins))):
            notes.append(f"{left_out} a teacher's preview account.")
        elif why := [at for at in roles if _is_staff(cells[at])] + [
            at for at in statuses if is_like("has_left", cells[at])
        ]:
            notes.append(f"{left_out} their {header[why[0]]} is {quoted(cells[why[0]])}.")
        else:
            if names and not name:
                notes.append(f"Line {line:,} has no name, so it goes by {quoted(shown)}.")
            yield Entry(line, Student(shown, student_id), cells)


def _padded_rows(table: tables.Table) -> list[tables.Row]:
    width = len(table.header)
    most = min(_MOST_ROWS, MOST_BYTES // width)
    rows = list(islice(table.rows, most + 1))
    if len(rows) > most:
        raise TooLargeError(f"it has too many rows for the limit of {MOST_STUDENTS:,} students")
    return [(line, [*map(_tidy, cells), *[""] * (width - len(cells))]) for line, cells in rows]


def _columns(header: list[str], rows: list[list[str]]) -> list[int | None]:
    """Where the first name, the full name, the last name and the id are."""

    def holds_ids(column: int) -> bool:
        cells = [row[column] for row in rows if row[column]]
        return 2 * sum(is_like("id_or_email", cell) for cell in cells) > len(cells)

    first, full, last, ids = found = [columns_of(header, kind) for kind in (*_NAMES, "id")]
    for likeliest, *_ in filter(None, found):
        tables.position(header, header[likeliest])  # It refuses two columns of one name.
    if "githubusername" in map(tables.column_key, header):  # There, `name` is optional.
        full = [
            at for at in columns_of(header, "login") if "identifier" in header[at].lower()
        ] + full
    in_words = [at for at in full if not holds_ids(at)]
    if first or last or in_words:
        # Under `Student,Name` the first may hold numbers, and is then the id.
        full, ids = in_words, ids + [at for at in full[:1] if at not in in_words]
    return [next(iter(columns), None) for columns in (first, full, last, ids)]


def _is_staff(role: str) -> bool:
    return is_like("staff_role", role) and not is_like("student_role", role)


def _unless_blank(cell: str) -> str:
    return "" if _BLANKS.fullmatch(cell) else cell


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
