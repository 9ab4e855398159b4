"""Finds the schedulers among all that one student handed in, by reading alone."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import NamedTuple

from batchlab.app.grading import embedded
from batchlab.app.grading.files import MOST_ENTRIES, File, in_zip
from batchlab.core.coursework.challenges import SCHEDULER_STARTER, STARTER
from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.scenarios.scheduler_files import MOST_BYTES, source_text
from batchlab.core.traces.text import MB, printable
from batchlab.core.words import listed

MOST_SCHEDULERS = 6  # Of one student.
MOST_READ = 200 * MB  # Of one student's files and zips.
DEEPEST_ZIP = 3

_PYTHON = re.compile(r"\.py[w3]?(\.txt)*$", re.IGNORECASE)
_PASTED = re.compile(r"\.(txt|html?)$|^[^.]+$", re.IGNORECASE)
# Other ways to give `schedule`. A script that imports it from the student's own file is not one.
_OTHER_DEFINITION = re.compile(
    r"^([ \t]+def +schedule *\(|schedule *=|from batchlab\S* import .*\b(schedule|route)\b)",
    re.MULTILINE,
)


class Kind(IntEnum):
    """Only those of the first kind that is there are marked."""

    FILE = auto()
    PASTED = auto()
    DOUBTFUL = auto()
    STARTER = auto()


class Scheduler(NamedTuple):
    name: str  # As the student knows it.
    path: str
    text: str
    kind: Kind = Kind.FILE
    attempt: tuple[str, str] = ("", "")

    @property
    def only_routes(self) -> bool:
        """Such a file is chosen apart from the rest, so that it never takes a scheduler's place."""
        return _named(self.text) == {"route"}


@dataclass
class Work:
    schedulers: list[Scheduler] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # For the student too. With no scheduler, why.


def work_in(files: list[File]) -> Work:
    search = _Search()
    found = [*search.schedulers(files)]
    notes = search.problems[:3]
    if not found and not notes:
        names = listed([file.name for file in files if any(file.parts[-1])], 4)
        missing = f"No Python file with a function schedule(step) was found in {names}."
        notes.append(missing if names else "No file was handed in.")
    own = [each for each in found if each.kind != Kind.STARTER] or found
    newest = dict(sorted(((s.only_routes, s.attempt[0]), s.attempt[1]) for s in own))
    latest = [each for each in own if each.attempt[1] == newest[each.only_routes, each.attempt[0]]]
    if len(latest) < len(own):
        notes.append("Of several attempts, the last with a scheduler counts.")
    likeliest = dict(sorted(((each.only_routes, each.kind) for each in latest), reverse=True))
    distinct: dict[str, Scheduler] = {}
    for each in sorted(latest, key=lambda s: (s.name.count("/"), "scheduler.py" not in s.name)):
        if each.kind == likeliest[each.only_routes]:
            distinct.setdefault(each.text, each)
    chosen = [*distinct.values()][:MOST_SCHEDULERS]
    if Kind.STARTER in likeliest.values():
        notes.append("The file is the starter, unchanged.")
    elif len(chosen) > 1:
        notes.append(f"On each challenge, the best of {listed([s.name for s in chosen])} counts.")
    if len(distinct) > len(chosen):
        notes.append(f"No more than {MOST_SCHEDULERS} files are marked.")
    return Work(chosen, notes)


def work_of(file: File) -> Work:
    """A Python file that is named on the command line is marked, whatever it holds."""
    if file.is_zip or file.name.lower().endswith((".ipynb", ".html")):
        return work_in([file])
    try:
        return Work([Scheduler(file.name, printable(file.path), _text_of(file))])
    except InputError as error:
        return Work([], [str(error)])


class _Search:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._bytes = self._entries = 0

    def schedulers(self, files: Iterable[File], depth: int = 0) -> Iterator[Scheduler]:
        # Small files come first, so that a large one cannot use up what may be read.
        for file in sorted(files, key=lambda file: (file.is_zip, file.size)):
            try:
                if file.is_zip:
                    yield from self.schedulers(self._unzipped(file, depth), depth + 1)
                elif found := self._scheduler(file):
                    yield found
            except InputError as error:
                self.problems.append(str(error))

    def _unzipped(self, file: File, depth: int) -> list[File]:
        self._count(file, file.size)
        with file.opened() as stream:
            if depth == DEEPEST_ZIP:
                raise TooLargeError(f"zips may be nested only {DEEPEST_ZIP} deep")
            inner = in_zip(file, io.BytesIO(stream.read(file.size)))
        self._entries += len(inner)
        return [replace(f, parts=file.parts + f.parts, attempt=file.attempt) for f in inner]

    def _scheduler(self, file: File) -> Scheduler | None:
        name, kind = file.parts[-1].lower(), Kind.FILE
        if name.endswith(".ipynb"):
            self._count(file, file.size)
            with file.opened() as stream:
                text = embedded.from_notebook(source_text(stream, 50 * MB))
        elif _PYTHON.search(name):
            self._count(file, min(file.size, MOST_BYTES))
            text = _text_of(file)
        elif _PASTED.search(name) and file.size <= MOST_BYTES:
            self._count(file, file.size)
            try:
                with file.opened() as stream:
                    text, kind = embedded.from_pasted(source_text(stream)), Kind.PASTED
            except InputError:  # Few such files are meant as code.
                return None
        else:
            return None
        if text.split() in (STARTER.split(), SCHEDULER_STARTER.split()):
            kind = Kind.STARTER
        elif not embedded.DEFINITION.search(text):
            is_meant = name.startswith("scheduler.py") or _OTHER_DEFINITION.search(text)
            if kind == Kind.PASTED or not is_meant:
                return None
            kind = Kind.DOUBTFUL
        text = text.encode(errors="replace").decode()  # JSON can hold half of a letter.
        return Scheduler(file.name, printable(file.path), text, kind, file.attempt)

    def _count(self, file: File, size: int) -> None:
        if self._bytes + size > MOST_READ or self._entries > MOST_ENTRIES:
            limits = f"{MOST_READ // MB} MB and {MOST_ENTRIES:,} files"
            raise TooLargeError(f"Cannot read {file.name}: one student may hand in {limits}.")
        self._bytes += size


def _named(text: str) -> set[str]:
    return {*re.findall(r"(?m)^(?:[ \t]*def +|from .* import .*\b|)(schedule|route)\b", text)}


def _text_of(file: File) -> str:
    with file.opened() as stream:
        return SchedulerSource("", source_text(stream)).text
