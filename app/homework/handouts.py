"""The files of one assignment: their names and their contents."""

import csv
import io
from collections.abc import Sequence

from batchlab.app.course.file_names import file_stems
from batchlab.app.course.students import Student
from batchlab.app.homework.pages import Pages
from batchlab.core.coursework.homework import problem_for
from batchlab.core.words import spreadsheet_text, without_formula


def homework_files(assignment: str, students: Sequence[Student]) -> dict[str, bytes]:
    """Each file's content, by its path within the folder."""
    pages = Pages()
    files: dict[str, bytes] = {}
    key_rows = []
    for student, stem in zip(students, file_stems(students), strict=True):
        handout = pages.handout(assignment, student, problem_for(assignment, student.identity))
        sheet, solution = f"sheets/{stem}.html", f"solutions/{stem}-solution.html"
        files[sheet] = handout.sheet.encode()
        files[solution] = handout.solution.encode()
        # A numeric id stays bare, so that it can be matched with the gradebook's.
        who = {"name": spreadsheet_text(student.name), "id": without_formula(student.id)}
        key_rows.append(who | handout.key | {"sheet": sheet, "solution": solution})
    return files | {"key.csv": _key_csv(key_rows)}


def _key_csv(rows: list[dict[str, str]]) -> bytes:
    content = io.StringIO()
    # All quoted, because some spreadsheets would also split a name at a semicolon.
    writer = csv.DictWriter(content, list(rows[0]), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(rows)
    return content.getvalue().encode("utf-8-sig")  # Excel needs the mark to take it as UTF-8.
