"""A file's name for each student."""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence

from batchlab.app.course.students import Student

_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]")


def file_stems(students: Sequence[Student]) -> Iterator[str]:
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
