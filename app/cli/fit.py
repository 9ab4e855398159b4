"""`batchlab fit`"""

import argparse
import json
import shlex
from glob import glob
from typing import Any

from batchlab.app.cli import arguments
from batchlab.core import words
from batchlab.core.errors import InputError
from batchlab.core.inputs.options import OPTIONS, SIDE_OPTIONS
from batchlab.core.results import report
from batchlab.core.results.fit import Fit, FittedRun, fit
from batchlab.core.results.footnotes import setting
from batchlab.core.results.measured import FIGURE_NAMES, Errors, load_of, measured_trace
from batchlab.core.results.replay import stated_options, together
from batchlab.core.scenarios.scenario import mean_lengths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: batchlab fit 8-clients.json 64-clients.json --gpu h100"
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="Results of one server, at one load or several."
    )
    parser.add_argument("--json", action="store_true", help="Print one JSON object instead.")
    arguments.add_scenario_options(parser)
    parser.usage = "%(prog)s FILE... [options]"


def run(args: argparse.Namespace) -> int:
    from batchlab.core.traces import read_runs

    if not (paths := [*args.files, *filter(None, [args.trace])]):
        raise InputError("fit needs a benchmark's result, as in batchlab fit result.json.")
    if args.a or args.b:
        raise InputError("fit describes one server, so it takes neither a nor b.")
    given = arguments.given_options(args)
    rows = args.requests and int(OPTIONS["requests"].parse(args.requests))
    # On Windows, a `*` arrives unexpanded.
    files = [file for path in paths for file in ("*" in path and sorted(glob(path))) or [path]]
    trace = together(
        [r for file in files for r in read_runs(file, rows=rows, columns=args.columns)]
    )
    # What the file says must be there from the start, or a model might not fit its GPUs.
    options = {"timing": "calibrated", **stated_options(trace, given), **given, "trace": trace}
    scenario = arguments.scenario_from(options)
    with arguments.prints_set_aside():
        found = fit(scenario)
    for sentence in found.replay.notes:
        arguments.note(sentence)
    if args.json:
        print(json.dumps(found.to_dict(), indent=2))
        for sentence in found.warnings:
            arguments.note(sentence)
        return 0
    head = setting(found.scenario.replace(concurrency=0), with_slots=True)
    tables = _tables_of_loads(found.runs) if found.runs[1:] else [_table(found.runs[0])]
    parts = [head, *tables, found.prediction, *found.warnings, _handed_on(found, options)]
    print("\n\n".join(filter(None, parts)))
    return 0


def _table(run: FittedRun) -> str:
    rows = [["", "Measured", "Before", "Error", "Fitted", "Error"]]
    rows += [[name, *_cells(name, run.before, run.after)] for name in run.after.relative]
    return report.aligned(rows)


def _tables_of_loads(runs: list[FittedRun]) -> list[str]:
    heads = ["Measured", "Before", "Error", "Fitted", "Error", "From the others", "Error"]
    tables = []
    for name in ("Mean TPOT", "Mean TTFT"):
        cells = (_cells(name, run.before, run.after, run.predicted or run.after) for run in runs)
        rows = [[load_of(run.scenario), *row] for run, row in zip(runs, cells, strict=True)]
        tables.append(report.aligned([[name, *heads], *rows]))
    return tables


def _cells(name: str, *simulations: Errors) -> list[str]:
    at = FIGURE_NAMES.index(name)
    cells = [words.duration(simulations[0].measured[at])]
    for errors in simulations:
        error = errors.relative.get(name)
        cells += [
            words.duration(errors.simulated[at]),
            f"{error:+.1%}" if error is not None else "",
        ]
    return cells


def _handed_on(found: Fit, given: dict[str, Any]) -> str:
    """The client's limit is left out: with it, no load could grow past that."""
    server = {n: v for n, v in given.items() if n in SIDE_OPTIONS and n != "concurrency"}
    options = server | found.replay.options | {"timing": "calibrated"} | found.options
    if measured_trace(found.scenario).summary:  # There is no trace to give, so its lengths are.
        lengths = map(round, mean_lengths(found.scenario))
        options |= dict(zip(("prompt_mean", "output_mean"), lengths, strict=True))
    flags = (f"--{name.replace('_', '-')} {shlex.quote(str(v))}" for name, v in options.items())
    return f"For a what-if on this server, give compare or capacity:\n  {' '.join(flags)}"
