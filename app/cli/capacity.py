"""`batchlab capacity`"""

import argparse
import json

from batchlab.app.cli import arguments
from batchlab.app.cli.progress import progress_line
from batchlab.core import words
from batchlab.core.results import report
from batchlab.core.results.capacity import LEAST_GOODPUT, Capacity, Curve, find_capacity
from batchlab.core.results.caveats import caveats
from batchlab.core.results.footnotes import setting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: batchlab capacity --preset chat --ttft-target 500"
    parser.add_argument("--json", action="store_true", help="Print one JSON object instead.")
    arguments.add_scenario_options(parser)


def run(args: argparse.Namespace) -> int:
    scenario = arguments.scenario_from(arguments.given_options(args))
    with progress_line("parts") as progress, arguments.prints_set_aside():
        capacity = find_capacity(scenario, lambda share: progress("search", int(100 * share), 100))
    notes = [*capacity.notes, *caveats(scenario)]
    if getattr(args, capacity.option) is not None:
        notes.append(f"{capacity.option} has no effect: it is what the search varies.")
    if args.json:
        print(json.dumps(capacity.to_dict(), indent=2))
        notes += [_headline(curve) for curve in capacity.curves if not curve.rate_per_s]
        for sentence in notes:
            arguments.note(sentence)
    else:
        print(_text(capacity, notes))
    return 0


def _headline(curve: Curve) -> str:
    return f"With {curve.name.phrase}, the server {curve.verdict}."


def _text(capacity: Capacity, notes: list[str]) -> str:
    scenario = capacity.scenario
    rule = (
        f"A rate is sustained if the queue does not grow, and {LEAST_GOODPUT:.0%} of "
        f"{capacity.requests:,} requests have a TTFT within {scenario.ttft_target:,} ms and a TPOT "
        f"within {scenario.tpot_target:,} ms."
    )
    head = [*map(_headline, capacity.curves), rule, setting(scenario, with_slots=True)]
    tables = [_table(curve, capacity.option) for curve in capacity.curves if curve.points]
    return "\n\n".join(["\n".join(head), *notes, *tables])


def _table(curve: Curve, option: str) -> str:
    rows = [[curve.name.label, "Requests a second", "Goodput", ""]]
    for point in curve.points:
        remark = "queue grows" if point.rate_per_s > curve.saturation_per_s else ""
        remark = "capacity" if point == curve.best else remark
        figures = words.rate(point.rate_per_s), words.goodput(point.goodput)
        rows.append([f"{option}={point.value:g}", *figures, remark])
    if option == "rate":  # The first column says it already.
        rows = [[first, *others] for first, _, *others in rows]
    return report.aligned(rows)
