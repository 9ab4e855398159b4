"""The `batchlab` command. Each subcommand imports what is slow only when it runs."""

import io
import os
import sys
from collections.abc import Sequence

from batchlab.app.cli import compare, export, homework, serve, sweep
from batchlab.app.cli.arguments import Parser
from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.options import nearest

_COMMANDS = {
    "serve": (serve, "Start the app and open a browser. This is the default."),
    "compare": (compare, "Run both policies on the same traffic and print the figures."),
    "sweep": (sweep, "Compare them over several values of one option, and several seeds."),
    "export": (export, "Write the figure as one HTML file that needs no server."),
    "homework": (homework, "Write a problem sheet for each student, with solutions and a key."),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help")):
        words.insert(0, "serve")
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would pick a code page without "σ".
    try:
        if not words[0].startswith("-") and words[0] not in _COMMANDS:
            hint = nearest(words[0], _COMMANDS) or f"; the commands are {', '.join(_COMMANDS)}."
            raise InputError(f"There is no command {quoted(words[0])}{hint}")
        args = _parser().parse_args(words)
        status: int = _COMMANDS[args.command][0].run(args)
        sys.stdout.flush()
    except InputError as error:
        print(f"batchlab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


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
