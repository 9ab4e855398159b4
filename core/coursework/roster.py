"""A class list: one name a line, or a table as a spreadsheet or a gradebook exports it."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces import charsets, tables, text
from batchlab.core.traces.text import MB, FileError
from batchlab.core.words import counted, listed

MOST_STUDENTS = 5_000
MOST_BYTES = 16 * MB
LONGEST_NAME = 500

# Column names, the likeliest first. Case, accents and spacing do not matter.
# fmt: off
_FULL_NAME = ("Student", "Student name", "Full name", "Name", "Names", "Students", "Display name",
              "Sortable name", "Participant", "Nom", "Nombre", "Nome", "Naam",
              "ФИО", "姓名", "氏名")
_FIRST_NAME = ("First name", "Given name", "Given names", "Forename", "First", "Vorname", "Prénom",
               "Voornaam", "Имя")
_LAST_NAME = ("Last name", "Family name", "Surname", "Last", "Nachname", "Nom de famille",
              "Apellidos", "Apellido", "Cognome", "Sobrenome", "Achternaam", "Фамилия")
_ID = ("ID", "Student ID", "Student number", "Student no", "ID number", "SID", "SIS User ID",
       "User ID", "OrgDefinedId", "Matriculation number", "Matrikelnummer", "Roll number",
       "Roll no", "学号", "学籍番号", "NetID", "Username")
# fmt: on
_NAME_KEYS = frozenset(map(tables.column_key, _FULL_NAME + _FIRST_NAME + _LAST_NAME))
_CANVAS_TEST_STUDENT = ("Student, Test", "Test Student")
_ID_OR_EMAIL = re.compile(r"[A-Za-z-]*\d[\w-]*|[\w.+-]+@[\w.-]+")
_RULED_LINE = re.compile(r"```\w*|[-=_]{3,}")  # What pasting a list from a document brings along.
# Controls, zero-width spaces and direction overrides. Joiners stay: some scripts spell with them.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")


class Student(NamedTuple):
    name: str
    id: str = ""

    @property
    def identity(self) -> str:
        """What their problem is drawn from."""
        return self.id or self.name


@dataclass(frozen=True)
class Roster:
    students: list[Student]
    notes: list[str]  # How it was read and what was left out, for the teacher to check.


def read_roster(path: str | os.PathLike[str], encoding: str | None = None) -> Roster:
    with text.naming(os.fspath(path)), text.open_file(path) as stream:
        content, doubt = charsets.decode(b"".join(text.unpacked(stream, MOST_BYTES)), encoding)
        notes = [doubt] if doubt else []
        students = _without_repeats(_entries(list(text.lines([content], MOST_BYTES)), notes), notes)
        if not students:
            raise FileError("it lists no students")
    return Roster(students, notes + _warnings(students))


def _entries(lines: list[str], notes: list[str]) -> Iterator[tuple[int, Student]]:
    """Each student, with their line."""
    table = tables.find_table(iter(lines), _is_header)
    if table is None:
        return _listed_names(lines, 0, notes)
    if title := [name for line in lines[: table.header_line - 1] if (name := _lone_name(line))]:
        notes.append(f"Skipped {counted(len(title), 'line')} above the header: {quoted(title[0])}.")
    if len(table.header) == 1:  # Then a comma is part of a name, with quotation marks or without.
        return _listed_names(lines, table.header_line, notes)
    return _tabled_names(table, notes)


def _is_header(cells: list[str]) -> bool:
    known = _NAME_KEYS.intersection(map(tables.column_key, cells))
    # Last and First are also surnames, so alone they do not make a header.
    is_a_name = known in ({"last"}, {"first"}) or ", ".join(cells) in _CANVAS_TEST_STUDENT
    return bool(known) and not is_a_name


def _listed_names(lines: list[str], skip: int, notes: list[str]) -> Iterator[tuple[int, Student]]:
    filled = [(number, line) for number, line in enumerate(lines[skip:], skip + 1) if line.strip()]
    sample = [line for _, line in filled[:50]]
    if sum(map(_has_columns, sample)) > len(sample) / 2:
        raise FileError(
            "it has several columns but no header, so add a first line that calls one of them "
            "Name (or two of them First name and Last name) and, if there is one, another ID"
        )
    notes.append("Took each line as a name.")
    for number, line in filled:
        if line.startswith('"') and line.count('"') == 1:
            raise FileError(f"line {number:,} has a quotation mark that is not closed")
        if name := _lone_name(line):
            yield number, Student(name)


def _has_columns(line: str) -> bool:
    """Whether this is more than a name, which may itself hold commas: `Last, First, Jr.`."""
    for delimiter in tables.DELIMITERS:
        cells = [cell for cell in tables.split(line, delimiter) if cell]
        if len(cells) > 1 and (delimiter == "\t" or any(map(_ID_OR_EMAIL.fullmatch, cells))):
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


def _tabled_names(table: tables.Table, notes: list[str]) -> Iterator[tuple[int, Student]]:
    header = table.header
    columns = [_column(header, names) for names in (_FIRST_NAME, _FULL_NAME, _LAST_NAME, _ID)]
    names = listed([quoted(header[column]) for column in columns[:3] if column is not None])
    ids = "found no ID column" if columns[3] is None else f"ids from {quoted(header[columns[3]])}"
    notes.append(f"Took names from {names}, and {ids}.")
    is_canvas = tables.position(header, "SIS Login ID") is not None
    for line, cells in table.rows:
        first, full, last, student_id = (
            _tidy(cells[column]) if column is not None and column < len(cells) else ""
            for column in columns
        )
        name = _whole_name(first, full, last)
        if name.casefold() == "points possible":
            is_canvas = True
        elif is_canvas and name in _CANVAS_TEST_STUDENT:
            notes.append(f"Left out Canvas's test student, on line {line:,}.")
        elif name:
            yield line, Student(name, student_id)
        elif student_id:
            raise FileError(f"line {line:,} has the id {quoted(student_id)} but no name")
        else:  # Such as the row in which Canvas says how grades are posted.
            notes.append(f"Skipped line {line:,}, which has no name and no id.")


def _column(header: Sequence[str], names: Sequence[str]) -> int | None:
    positions = (tables.position(header, name) for name in names)
    return next((position for position in positions if position is not None), None)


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


def _without_repeats(entries: Iterator[tuple[int, Student]], notes: list[str]) -> list[Student]:
    students: list[Student] = []
    by_id: dict[str, tuple[int, Student]] = {}
    for line, student in entries:
        if max(map(len, student)) > LONGEST_NAME:
            raise FileError(f"line {line:,} has a name or id of over {LONGEST_NAME} characters")
        if _RULED_LINE.fullmatch(student.name) and not student.id:
            continue
        if student.id not in by_id:
            students.append(student)
            if student.id:
                by_id[student.id] = line, student
        elif by_id[student.id][1] == student:
            notes.append(f"Line {line:,} repeats {quoted(student.name)}, who gets one sheet.")
        else:
            raise FileError(
                f"lines {by_id[student.id][0]:,} and {line:,} give the id {quoted(student.id)} "
                f"to different names"
            )
        if len(students) > MOST_STUDENTS:
            raise TooLargeError(f"it is over the limit of {MOST_STUDENTS:,} students")
    return students


def _warnings(students: list[Student]) -> list[str]:
    without_id = Counter(student.name.casefold() for student in students if not student.id)
    namesakes = {
        student.name.casefold(): quoted(student.name)
        for student in students
        if not student.id and without_id[student.name.casefold()] > 1
    }
    warnings = []
    if namesakes:
        warnings.append(
            f"Students of one name and no id get a sheet each, with the same problem: "
            f"{listed([*namesakes.values()])}. An ID column gives each their own."
        )
    if lost := [quoted(student.name) for student in students if "??" in student.name]:
        warnings.append(
            f"Letters seem to have been lost when the roster was saved: {listed(lost)}. "
            f"Saving it as CSV UTF-8 keeps them."
        )
    return warnings
