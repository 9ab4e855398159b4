"""Splits what the teacher gives, such as a course system's download, into students' submissions."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from batchlab.app.grading.files import NAMES, File, in_folder, in_zip, on_disk
from batchlab.app.grading.schedulers import Work, work_in, work_of
from batchlab.core.errors import InputError, quoted
from batchlab.core.scenarios.scheduler_files import source_text
from batchlab.core.traces.text import printable
from batchlab.core.words import listed

CLASSROOM = "GitHub Classroom"
_SYSTEMS: dict[str, re.Pattern[str]] = {
    name: re.compile(pattern) for name, pattern in NAMES["systems"].items()
}
_PAPERWORK = re.compile(NAMES["paperwork"])
_MOST_WRAPPERS = 5
_OWN_FILE = re.compile(r"scheduler[\W\d]*\.", re.IGNORECASE)  # It bears no student's name.
_AFFIXES = re.compile(r"^scheduler[ _-]+(?=[^\W\d])|([ _-]scheduler)?(\.py)?\.\w+$", re.IGNORECASE)

Entries = dict[str, list[File]]  # By the name of the file or folder at the top.


@dataclass(eq=False)
class Submission:
    name: str
    path: str
    id: str = ""
    system: str = ""  # The course system that named it, if one did.
    is_late: bool = False
    files: list[File] = field(default_factory=list)
    work: Work = field(default_factory=Work)


def read_submissions(
    names: Iterable[str],
    notes: list[str],
    left_out: Collection[str] = (),
    encoding: str | None = None,
    is_one_student: bool = False,
) -> list[Submission]:
    """One that cannot be read comes with the reason, since the others must still be marked."""
    paths = [*dict.fromkeys(path for name in names for path in paths_of(name))]
    with ExitStack() as open_zips:
        reader = _Reader(paths, open_zips, {*map(os.path.realpath, left_out)}, encoding)
        for path in paths:
            (reader.add_to_the_only_student if is_one_student else reader.add)(path)
        submissions = reader.finished()
    if reader.paperwork:
        notes.append(f"Took {listed([*map(quoted, reader.paperwork)])} for no one's submission.")
    return submissions


def paths_of(name: str) -> list[str]:
    """On Windows, a `*` or a `~` arrives unexpanded."""
    name = os.path.expanduser(name)
    return [name] if os.path.lexists(name) else sorted(glob.glob(name)) or [name]


class _Reader:
    def __init__(
        self, paths: list[str], open_zips: ExitStack, left_out: set[str], encoding: str | None
    ) -> None:
        self._open_zips, self._left_out, self._encoding = open_zips, left_out, encoding
        self._has_several = len(paths) > 1  # As when a shell has put the students in place of a *.
        self._prefix = _clones_prefix(_name_of(os.path.dirname(paths[0])), [*map(_name_of, paths)])
        self._by_owner: dict[tuple[str, ...], Submission] = {}
        self.paperwork: list[str] = []

    def add_to_the_only_student(self, path: str) -> None:
        files = in_folder(path) if os.path.isdir(path) else [on_disk(path)]
        self._of(("",), _stem(_name_of(path)), path).files += files

    def add(self, path: str) -> None:
        file, name = on_disk(path), _name_of(path)
        if os.path.realpath(path) in self._left_out:
            return
        if os.path.isdir(path):
            self._add_folder(name, path, in_folder(path, self._left_out))
        elif system := _system_of([name]):
            self._add_named(system, name, [replace(file, parts=(name,))])
        elif file.is_zip:
            self._add_folder(_stem(name), path, self._unzipped(file))
        else:
            folder = Path(path).parent.name if _stem(name).lower() == "scheduler" else ""
            key, found = ("", os.path.dirname(path), _stem(name)), work_of(file)
            work = self._of(key, folder or _stem(name), path).work
            work.schedulers += found.schedulers
            work.notes += found.notes

    def finished(self) -> list[Submission]:
        owners = {key[1]: each for key, each in self._by_owner.items() if key[0] == "Blackboard"}
        title = _shared_prefix(owners, "_")
        for owner, each in owners.items():
            each.id = each.id or printable(
                owner.removeprefix(title or owner.rpartition("_")[0] + "_")
            )
        for each in self._by_owner.values():
            each.name = each.name or each.id
            if not (each.work.schedulers or each.work.notes):
                each.work = work_in(each.files)
        return [*self._by_owner.values()]

    def _of(self, key: tuple[str, ...], name: str, path: str) -> Submission:
        return self._by_owner.setdefault(
            key, Submission(printable(name), printable(path), "", key[0])
        )

    def _unzipped(self, file: File) -> list[File]:
        with file.opened():  # This one only names the zip in an error; the other stays open.
            return in_zip(file, self._open_zips.enter_context(file.opener()), self._encoding)

    def _add_folder(self, name: str, path: str, files: list[File]) -> None:
        if not _system_of(_entries(files)) and (system := _system_of([name])):
            self._add_named(system, name, [replace(f, parts=(name, *f.parts)) for f in files])
            return
        names, entries = [name], _entries(files)
        while len(names) < _MOST_WRAPPERS and (wrapped := self._unwrapped(entries, names[-1])):
            names.append(wrapped[0])
            entries = wrapped[1]
        if system := _system_of(entries):
            for top in [top for top in entries if _SYSTEMS[system].fullmatch(top)]:
                self._add_named(system, top, entries.pop(top))
        elif self._is_one_students(entries):
            is_own_name = self._has_several or path.lower().endswith(".zip")
            submission = self._of(("", path), names[0] if is_own_name else names[:2][-1], path)
            submission.files += [file for each in entries.values() for file in each]
            _note_login(submission, self._prefix)
            return
        self._add_others(entries, path, names[-1])

    def _unwrapped(self, entries: Entries, folder: str) -> tuple[str, Entries] | None:
        """A download is often wrapped in a folder, or in a second zip."""
        top, *others = [top for top in entries if not _PAPERWORK.fullmatch(top)] or [""]
        if others or not top or _system_of([top]) or _clones_prefix(folder, [top]):
            return None
        first, *_ = files = entries[top]
        if first.is_zip and not first.parts[1:]:
            with suppress(InputError) if self._has_several else nullcontext():
                return _stem(top), _entries(self._unzipped(first))
        inner = _entries(_inside(files))
        return (top, inner) if inner else None

    def _is_one_students(self, entries: Entries) -> bool:
        """Whether these are one student's files, rather than a file or a folder for each."""
        tops = [top for top, files in entries.items() if not files[0].parts[1:]]
        own = [top for top in tops if _OWN_FILE.match(top)]
        if not (own or (self._has_several and tops)):
            return not entries
        others = (files for top, files in entries.items() if top not in own)
        return sum(bool(work_in(files).schedulers) for files in others) <= self._has_several

    def _add_named(self, system: str, top: str, files: list[File]) -> None:
        match = _SYSTEMS[system].fullmatch(top)
        facts: dict[str, str] = defaultdict(str, match.groupdict("") if match else {})
        key = (system, facts["owner"], facts["name"] if system == "Canvas" else "")
        submission = self._of(key, facts["name"], files[0].path if files else top)
        submission.id = submission.id or facts["id"]
        submission.is_late |= bool(facts["late"])
        if system == "Blackboard" and not facts["file"]:
            _read_receipt(files[0], submission)
        # Canvas renames a file that is handed in again. On Blackboard an attempt replaces all.
        version_of = re.sub(r"(?<=scheduler)-\d+", "", facts["file"]) if system == "Canvas" else ""
        for file in files:
            parts = (facts["file"], *file.parts[1:]) if facts["file"] else file.parts[1:]
            attempt = (version_of, facts["order"].zfill(30))
            submission.files.append(
                replace(file, parts=parts or ("the text box",), attempt=attempt)
            )

    def _add_others(self, entries: Entries, path: str, folder: str) -> None:
        """Each file or folder is a student's, and is named after them."""
        prefix = _clones_prefix(folder, entries)
        for top, files in entries.items():
            is_file = len(files[0].parts) == 1
            if is_file and _PAPERWORK.fullmatch(top):
                self.paperwork.append(top)
            elif inner := self._download_in(files):
                self._add_folder(top, files[0].path, inner)
            else:
                name = _stem(top) if is_file else top
                submission = self._of(("", path, name), name, files[0].path)
                submission.files += files if is_file else _inside(files)
                _note_login(submission, "" if is_file else prefix)

    def _download_in(self, files: list[File]) -> list[File]:
        """One of several downloads, as for the sections of a course. A student's zip is none."""
        inner = [*_inside(files)]
        if len(files) == 1 and files[0].is_zip:
            with suppress(InputError), files[0].opened() as stream:
                is_download = _is_download(in_zip(files[0], stream, self._encoding))
                return self._unzipped(files[0]) if is_download else []
        return inner if _is_download(inner) else []


