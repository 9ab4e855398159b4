"""`batchlab serve`"""

import argparse
import os
import re
from typing import TYPE_CHECKING

from batchlab.app.cli import arguments
from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.option import Option

if TYPE_CHECKING:
    from batchlab.app.server.network import Site

PORT = Option("port", "Port", "whole", 5006, "The port; 0 picks a free one.", high=65535)
PROCS = Option("procs", "Processes", "whole", 1, "How many server processes.", low=1, high=64)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example, for a class on the same network: batchlab serve --room"
    add_room_arguments(parser)
    parser.add_argument(
        "--address",
        action=arguments.Once,
        help="The address to listen on. Default: 127.0.0.1, or with --room all of them.",
    )
    parser.add_argument(
        "--allow-origin",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="A further name under which browsers reach the page, such as a proxy's. Repeatable.",
    )
    parser.add_argument(
        "--prefix", action=arguments.Once, metavar="/PATH", help="Serve under this path."
    )
    for flag, value, text in (
        ("--lesson", "FOLDER", "Serve your own scenes.toml, exercises.toml and quiz.toml."),
        ("--scheduler", "FILE.py", "Run your own scheduler, and redraw whenever it is saved."),
        ("--runtime", "FOLDER", "Serve Pyodide from here, so that the Lab needs no internet."),
    ):
        parser.add_argument(flag, action=arguments.Once, metavar=value, help=text)
    arguments.add_options(parser, "server", (PORT, PROCS))


def add_room_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-browser", action="store_true", help="Do not open a browser.")
    parser.add_argument(
        "--room",
        action="store_true",
        help="Let other devices on this network in, and print the address to give them.",
    )


def run(args: argparse.Namespace) -> int:
    port, procs = arguments.value_of(args, PORT), arguments.value_of(args, PROCS)
    prefix = (args.prefix or "").strip("/")
    if not re.fullmatch(r"([\w-]+(/[\w-]+)*)?", prefix, re.ASCII):
        raise InputError(f"prefix is {quoted(args.prefix)}, but must be a path such as /batchlab.")
    if args.address is not None and not args.address.strip():
        raise InputError("address is empty, but must be an address such as 127.0.0.1.")
    for origin in args.allow_origin:
        if not re.fullmatch(r"[\w.*-]+(:\d{1,5})?", origin, re.ASCII):
            raise InputError(
                f"allow-origin is {quoted(origin)}, but must be like example.edu:8080."
            )
    if procs > 1 and not hasattr(os, "fork"):
        arguments.note("This system cannot fork, so one server process runs.")
        procs = 1

    _use_own_files(args)
    site = site_for(args.address, port, args.room)

    from batchlab.app.server.network import as_browsers_send
    from batchlab.app.server.serve import serve_page

    origins = as_browsers_send(args.allow_origin)
    serve_page(site, prefix and f"/{prefix}", origins, procs, not args.no_browser, args.runtime)
    return 0


def site_for(address: str | None, port: int, for_a_room: bool) -> "Site":
    """Call it before Panel is imported, so that a port in use is reported at once."""
    from batchlab.app.server import network

    site = network.listen(address or ("0.0.0.0" if for_a_room else "127.0.0.1"), port)
    if for_a_room and not site.room_hosts:
        why = f"{address} is a loopback address" if address else "it is on no network"
        arguments.note(f"No other device can reach this computer: {why}.")
    return site


def _use_own_files(args: argparse.Namespace) -> None:
    if args.scheduler is not None:
        from batchlab.app.visit import watched

        watched.watch(args.scheduler)
    if args.runtime is not None:
        from batchlab.app.page import runtime

        runtime.check_folder(args.runtime)
    if args.lesson is not None:
        from batchlab.app.lesson import teaching

        teaching.use_folder(args.lesson)
