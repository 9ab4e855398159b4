"""The files of one assignment: their names and their contents."""

import csv
import io
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence

from batchlab.app.homework.pages import Pages
from batchlab.app.homework.students import Student
from batchlab.core.coursework.homework import problem_for
from batchlab.core.words import spreadsheet_text, without_formula

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]")


def homework_files(assignment: str, students: Sequence[Student]) -> dict[str, bytes]:
    """Each file's content, by its path within the folder."""
    pages = Pages()
    files: dict[str, bytes] = {}
    key_rows = []
    for student, stem in zip(students, _file_stems(students), strict=True):
        handout = pages.handout(assignment, student, problem_for(assignment, student.identity))
        sheet, solution = f"sheets/{stem}.html", f"solutions/{stem}-solution.html"
        files[sheet] = handout.sheet.encode()
        files[solution] = handout.solution.encode()
        # A numeric id stays bare, so that it can be matched with the gradebook's.
        who = {"name": spreadsheet_text(student.name), "id": without_formula(student.id)}
        key_rows.append(who | handout.key | {"sheet": sheet, "solution": solution})
    return files | {"key.csv": _key_csv(key_rows)}


def _file_stems(students: Sequence[Student]) -> Iterator[str]:
    """Names that are safe and distinct on any system, even one that ignores case."""
    taken: set[str] = set()
    for student in students:
        base = "-".join(filter(None, (_slug(student.name, 120), _slug(student.id, 60))))
        if not base or _WINDOWS_DEVICE.fullmatch(base):
            base = f"student-{base}".rstrip("-")
        stem, copies = base, 1
        while stem.casefold() in taken:
            copies += 1
            stem = f"{base}-{copies}"
        taken.add(stem.casefold())
        yield stem


def _slug(text: str, most_bytes: int) -> str:
    """Letters, their marks and digits, in any script. File systems limit bytes, not letters."""
    # Under an old locale, a file's name cannot hold every letter.
    encoding = sys.getfilesystemencoding()
    text = text.lower().encode(encoding, errors="ignore").decode(encoding)
    kept = (each if unicodedata.category(each)[0] in "LMN" else " " for each in text)
    slug = "-".join("".join(kept).split())
    return slug.encode()[:most_bytes].decode(errors="ignore").rstrip("-")


def _key_csv(rows: list[dict[str, str]]) -> bytes:
    content = io.StringIO()
    # All quoted, because some spreadsheets would also split a name at a semicolon.
    writer = csv.DictWriter(content, list(rows[0]), quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows(rows)
    return content.getvalue().encode("utf-8-sig")  # Excel needs the mark to take it as UTF-8.
