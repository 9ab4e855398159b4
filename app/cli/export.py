"""`batchlab export`"""

import argparse
import os
from pathlib import Path

from batchlab.app import signals
from batchlab.app.cli import arguments
from batchlab.core.errors import InputError, OptionError, quoted
from batchlab.core.presentation.settings import SETTINGS

_SETTINGS = ("theme", "axis", "start", "end", "show", "rows", "challenge")
_FLAGS = {
    "embed": "Leave out the title bar.",
    "details": "Show every strip, counter and key entry.",
    "measured": "Show a trace's measured times above their simulation.",
    "play": "Start playing once the figure is in view.",
}
_SHOWN = (*_SETTINGS, *_FLAGS, "view", "scene", "controls")
_VIEWS = ("compare", "inspect", "lab")
_KINDS = {".html": "html", ".htm": "html", ".svg": "svg", ".png": "png", ".gif": "gif"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: batchlab export figure.html --preset long-prompt --controls chunk"
    parser.add_argument(
        "file", metavar="FILE", help="Where to write it: .html, .svg, .png or .gif. It is replaced."
    )
    for flag, value, text in (
        ("--runtime", "URL", "A folder that holds Pyodide, in place of the public CDN."),
        ("--view", "NAME", f"Export this view: {', '.join(_VIEWS)}."),
        ("--scene", "NAME", "Export this scene of the lesson."),
        ("--lesson", "FOLDER", "Take the scene from your own lesson."),
        ("--controls", "LIST", "The controls to show, such as slots,chunk; or none."),
    ):
        parser.add_argument(flag, action=arguments.Once, metavar=value, help=text)
    for name, text in _FLAGS.items():
        parser.add_argument(f"--{name}", action=arguments.Once, nargs="?", const="1", help=text)
    arguments.add_options(parser, "how to show it", (SETTINGS[name] for name in _SETTINGS))
    arguments.add_scenario_options(parser)
    parser.usage = "%(prog)s FILE.{html,svg,png,gif} [options]"


def run(args: argparse.Namespace) -> int:
    from batchlab.app.lesson import teaching
    from batchlab.core.presentation.own_values import query_for
    from batchlab.core.presentation.state import resolve

    path = Path(args.file)
    if not (kind := _KINDS.get(path.suffix.lower())):  # It could be the trace, or someone's notes.
        raise InputError(
            f"The file is {quoted(args.file)}, but its name must end in .html, .svg, .png or .gif."
        )
    if args.lesson is not None:
        teaching.use_folder(args.lesson)
    if args.runtime is not None and not args.runtime.strip():
        raise OptionError("runtime is empty, but must be the address of a folder.")
    if args.scene and args.trace:
        raise OptionError("A scene brings its own traffic, so it cannot be given a trace.")
    if args.view not in (None, *_VIEWS):
        raise OptionError(f"view is {quoted(args.view)}, but must be one of {', '.join(_VIEWS)}.")
    options: dict[str, str] = arguments.given_options(args)
    if args.view == "lab" and (others := options.keys() - {"seed"}):
        raise OptionError(f"A challenge sets its own options, so it cannot be given {min(others)}.")
    # A scene brings its own traffic, so only the options that can name a file are read here.
    with_files = ("scheduler", "router", "replicas", "a", "b")  # A router needs its replicas.
    read = {n: v for n, v in options.items() if not args.scene or n in with_files}
    scenario = arguments.scenario_from(read)
    query, own = query_for(scenario)
    options = {name: text for name, text in options.items() if name != "trace"} | query
    shown = {name: value for name in _SHOWN if (value := getattr(args, name)) is not None}
    if kind != "html":  # An image has nothing to click on.
        shown = {"embed": "1", "controls": "none"} | shown
    state = resolve((options | shown).items(), {}, teaching.exhibits(), scenario.trace, own)
    if state.alerts:
        raise OptionError(state.alerts[0])

    from batchlab.app.export import html_file, images
    from batchlab.app.page import runtime

    with arguments.prints_set_aside():
        html = html_file.export_now(state, args.runtime or runtime.PUBLIC)
    content = html.encode() if kind == "html" else images.image_of(html, kind)
    size = f"{len(content) / 1e6:.1f} MB" if len(content) >= 1e6 else f"{len(content) / 1e3:.0f} kB"
    with signals.held():
        _write(path, content)
        print(f"Wrote {path} ({size}).")
    return 0


def _write(path: Path, content: bytes) -> None:
    """By way of a temporary file, so that a failure leaves an earlier export whole."""
    temporary = path.with_name(f".{os.getpid()}.batchlab")
    try:
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
