"""`batchlab fit`"""

import argparse
import json
import shlex

from batchlab.app.cli import arguments
from batchlab.core import words
from batchlab.core.errors import InputError
from batchlab.core.inputs.option import given_twice
from batchlab.core.inputs.options import SIDE_OPTIONS
from batchlab.core.results import report
from batchlab.core.results.fit import Fit, fit
from batchlab.core.results.footnotes import setting
from batchlab.core.results.measured import FIGURE_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: batchlab fit result.json --gpu h100 --slots 256"
    parser.add_argument("file", nargs="?", metavar="TRACE", help="A trace with measured times.")
    parser.add_argument("--json", action="store_true", help="Print one JSON object instead.")
    arguments.add_scenario_options(parser)
    parser.usage = "%(prog)s TRACE [options]"


def run(args: argparse.Namespace) -> int:
    if args.file and args.trace:
        raise given_twice("trace", args.file, args.trace)
    if not (path := args.file or args.trace):
        raise InputError("fit needs a trace with measured times, as in batchlab fit result.json.")
    if args.a or args.b:
        raise InputError("fit describes one server, so it takes neither a nor b.")
    given = arguments.given_options(args)
    scenario = arguments.scenario_from({"timing": "calibrated", **given, "trace": path})
    with arguments.prints_set_aside():
        found = fit(scenario)
    for sentence in found.replay.notes:
        arguments.note(sentence)
    if args.json:
        print(json.dumps(found.to_dict(), indent=2))
        for sentence in found.warnings:
            arguments.note(sentence)
    else:
        head = setting(found.scenario, with_slots=True)
        print("\n\n".join([head, _table(found), *found.warnings, _handed_on(found, given)]))
    return 0


def _table(found: Fit) -> str:
    rows = [["", "Measured", "Before", "Error", "Fitted", "Error"]]
    for at, name in enumerate(FIGURE_NAMES):
        rows.append([name, words.duration(found.after.measured[at])])
        for errors in (found.before, found.after):
            error = errors.relative.get(name)
            shown = words.NO_VALUE if error is None else f"{error:+.1%}"
            rows[-1] += [words.duration(errors.simulated[at]), shown]
    return report.aligned(rows)


def _handed_on(found: Fit, given: dict[str, str]) -> str:
    server = {name: value for name, value in given.items() if name in SIDE_OPTIONS}
    options = server | found.replay.options | {"timing": "calibrated"} | found.options
    flags = (f"--{name.replace('_', '-')} {shlex.quote(str(v))}" for name, v in options.items())
    return f"For a what-if on this server, give compare or capacity:\n  {' '.join(flags)}"
