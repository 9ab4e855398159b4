"""A row for each student: for the teacher's spreadsheet, or for Canvas or Moodle to import."""

import csv
import html
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from batchlab.app.course.roster_terms import columns_of
from batchlab.app.grading.marks import Report
from batchlab.app.grading.matching import Person, is_from_canvas, system_ids
from batchlab.core.words import without_formula

ASSIGNMENT = "Scheduler lab"
_UNKNOWN = "unknown"


def plain(reports: Sequence[Report], pages: Sequence[str]) -> bytes:
    rows = []
    for report, page in zip(reports, pages, strict=True):
        person, counting = report.person, report.counting
        marks = {"total": report.total} | {row.challenge: row.mark.points for row in counting}
        rows.append(
            {"student": person.name, "id": person.id}
            | {name: "" if person.is_undecided else f"{value:g}" for name, value in marks.items()}
            | {
                "late": "yes" if person.submission and person.submission.is_late else "",
                "note": f"{person.doubt} {note_on(report)}".strip(),
                "file": ", ".join(dict.fromkeys(row.file for row in counting)),
                "feedback": page,
            }
        )
    return _csv(rows).encode("utf-8-sig")  # Excel needs the mark to take it as UTF-8.


def for_canvas(reports: Sequence[Report]) -> bytes:
    """Canvas would take any further column for an assignment.

    Where no id is known to it, it takes the first student of that name. So a name that may not be
    this student's alone is changed, and Canvas asks the teacher instead.
    """
    names = Counter(report.person.name for report in reports)
    header = ("Student", "ID", "SIS User ID", "SIS Login ID", "Section", ASSIGNMENT)
    rows = [("Points Possible", "", "", "", "", "100")]
    for report in _decided(reports):
        person, cells = report.person, report.person.cells
        name, canvas_id = person.name, _id_in("Canvas", person)
        if not canvas_id and (person.is_stranger or names[name] > 1 or not cells):
            name = f"{name} ({person.id or _UNKNOWN})"
        sis_id, login = cells.get("sisuserid", ""), cells.get("sisloginid", "")
        if cells and not is_from_canvas(person):
            sis_id, login = _cell(person, "id"), _cell(person, "login")
        rows.append((name, canvas_id, sis_id, login, cells.get("section", ""), f"{report.total:g}"))
    return _csv([dict(zip(header, row, strict=True)) for row in rows]).encode()


def for_moodle(reports: Sequence[Report]) -> bytes:
    """It serves as the assignment's grading worksheet, and for the gradebook's own import.

    That import gives a row with an empty id to the student of the row before. So none is empty.
    """
    stated = (report.person.cells.get("maximumgrade", "").replace(",", ".") for report in reports)
    most = next((float(cell) for cell in stated if re.fullmatch(r"\d+(\.\d+)?", cell)), 100)
    rows = []
    for report in _decided(reports):
        person, number = report.person, _id_in("Moodle", report.person)
        email = next((cell for cell in person.cells.values() if re.fullmatch(r"\S+@\S+", cell)), "")
        rows.append(
            {
                "Identifier": f"Participant {number}" if number else _UNKNOWN,
                "Full name": person.name,
                "ID number": _cell(person, "id") or _UNKNOWN,
                "Email address": email or _UNKNOWN,
                "Grade": f"{report.total * most / 100:.2f}",
                "Maximum grade": f"{most:.2f}",
                "Last modified (grade)": person.cells.get("lastmodifiedgrade", "-"),
                # Moodle shows a comment as HTML. Under its own name for one, it would also replace
                # those that the teacher has written.
                "Note": html.escape(note_on(report), quote=False),
            }
        )
    return _csv(rows).encode()


def note_on(report: Report) -> str:
    """What was marked, and the reason for each 0."""
    if not (report.is_marked and report.person.submission):
        return report.rows[0].remarks
    zeros = defaultdict(list)
    for row in report.counting:
        if not row.mark.points:
            zeros[row.remarks].append(row.challenge)
    reasons = (f"{', '.join(challenges)}: {reason}" for reason, challenges in zeros.items())
    return " ".join((*report.person.submission.work.notes, *reasons))


def _decided(reports: Sequence[Report]) -> list[Report]:
    """An empty mark would wipe out one that the teacher has entered."""
    return [report for report in reports if not report.person.is_undecided]


def _id_in(system: str, person: Person) -> str:
    own = person.submission
    is_known = own and own.system == system and own.id.isdecimal()
    return own.id if own and is_known else system_ids(person)[system]


def _cell(person: Person, kind: str) -> str:
    cells = [*person.cells.values()]
    return next((cells[at] for at in columns_of([*person.cells], kind)), "")


def _csv(rows: list[dict[str, str]]) -> str:
    content = io.StringIO()
    csv.writer(content).writerow(rows[0])
    # All quoted, because some spreadsheets would also split a name at a semicolon.
    csv.writer(content, quoting=csv.QUOTE_ALL).writerows(
        [cell if cell == "-" else without_formula(cell) for cell in row.values()] for row in rows
    )
    return content.getvalue()
