"""Splits what the teacher gives, such as a course system's download, into students' submissions."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from batchlab.app.grading.files import NAMES, File, in_folder, in_zip, on_disk
from batchlab.app.grading.schedulers import Work, work_in, work_of
from batchlab.core.errors import InputError, quoted
from batchlab.core.scenarios.scheduler_files import source_text
from batchlab.core.traces.text import printable
from batchlab.core.words import listed

CLASSROOM = "GitHub Classroom"
_SYSTEMS = {name: re.compile(pattern) for name, pattern in NAMES["systems"].items()}
_SUFFIXES = re.compile(r"([ _-]+scheduler)?(\.py)?\.\w+$", re.IGNORECASE)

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
    with ExitStack() as open_zips:
        reader = _Reader(open_zips, {*map(os.path.realpath, left_out)}, encoding, is_one_student)
        for path in dict.fromkeys(path for name in names for path in paths_of(name)):
            reader.add(path)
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
        self, open_zips: ExitStack, left_out: set[str], encoding: str | None, is_one_student: bool
    ) -> None:
        self._open_zips, self._left_out, self._encoding = open_zips, left_out, encoding
        self._is_one_student = is_one_student
        self._by_owner: dict[tuple[str, ...], Submission] = {}
        self.paperwork: list[str] = []

    def add(self, path: str) -> None:
        file, name = on_disk(path), os.path.basename(os.path.abspath(path))
        is_folder = os.path.isdir(path)
        if self._is_one_student:
            files = in_folder(path) if is_folder else [file]
            self._of(("",), _stem(name), path).files += files
        elif is_folder:
            self._add_folder(name, path, in_folder(path, self._left_out))
        elif system := _system_of([name]):
            self._add_named(system, name, [replace(file, parts=(name,))])
        elif file.is_zip:
            self._add_folder(_stem(name), path, self._unzipped(file))
        else:
            folder = Path(path).parent.name if _stem(name).lower() == "scheduler" else ""
            self._of(("", path), folder or _stem(name), path).work = work_of(file)

    def finished(self) -> list[Submission]:
        owners = {key[1]: each for key, each in self._by_owner.items() if key[0] == "Blackboard"}
        title = os.path.commonprefix([*owners]).rpartition("_")[0]
        for owner, each in owners.items():
            each.id = each.id or printable(owner.removeprefix(f"{title}_"))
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
        # A download is often wrapped in a folder, or in a second zip.
        while len(names) < 8 and len(inner := self._unwrapped(entries)):
            names += [_stem(top) if entries[top][0].is_zip else top for top in entries][:1]
            entries = inner
        if system := _system_of(entries):
            for top in [top for top in entries if _SYSTEMS[system].fullmatch(top)]:
                self._add_named(system, top, entries.pop(top))
        elif not entries or _is_one_students(entries):
            own = names[0] if path.lower().endswith(".zip") else names[:2][-1]
            self._of(("", path), own, path).files += [f for each in entries.values() for f in each]
            return
        self._add_others(entries, path, names[-1])

    def _unwrapped(self, entries: Entries) -> Entries:
        tops = [top for top in entries if not re.fullmatch(NAMES["paperwork"], top)]
        if len(tops) != 1 or _system_of(tops):
            return {}
        files = entries[tops[0]]
        is_zip = files[0].is_zip and len(files[0].parts) == 1
        return _entries(self._unzipped(files[0]) if is_zip else _inside(files))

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
            submission.files.append(replace(file, parts=parts or ("text.txt",), attempt=attempt))

    def _add_others(self, entries: Entries, path: str, folder: str) -> None:
        """Each file or folder is a student's, and is named after them."""
        prefix = _assignment_prefix(entries, folder)
        for top, files in entries.items():
            is_file = len(files[0].parts) == 1
            if is_file and re.fullmatch(NAMES["paperwork"], top):
                self.paperwork.append(top)
            elif len(inner := self._download_in(files)):
                self._add_folder(top, files[0].path, inner)
            else:
                name = _stem(top) if is_file else top
                submission = self._of(("", path, name), name, files[0].path)
                submission.files += files if is_file else _inside(files)
                login = top.removeprefix(prefix)
                if not is_file and login != top and not login.isdecimal():
                    submission.id, submission.system = printable(login), CLASSROOM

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
    """The one that gave most of these names, if any did."""
    names = [
        name
        for name in names
        if any(p.fullmatch(name) for p in _SYSTEMS.values())
        or not re.fullmatch(NAMES["paperwork"], name)
    ]
    counts = {system: sum(map(bool, map(p.fullmatch, names))) for system, p in _SYSTEMS.items()}
    return next(
        (system for system, count in counts.items() if count and 2 * count >= len(names)), ""
    )


def _is_download(files: list[File]) -> bool:
    tops = _entries(files)
    matches = [*map(_SYSTEMS[system].fullmatch, tops)] if (system := _system_of(tops)) else []
    return all(matches) and len({match["owner"] for match in matches if match}) > 1


def _is_one_students(entries: Entries) -> bool:
    """It has a scheduler's file at its top, and nothing that could be another student's."""
    own = [t for t, f in entries.items() if re.match(r"(?i)scheduler\.", t) and not f[0].parts[1:]]
    others = (files for top, files in entries.items() if "scheduler" not in top.lower())
    return bool(own) and not any(work_in(files).schedulers for files in others)


def _assignment_prefix(entries: Entries, folder: str) -> str:
    """GitHub Classroom clones lab-2-alovelace into lab-2-submissions, which may be renamed."""
    prefixes = Counter(top[: dash.end()] for top in entries for dash in re.finditer("-", top))
    if (named := folder.removesuffix("submissions")) in prefixes:
        return named
    shared = (prefix for prefix, count in prefixes.items() if 2 * count > max(len(entries), 2))
    return max(shared, key=len, default="")


def _read_receipt(file: File, submission: Submission) -> None:
    """Its first line is `Name: Ada Lovelace (alovelace)`, in the course's language."""
    with suppress(InputError), file.opened() as stream:
        first = source_text(stream).partition("\n")[0][:500]
        if match := re.match(r"[^:：]+[:：](.*)\((.+)\)", first):
            submission.name, submission.id = (printable(part.strip()) for part in match.groups())


def _stem(name: str) -> str:
    return _SUFFIXES.sub("", name) or name
