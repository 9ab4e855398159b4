"""`batchlab compare`"""

import argparse
import json
import shutil
import sys

from batchlab.app.cli.arguments import (
    add_scenario_options,
    given_options,
    note,
    prints_set_aside,
    scenario_from,
)
from batchlab.app.cli.progress import progress_line
from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS
from batchlab.core.results import footnotes, report
from batchlab.core.results.caveats import caveats
from batchlab.core.results.comparison import Comparison, compare_on
from batchlab.core.results.headlines import headline
from batchlab.core.simulator.run_size import least_work, traffic_within

MOST_DETAILED_SLOT_STEPS = 20_000_000  # Each can be some 200 bytes of JSON.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: batchlab compare --preset backlog --slots 32"
    parser.add_argument("--json", action="store_true", help="Print one JSON object instead.")
    parser.add_argument(
        "--detail", action="store_true", help="With --json: add every request and every step."
    )
    add_scenario_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.detail and not args.json:
        raise InputError("--detail adds lists to the JSON, so it needs --json.")
    scenario = scenario_from(given_options(args))
    traffic = traffic_within(scenario, COMMAND_LIMITS)
    if args.detail:
        least = sum(least_work(side, traffic).slot_steps for side in scenario.sides)
        _check_detail(least, "at least ")
    with progress_line("requests") as progress, prints_set_aside():
        comparison = compare_on(traffic, scenario, COMMAND_LIMITS, progress)
    if not args.json:
        print(_text(comparison))
        return 0
    if args.detail:
        counts = (side.result.slot_steps for side in comparison.sides)
        _check_detail(sum(sum(each.values()) - each["idle"] for each in counts))
        sys.stdout.writelines(comparison.detailed_json())
        print()
    else:
        print(json.dumps(comparison.to_dict(), indent=2))
    for sentence in _notes(comparison):
        note(sentence)
    return 0


def _check_detail(slot_steps: int, hedge: str = "") -> None:
    if slot_steps > MOST_DETAILED_SLOT_STEPS:
        raise TooLargeError(
            f"--detail would go through {hedge}{slot_steps:,} slot-steps; the limit is "
            f"{MOST_DETAILED_SLOT_STEPS:,}. Try fewer --requests."
        )


def _notes(comparison: Comparison) -> list[str]:
    return [*dict.fromkeys([*footnotes.notes(comparison.sides), *caveats(comparison.scenario)])]


def _text(comparison: Comparison) -> str:
    sides, setting = comparison.sides, footnotes.setting(comparison.scenario, with_slots=True)
    parts = [f"{headline(sides)}\n{setting}", *_notes(comparison)]
    parts.append(report.aligned(report.table_rows(sides)))
    if report.fits_as_text(sides):
        width = shutil.get_terminal_size((110, 24)).columns
        parts += [*(report.text_timeline(side, width) for side in sides), report.text_key(sides)]
    return "\n\n".join(parts)
