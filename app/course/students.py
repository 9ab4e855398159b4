"""From a roster's rows to students who are each there once, and can be told apart."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from batchlab.app.course.roster_terms import columns_of, is_like
from batchlab.core.coursework.homework import plain_text
from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces.text import FileError
from batchlab.core.words import listed

MOST_STUDENTS = 5_000
LONGEST_NAME = 500

_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’]\d{3})+|\d+[.,]0+")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
_EXPORT_AGAIN = "export the roster again, and do not save it from the spreadsheet"


class Student(NamedTuple):
    name: str
    id: str = ""

    @property
    def identity(self) -> str:
        """What their problem is drawn from."""
        return self.id or self.name


class Entry(NamedTuple):
    line: int
    student: Student
    cells: Sequence[str] = ()


def without_repeats(entries: Iterable[Entry], notes: list[str]) -> list[Entry]:
    kept: list[Entry] = []
    by_id: dict[str, Entry] = {}
    for entry in entries:
        line, student, _ = entry
        if max(map(len, student)) > LONGEST_NAME:
            raise FileError(f"line {line:,} has a name or id of over {LONGEST_NAME} characters")
        first = by_id.setdefault(student.id, entry) if student.id else entry
        if first is entry:
            kept.append(entry)
        elif first.student == student:
            notes.append(f"Line {line:,} repeats {quoted(student.name)}, who counts once.")
        else:
            rounded = f"; a spreadsheet has rounded the ids, so {_EXPORT_AGAIN}"
            raise FileError(
                f"lines {first.line:,} and {line:,} give the id {quoted(student.id)} "
                f"to different names{rounded if _ROUNDED.fullmatch(student.id) else ''}"
            )
        if len(kept) > MOST_STUDENTS:
            raise TooLargeError(f"it is over the limit of {MOST_STUDENTS:,} students")
    return kept


def told_apart(entries: list[Entry], header: Sequence[str], notes: list[str]) -> list[Student]:
    """Namesakes without ids take one from another column. No one else's problem changes."""
    students = [entry.student for entry in entries]
    groups = _namesakes(students)
    columns = _telling_columns(entries, header) if groups else []
    for group in groups:
        for column in columns:
            cells = [entries[at].cells[column][:LONGEST_NAME] for at in group]
            if not all(cells):
                continue
            # One email address twice is one person twice, whatever the later columns hold.
            if len(set(cells)) > 1:
                for at, cell in zip(group, cells, strict=True):
                    students[at] = Student(students[at].name, cell)
                name = quoted(students[group[0]].name)
                notes.append(f"Told the students named {name} apart by {quoted(header[column])}.")
            break
    return students


def warnings(students: list[Student]) -> list[str]:
    found = []
    if namesakes := [quoted(students[group[0]].name) for group in _namesakes(students)]:
        found.append(
            f"Students of one name and no id get a sheet each, with the same problem: "
            f"{listed(namesakes)}. An ID column gives each their own."
        )
    if lost := [quoted(student.name) for student in students if "??" in student.name]:
        found.append(
            f"Letters seem to have been lost when the roster was saved: {listed(lost)}. "
            f"Saving it as CSV UTF-8 keeps them."
        )
    for pattern, harm in ((_GROUPED, ""), (_ROUNDED, ", and lost digits")):
        if ids := [quoted(each.identity) for each in students if pattern.fullmatch(each.identity)]:
            found.append(
                f"A spreadsheet seems to have reformatted the ids{harm}: {listed(ids, 3)}. "
                f"The original ids give other problems; to use them, {_EXPORT_AGAIN}."
            )
    return found


def _namesakes(students: list[Student]) -> list[list[int]]:
    """The positions of those who share a problem for want of an id."""
    groups = defaultdict(list)
    for at, student in enumerate(students):
        if not student.id:
            groups[plain_text(student.identity)].append(at)
    return [group for group in groups.values() if len(group) > 1]


def _telling_columns(entries: list[Entry], header: Sequence[str]) -> list[int]:
    """Ids and addresses come first, since a mark or a date may change by the next export."""
    unique = []
    for column in range(len(header)):
        cells = [entry.cells[column] for entry in entries if entry.cells[column]]
        if len(set(cells)) == len(cells):
            like_ids = all(len(cell) > 3 and is_like("id_or_email", cell) for cell in cells)
            unique.append((not like_ids, column))
    return columns_of(header, "id", "login") + [column for _, column in sorted(unique)]
