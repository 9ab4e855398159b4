"""`batchlab sweep`"""

import argparse
import os
import sys
from collections.abc import Callable
from statistics import median
from typing import Any

from batchlab.app.cli import arguments
from batchlab.app.cli.progress import progress_line
from batchlab.app.parallel import in_parallel
from batchlab.core import words
from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.limits import COMMAND_LIMITS
from batchlab.core.inputs.option import Option, Value
from batchlab.core.inputs.options import option_named
from batchlab.core.results import report, sweeps
from batchlab.core.results.caveats import without_effect
from batchlab.core.results.comparison import JSON_FORMAT
from batchlab.core.results.figures import FIGURES
from batchlab.core.results.footnotes import setting
from batchlab.core.results.json_text import json_pieces
from batchlab.core.results.sweeps import SEEDS, SweepRow, Task
from batchlab.core.scenarios.files import opened
from batchlab.core.scenarios.names import ORACLE_MARK
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run_size import check_options

JOBS = Option("jobs", "Jobs", "whole", 1, "How many processes to use.", low=1, high=1024)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: batchlab sweep --preset chat --over slots=64,128,256 --seeds 3"
    parser.add_argument(
        "--over",
        action=arguments.Once,
        required=True,
        metavar="NAME=V1,V2,...",
        help="The option to vary, and its values.",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="Print every run as JSON.")
    output.add_argument("--csv", action="store_true", help="Print every run as CSV.")
    arguments.add_options(parser, "how much to run", (SEEDS, JOBS))
    arguments.add_scenario_options(parser)
    parser.usage = "%(prog)s --over NAME=V1,V2,... [options]"


def run(args: argparse.Namespace) -> int:
    name, values = _swept(args.over)
    seeds, jobs = arguments.value_of(args, SEEDS), arguments.value_of(args, JOBS)
    options: dict[str, Any] = arguments.given_options(args)
    if name in options:
        option_named(name).parse(opened(name, options[name]))
    # The largest, so that a sweep over `requests` reads enough of a trace.
    first = values[0] if name in ("scheduler", "router", "model") else max(values)
    scenario = Scenario(**options | {name: first})
    arguments.tell_of_the_trace(scenario, options)
    tasks = sweeps.plan(scenario, name, values, seeds)
    for task in tasks:
        check_options(task.scenario, COMMAND_LIMITS)
    _tell_what_has_no_effect(options | {name: first}, [task.scenario for task in tasks])
    rows = _run_all(tasks, min(jobs, len(tasks), os.cpu_count() or 1))
    if args.json:
        whole = {"format": JSON_FORMAT, "rows": map(SweepRow.to_dict, rows)}
        sys.stdout.writelines(json_pieces(whole))
        print()
    elif args.csv:
        for line in report.csv_lines(map(sweeps.flat_row, rows)):
            # Unbuffered, Python misses a write that a full disk cuts short, but not the next one.
            print(line.removesuffix("\n"))
    else:
        if len(settings := {setting(task.scenario) for task in tasks}) == 1:
            print(*settings)
        arrow = _arrow(scenario, rows)
        print(f"{arrow}{f', medians of {seeds:,} seeds' if seeds > 1 else ''}.\n")
        print(_table(name, [rows[first : first + seeds] for first in range(0, len(rows), seeds)]))
    if rejecting := sum(row.rejected > 0 for row in rows):
        runs = words.counted(rejecting, "run")
        arguments.note(f"Requests were rejected in {runs}; `batchlab compare` says why.")
    if not all(row.is_comparable for row in rows):
        arguments.note("Where the sides reject different requests, there is no speed-up.")
    return 0


def _tell_what_has_no_effect(options: dict[str, Any], variants: list[Scenario]) -> None:
    """Only what has none at any of the swept values."""
    said = [{*arguments.unused_among(options, each), *without_effect(each)} for each in variants]
    for sentence in sorted(said[0].intersection(*said)):
        arguments.note(sentence)


def _arrow(scenario: Scenario, rows: list[SweepRow]) -> str:
    """Names the sides. One that is named by the swept option has no one name, so it is a or b."""
    if not scenario.has_own_sides and all(row.b.label == "Continuous" for row in rows):
        return "Static → continuous"
    labels = {"a": {row.a.label for row in rows}, "b": {row.b.label for row in rows}}
    return " → ".join(
        min(each) if len(each) == 1 else f"Side {key}" if scenario.has_own_sides else "continuous"
        for key, each in labels.items()
    )


def _swept(text: str) -> tuple[str, list[Value]]:
    name, equals, values = text.partition("=")
    if not equals:
        raise OptionError(f"over is {quoted(text)}, but must be like slots=1,2,4.")
    option = sweeps.sweepable(name.strip().replace("-", "_"))
    return option.name, [option.parse(opened(option.name, value)) for value in values.split(",")]


def _run_all(tasks: list[Task], jobs: int) -> list[SweepRow]:
    done, total = 0, sum(task.seeds for task in tasks)
    with progress_line("runs") as progress, arguments.prints_set_aside():

        def counted(rows: list[SweepRow]) -> list[SweepRow]:
            nonlocal done
            progress("sweep", done := done + len(rows), total)
            return rows

        results = in_parallel(tasks, jobs, counted) if jobs > 1 else [counted(t()) for t in tasks]
    return [row for rows in results for row in rows]


def _table(name: str, groups: list[list[SweepRow]]) -> str:
    def middle(rows: list[SweepRow], figure: Callable[[SweepRow], float | None]) -> float | None:
        values = [value for row in rows if (value := figure(row)) is not None]
        return median(values) if values else None

    def both(rows: list[SweepRow], key: str) -> str:
        figure = FIGURES[key]
        upper = middle(rows, lambda row: figure.value(row.a))
        lower = middle(rows, lambda row: figure.value(row.b))
        text = words.like((upper, lower)) if figure.text is words.duration else figure.text
        return f"{text(upper)} → {text(lower)}"

    keys = ("throughput", "latency", "ttft", "itl")
    lines = [[name, "Speed-up", *(FIGURES[key].name for key in keys)]]
    for rows in groups:
        speedup = words.times(middle(rows, lambda row: row.speedup))
        is_oracle = name == "scheduler" and rows[0].b.label.endswith(ORACLE_MARK)
        value = f"{rows[0].value}{ORACLE_MARK * is_oracle}"
        lines.append([value, speedup, *(both(rows, key) for key in keys)])
    if any(row.rejected for rows in groups for row in rows):
        head = "Rejected, all seeds" if len(groups[0]) > 1 else "Rejected"
        for line, cell in zip(lines, [head, *map(_rejected, groups)], strict=True):
            line.insert(1, cell)
    return report.aligned(lines)


def _rejected(rows: list[SweepRow]) -> str:
    """Over all seeds, since a median could hide them. Sides that agree get one number."""
    counts = (sum(row.a.rejected for row in rows), sum(row.b.rejected for row in rows))
    rejected = " → ".join(f"{count:,}" for count in dict.fromkeys(counts))
    return f"{rejected} of {sum(row.requests for row in rows):,}"
