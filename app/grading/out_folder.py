"""The folder that `--out` names. It remembers its seed, and which files in it are its own."""

import hashlib
import json
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from batchlab.app.course.file_names import file_stems
from batchlab.app.course.folder import write_folder
from batchlab.app.course.students import Student
from batchlab.app.grading import gradebooks, pages
from batchlab.app.grading.marks import Report
from batchlab.core.errors import InputError
from batchlab.core.traces import text

RECORD, GRADEBOOK, DETAILS = "marking.json", "gradebook.csv", "details.csv"
_IMPORTS = {"canvas": gradebooks.for_canvas, "moodle": gradebooks.for_moodle}


class OutFolder:
    def __init__(self, name: str) -> None:
        """A folder that cannot be used is refused now, and not after the marking."""
        if not name.strip():
            raise InputError("--out is empty, but must name a folder.")
        self.path = Path(name).expanduser()
        nearest = next(p for p in (self.path, *self.path.absolute().parents) if os.path.exists(p))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, but --out must name a folder.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot write to {nearest}: permission denied.")
        for table in filter(os.path.isfile, (self.path / GRADEBOOK, self.path / DETAILS)):
            try:
                table.open("r+b").close()
            except OSError:
                raise InputError(f"Cannot write to {table}; close it if it is open.") from None
        self.seed, self._digests = self._record()

    def write(self, reports: Sequence[Report], seed: int, system: str | None) -> Path | None:
        """Gives the folder in which earlier files were kept, if any had to be."""
        stems = file_stems([Student(each.person.name, each.person.id) for each in reports])
        feedback = [f"feedback/{stem}.html" for stem in stems]
        files = dict(zip(feedback, map(pages.feedback_page, reports), strict=True))
        files["class.html"] = pages.class_page(reports)
        files[DETAILS if system else GRADEBOOK] = gradebooks.plain(reports, feedback)
        if system:
            files[GRADEBOOK] = _IMPORTS[system](reports)
        record = {"format": 1, "seed": seed, "files": {n: _digest(c) for n, c in files.items()}}

        # The names come from the folder itself, so a record cannot point outside it.
        there = [*self.path.glob("*"), *self.path.glob("feedback/*")]
        names = (path.relative_to(self.path).as_posix() for path in there if path.is_file())
        old = {name: self._read(name) for name in names if name in files or name in self._digests}
        precious = {
            name: content
            for name, content in old.items()
            if content != files.get(name)
            and (name.endswith(".csv") or _digest(content) != self._digests.get(name))
        }
        earlier = next(
            f"earlier/{n}" for n in count(1) if not (self.path / f"earlier/{n}").exists()
        )
        kept = {f"{earlier}/{name}": content for name, content in precious.items()}
        if kept and self._digests:
            kept[f"{earlier}/{RECORD}"] = self._read(RECORD)  # For the seed of those marks.
        files = kept | {RECORD: json.dumps(record, indent=2).encode()} | files
        write_folder(self.path, files, overwrite=True, stale=old.keys() - files.keys())
        return self.path / earlier if kept else None

    def _record(self) -> tuple[int | None, dict[str, str]]:
        if not os.path.lexists(self.path / RECORD):
            return None, {}
        try:
            record = json.loads(self._read(RECORD))
            return int(record["seed"]), dict(record["files"])
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{self.path / RECORD} is damaged; choose another folder.") from None

    def _read(self, name: str) -> bytes:
        with text.naming(str(self.path / name)):
            return (self.path / name).read_bytes()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
