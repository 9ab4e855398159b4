"""The files in a folder or a zip. Nothing is unpacked onto the disk, and no link is followed."""

import io
import os
import re
import tomllib
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from batchlab.app import resources
from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces import text
from batchlab.core.traces.text import MB, FileError

MOST_BYTES = 1000 * MB  # Of a zip, packed or unpacked.
MOST_ENTRIES = 100_000
NAMES = tomllib.loads(resources.read("marking", "downloads.toml"))

_LONGEST_INDEX = 300 * MOST_ENTRIES  # Bytes.
_LONGEST_PATH = 1000
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1
_LITTER = re.compile(NAMES["litter"])
_TOO_MANY = f"it is over the limit of {MOST_ENTRIES:,} entries"


@dataclass(frozen=True)
class File:
    parts: tuple[str, ...]  # Its path within what holds it. A folder's ends in an empty name.
    path: str  # Where the teacher finds it.
    size: int = 0
    opener: Callable[[], IO[bytes]] = io.BytesIO
    attempt: tuple[str, str] = ("", "")  # What it is a version of, and which version.

    @property
    def name(self) -> str:
        return text.printable("/".join(self.parts))

    @property
    def is_zip(self) -> bool:
        return self.parts[-1].lower().endswith(".zip")

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """Whatever goes wrong while it is read becomes a sentence that names it."""
        with text.naming(self.name):
            try:
                with self.opener() as file:
                    yield file
            except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, NotImplementedError):
                raise FileError("the zip is damaged or incomplete") from None


def on_disk(path: str) -> File:
    size = os.path.getsize(path) if os.path.isfile(path) else 0
    return File((path,), path, size, partial(text.open_file, path))


def in_folder(folder: str, left_out: Collection[str] = ()) -> list[File]:
    """`left_out` has real paths."""
    found, real = [], os.path.realpath(folder)
    with text.naming(folder):
        to_visit = [(tuple[str, ...](), os.listdir(folder))]
    while to_visit:
        above, names = to_visit.pop()
        for name in names:
            parts = (*above, name)
            path = os.path.normpath(os.path.join(folder, *parts))
            if _LITTER.fullmatch(name) or os.path.join(real, *parts) in left_out:
                continue
            if os.path.isfile(path) and not os.path.islink(path):
                found.append(
                    File(parts, path, os.path.getsize(path), partial(text.open_file, path))
                )
            elif os.path.isdir(path) and os.access(path, os.R_OK) and not os.path.islink(path):
                found.append(File((*parts, ""), path))
                to_visit.append((parts, os.listdir(path)))
            else:
                found.append(File(parts, path, 0, partial(_refuse, "it is a link, or is locked")))
    return sorted(found, key=lambda file: file.parts)


def in_zip(file: File, stream: IO[bytes], encoding: str | None = None) -> list[File]:
    """They can be read for as long as the stream is open."""
    over_size = f"it is over the limit of {MOST_BYTES // MB:,} MB"
    if file.size > MOST_BYTES:
        raise TooLargeError(over_size)
    archive = zipfile.ZipFile(rationed := _Rationed(stream))  # type: ignore[arg-type]
    rationed.has_index = True
    entries = archive.infolist()
    if len(entries) > MOST_ENTRIES:
        raise TooLargeError(_TOO_MANY)
    if sum(entry.file_size for entry in entries) > MOST_BYTES:
        raise TooLargeError(f"unpacked, {over_size}")
    found = []
    for entry in entries:
        name = _name_of(entry, encoding)
        parts = tuple(part for part in re.split(r"/+", name) if part != ".")
        if ".." in parts or re.match(r"/.|[A-Za-z]:/", name):
            raise FileError(f"it has a path that leads outside it, {quoted(name)}")
        if len(name) > _LONGEST_PATH:
            raise TooLargeError(f"it has a path of over {_LONGEST_PATH:,} characters")
        if parts and parts[0] and not any(map(_LITTER.fullmatch, parts)):
            path = f"{file.path}/{name.rstrip('/')}"
            found.append(File(parts, path, entry.file_size, partial(_open, archive, entry)))
    return sorted(found, key=lambda file: file.parts)


class _Rationed(io.BufferedReader):
    """zipfile reads a zip's whole index at once, and would take minutes over millions of names."""

    has_index = False

    def read(self, size: int | None = -1) -> bytes:
        if size and size > _LONGEST_INDEX and not self.has_index:
            raise TooLargeError(_TOO_MANY)
        return super().read(size)

    def __del__(self) -> None:
        """The stream is its opener's to close."""


def _name_of(entry: zipfile.ZipInfo, encoding: str | None) -> str:
    """macOS writes UTF-8 without saying so, and Windows its own code page, at times with `\\`."""
    name = entry.filename
    for each in () if entry.flag_bits & _UTF8_FLAG else ("utf-8", encoding or "cp850"):
        with suppress(UnicodeError, LookupError):
            name = entry.orig_filename.encode("cp437").decode(each)
            break
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & _ENCRYPTED_FLAG:
        raise FileError("its zip has a password")
    # zipfile would unpack the other kinds without a limit, whatever size they state.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FileError("its zip is compressed in an unusual way")
    if entry.header_offset < 0:
        raise zipfile.BadZipFile
    return archive.open(entry)


def _refuse(reason: str) -> IO[bytes]:
    raise FileError(reason)
