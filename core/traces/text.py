"""From a file's bytes to its text and its lines. Every file that a user gives comes this way."""

import gzip
import io
import json
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, TextIO

from batchlab.core.errors import InputError, TooLargeError, quoted

MB = 1_000_000
LONGEST_LINE = 200 * MB  # A JSON document is often a single line.

# What Excel's plain "CSV" is in Western Europe and the Americas. With every encoding to choose
# from, charset-normalizer misread 43 of 60 short rosters in cp1252; with these, one.
_WESTERN = ["cp1252", "mac_roman"]
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an old Excel workbook; save the table as CSV",
    b"PAR1": "a Parquet file; save the table as CSV",
    b"%PDF": "a PDF; save the table as CSV",
    b"{\\rtf": "rich text; save it as plain text",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; unpack it first, or use gzip",
    b"\xfd7zXZ": "compressed with xz; unpack it first, or use gzip",
    b"BZh9": "compressed with bzip2; unpack it first, or use gzip",
}
_MARKUP = re.compile(
    r"\s*<(!doctype|\?xml|html|head|meta|body|div|style|table)\b|MIME-Version:", re.IGNORECASE
)
# A code fence or a ruled line, which pasting from a chat or a document brings along.
_DECORATION = re.compile(r"(?m)^ *+((```++|~~~++) ?\w*+|[|+: ]*+[-=_]{3}[-=_|+: ]*+)[ \t]*+$")
_PIECE = 65_536  # Characters.


class FileError(InputError):
    """A file cannot be used. Raise it inside `naming`, which says which file.

    Where choosing its columns might cure it, `choice` is such a value of the option `columns`, and
    `header` has the names to choose from.
    """

    def __init__(self, message: str, choice: str = "", header: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.choice, self.header = choice, header


class Decoded(NamedTuple):
    text: str
    guess: str  # The encoding, unless it was given or the file is plainly Unicode.


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong while it is read."""
    cannot = f"Cannot read {printable(name[-200:])}"
    try:
        yield
    except FileError as error:
        raise FileError(f"{cannot}: {printable(str(error))}.", header=error.header) from None
    except TooLargeError as error:
        raise TooLargeError(f"{cannot}: {error}.") from None
    except FileNotFoundError:
        raise FileError(f"{cannot}: there is no such file.") from None
    except EOFError:
        raise FileError(f"{cannot}: its gzip data stops short, so it is incomplete.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise FileError(f"{cannot}: its gzip data is damaged.") from None
    except OSError as error:
        raise FileError(f"{cannot}: {(error.strerror or str(error)).lower()}.") from None


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def open_file(path: str | os.PathLike[str]) -> io.BufferedReader:
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        raise FileError("it is a folder, not a file")
    try:
        return open(path, "rb")
    except ValueError:
        raise FileError("no file can have such a name") from None


def unpacked(file: io.BufferedReader) -> io.BufferedReader | gzip.GzipFile:
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    for signature, what in _NOT_TEXT.items():
        if stream.peek(8).startswith(signature):
            raise FileError(f"it is {what}")
    return stream


def decoded(data: bytes, encoding: str | None = None) -> Decoded:
    """A whole file in which the letters matter. One that is plainly Unicode needs no `encoding`."""
    # Left to choose, charset-normalizer takes one in twenty short texts in UTF-8 for cp1252.
    with suppress(UnicodeError):
        return Decoded(data.decode(json.detect_encoding(data)), "")
    import charset_normalizer

    encodings = [encoding] if encoding else _WESTERN
    best = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=math.inf).best()
    if best is None:
        raise FileError(f"it is not text in an encoding named {quoted(encodings[0])}")
    return Decoded(str(best), "" if encoding else best.encoding)


def streamed(stream: io.BufferedReader | gzip.GzipFile) -> TextIO:
    """A file of any size in which only numbers matter, so a letter may be lost.

    charset-normalizer needs the whole: given only a start that ends inside a letter, it fails.
    """
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors="replace")


def lines(text: TextIO, most: int) -> Iterator[str]:
    """Read in pieces, so that a reader may stop early, and a limit holds before memory is spent."""
    left, longest = most, min(most, LONGEST_LINE)
    # A pipe gives a line at a time, since the rest of a piece may be long in coming.
    while piece := text.read(_PIECE if text.seekable() else 0) + text.readline(longest + 1):
        is_first, left = left == most, left - len(piece)
        if left < 0:
            raise TooLargeError(f"its text is over the limit of {most // MB:,} MB")
        if "\0" in piece:
            raise FileError("it has NUL bytes, so it is binary, not text")
        if len(piece) > longest:
            raise TooLargeError(f"it has a line of more than {longest:,} characters")
        # Byte-order marks turn up inside files that were joined, and DOS ended files with Ctrl-Z.
        piece = piece.replace("\ufeff", "").replace("\x1a", "")
        if is_first and _MARKUP.match(piece):
            raise FileError("it is HTML or XML; open it in a spreadsheet, and save it as CSV")
        if any(3 * mark in piece for mark in "`~-=_"):  # Much quicker than the pattern.
            piece = _DECORATION.sub("", piece)
        yield from [line + "\n" for line in piece.removesuffix("\n").split("\n")]
