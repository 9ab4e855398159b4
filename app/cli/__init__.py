"""The `batchlab` command. Each subcommand imports what is slow only when it runs."""

import errno
import io
import os
import sys
from collections.abc import Sequence

from batchlab.app.cli import (
    capacity,
    compare,
    export,
    fit,
    grade,
    homework,
    lab,
    live,
    serve,
    sweep,
)
from batchlab.app.cli.arguments import Parser, note
from batchlab.app.parallel import WorkerDiedError
from batchlab.core.errors import InputError, SchedulerError, quoted
from batchlab.core.inputs.option import nearest

_COMMANDS = {
    "serve": (serve, "Start the app and open a browser. This is the default."),
    "live": (live, "Run one server in slowed real time, for a class's phones or a benchmark."),
    "compare": (compare, "Run two sides on the same traffic and print the figures."),
    "sweep": (sweep, "Compare them over several values of one option, and several seeds."),
    "capacity": (capacity, "Find the most requests a second that each side sustains."),
    "fit": (fit, "Fit the timing to the measured times of a real run."),
    "export": (export, "Write the figure as one HTML file that needs no server."),
    "homework": (homework, "Write a problem sheet for each student, with solutions and a key."),
    "lab": (lab, "Write the starter and the handout of the scheduler lab."),
    "grade": (grade, "Mark schedulers on the lab's challenges."),
}
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# The reader, such as `head`, has seen enough. Windows has two ways to say so.
_READER_GONE = {errno.EPIPE, errno.EINVAL} if sys.platform == "win32" else {errno.EPIPE}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "serve")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # For a file, Windows would pick a code page without "σ". A terminal keeps its own, and
        # on Windows NUL counts as one.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    try:
        return _run(words)
    except SchedulerError as error:
        if error.frames:
            note(f"Traceback (most recent call last):\n{error.frames.rstrip()}")
        note(f"batchlab: {error.place}: {error}")
        return 2
    except (InputError, WorkerDiedError) as error:
        note(f"batchlab: {error}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    except OSError as error:  # Of standard output: a command that writes a file names it itself.
        if error.filename or error.errno not in _READER_GONE | _NO_ROOM:
            raise
        # Python would otherwise try to write the rest as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno in _READER_GONE:
            return 0
        note(f"batchlab: Cannot write the output: {error.strerror}.")
        return 2


def _run(words: list[str]) -> int:
    if not words[0].startswith("-") and words[0] not in _COMMANDS:
        hint = nearest(words[0], _COMMANDS) or f"; the commands are {', '.join(_COMMANDS)}."
        raise InputError(f"There is no command {quoted(words[0])}{hint}")
    try:
        args = _parser().parse_args(words)
        status: int = _COMMANDS[args.command][0].run(args)
        return status
    finally:
        sys.stdout.flush()  # Also after --help, which leaves by SystemExit.


def _parser() -> Parser:
    parser = Parser(
        prog="batchlab",
        description="See how an LLM server batches requests: static against continuous batching.",
        epilog="Run `batchlab COMMAND --help` for a command's options.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary) in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    return parser
