"""`batchlab grade`"""

import argparse
import os

from batchlab.app.cli import arguments
from batchlab.app.cli.progress import progress_line
from batchlab.core.coursework.challenges import CHALLENGES, FIRST_SEED, SEEDS
from batchlab.core.errors import InputError
from batchlab.core.inputs.option import Option

# fmt: off
CHALLENGE = Option("challenge", "Challenge", "choice", None, "Mark only this one.",
                   choices={name: each.title for name, each in CHALLENGES.items()},
                   default_from="all of them")
SEED = Option("seed", "Seed", "whole", FIRST_SEED, f"The first of the {SEEDS} seeds to mark on.",
              high=2**32 - SEEDS, default_from=str(FIRST_SEED))
TIME_LIMIT = Option("time_limit", "Time limit", "number", 20,
                    "The seconds that one file gets for one challenge.", low=0.1, high=3600)
MEMORY_LIMIT = Option("memory_limit", "Memory limit", "whole", 500,
                      "The megabytes that it may use.", low=100, high=1_000_000)
JOBS = Option("jobs", "Jobs", "whole", None, "How many to mark at once.", low=1, high=1024,
              default_from="one for each core, up to 8")
# fmt: on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.py... [options]"
    parser.epilog = "Example: batchlab grade submissions --seed 7000 --csv"
    parser.add_argument("files", nargs="+", metavar="FILE.py", help="Files, or folders of them.")
    output = parser.add_mutually_exclusive_group()
    for flag, text in (
        ("json", "Print the marks as JSON."),
        ("csv", "Print them as CSV."),
        ("gradescope", "Print Gradescope's results.json, for one student's files."),
    ):
        output.add_argument(f"--{flag}", dest="form", action="store_const", const=flag, help=text)
    arguments.add_options(parser, "how to mark", (CHALLENGE, SEED, TIME_LIMIT, MEMORY_LIMIT, JOBS))


def run(args: argparse.Namespace) -> int:
    from batchlab.app.grading import reports
    from batchlab.app.grading.processes import MarkingTask, marks_of
    from batchlab.app.grading.submissions import read_submissions
    from batchlab.core.coursework.scoring import Mark

    chosen = arguments.value_of(args, CHALLENGE)
    terms = [arguments.value_of(args, option) for option in (SEED, TIME_LIMIT, MEMORY_LIMIT)]
    processes = arguments.value_of(args, JOBS) or min(os.cpu_count() or 1, 8)
    # All are read before any runs, so that no file can change another.
    submissions = read_submissions(args.files)
    names = [chosen] if chosen else list(CHALLENGES)
    wanted = [(file, source, name) for file, source in submissions for name in names]
    jobs = [MarkingTask(s, name, *terms) for _, s, name in wanted if not isinstance(s, InputError)]
    with progress_line("marks") as progress:
        marked = marks_of(jobs, processes, lambda done: progress("grade", done, len(jobs)))
    marks = (each.mark for each in marked)
    rows = [
        reports.Row(file, name, Mark(error=str(s)) if isinstance(s, InputError) else next(marks))
        for file, s, name in wanted
    ]
    forms = {"json": reports.as_json, "csv": reports.as_csv, "gradescope": reports.as_gradescope}
    print(forms.get(args.form, reports.as_table)(rows))
    return 0