def _entries(files: Iterable[File]) -> Entries:
    entries = defaultdict(list)
    for file in files:
        entries[file.parts[0]].append(file)
    return dict(entries)


def _inside(files: Iterable[File]) -> Iterator[File]:
    return (replace(file, parts=file.parts[1:]) for file in files if any(file.parts[1:]))


def _system_of(names: Collection[str]) -> str:
    """The one that gave at least half of these names, if any did."""
    for system, pattern in _SYSTEMS.items():
        others = [name for name in names if not pattern.fullmatch(name)]
        named = len(names) - len(others)
        if named and named >= sum(not _PAPERWORK.fullmatch(name) for name in others):
            return system
    return ""


def _is_download(files: list[File]) -> bool:
    tops = _entries(files)
    matches = [*map(_SYSTEMS[system].fullmatch, tops)] if (system := _system_of(tops)) else []
    return all(matches) and len({match["owner"] for match in matches if match}) > 1


def _clones_prefix(folder: str, names: Collection[str]) -> str:
    """GitHub Classroom clones lab-2-alovelace into lab-2-submissions, which may be renamed."""
    prefix = folder.removesuffix("submissions")
    is_named = prefix.endswith("-") and any(name.startswith(prefix) for name in names)
    return prefix if is_named else _shared_prefix(names, "-")


def _note_login(submission: Submission, prefix: str) -> None:
    login = submission.name.removeprefix(prefix)
    if login != submission.name and not login.isdecimal():
        submission.id, submission.system = login, CLASSROOM


def _shared_prefix(names: Collection[str], last: str) -> str:
    """The longest that ends in this letter, and that most of the names and at least two have."""
    prefixes = Counter[str](name[: at.end()] for name in names for at in re.finditer(last, name))
    shared = (prefix for prefix, count in prefixes.items() if 2 * count > max(len(names), 2))
    return max(shared, key=len, default="")


def _read_receipt(file: File, submission: Submission) -> None:
    """Its first line is `Name: Ada Lovelace (alovelace)`, in the course's language."""
    with suppress(InputError), file.opened() as stream:
        first = source_text(stream).partition("\n")[0][:500]
        if match := re.match(r"[^:：]+[:：](.*)\((.+)\)", first):
            submission.name, submission.id = (printable(part.strip()) for part in match.groups())


def _name_of(path: str) -> str:
    return os.path.basename(os.path.abspath(path))


def _stem(name: str) -> str:
    return _AFFIXES.sub("", name) or name
