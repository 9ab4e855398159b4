"""`batchlab grade`"""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from batchlab.app import signals
from batchlab.app.cli import arguments
from batchlab.app.cli.progress import progress_line
from batchlab.core.coursework.challenges import CHALLENGES, FIRST_SEED, SEEDS
from batchlab.core.errors import InputError
from batchlab.core.inputs.option import Option
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.words import counted, listed

if TYPE_CHECKING:
    from batchlab.app.grading.marks import Report
    from batchlab.app.grading.matching import Person

# fmt: off
CHALLENGE = Option("challenge", "Challenge", "choice", None,
                   "Mark only this one, or several with commas between.",
                   choices={name: each.title for name, each in CHALLENGES.items()},
                   default_from="all of them")
SEED = Option("seed", "Seed", "whole", None, f"The first of the {SEEDS} seeds to mark on.",
              high=2**32 - SEEDS, default_from=f"{FIRST_SEED}, or with --out a secret one")
TIME_LIMIT = Option("time_limit", "Time limit", "number", 20,
                    "The seconds that one file gets for one challenge.", low=0.1, high=3600)
MEMORY_LIMIT = Option("memory_limit", "Memory limit", "whole", 500,
                      "The megabytes that it may use.", low=100, high=1_000_000)
JOBS = Option("jobs", "Jobs", "whole", None, "How many to mark at once.", low=1, high=1024,
              default_from="one for each core, up to 8")
GRADEBOOK = Option("gradebook", "Gradebook", "choice", None,
                   "Write gradebook.csv in the form that this system imports.",
                   choices={"canvas": "Canvas", "moodle": "Moodle"}, default_from="a plain table")
# fmt: on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH... [options]"
    parser.epilog = "Example: batchlab grade submissions.zip --roster roster.csv --out marks"
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="Files, folders, or a course system's zip."
    )
    for flag, metavar, text in (
        ("roster", "FILE", "The class list. Everyone on it gets a row."),
        ("out", "FOLDER", "Where gradebook.csv, class.html and feedback/ go."),
        ("encoding", "NAME", "Of the roster and the names in a zip, if they are not Unicode."),
    ):
        parser.add_argument(f"--{flag}", action=arguments.Once, metavar=metavar, help=text)
    output = parser.add_mutually_exclusive_group()
    for flag, text in (
        ("json", "Print the marks as JSON."),
        ("csv", "Print them as CSV."),
        ("gradescope", "Print Gradescope's results.json, for one student's files."),
    ):
        output.add_argument(f"--{flag}", dest="form", action="store_const", const=flag, help=text)
    options = (CHALLENGE, SEED, TIME_LIMIT, MEMORY_LIMIT, JOBS, GRADEBOOK)
    arguments.add_options(parser, "how to mark", options)


def run(args: argparse.Namespace) -> int:
    from batchlab.app.grading import marks, reports
    from batchlab.app.grading.out_folder import OutFolder
    from batchlab.app.grading.processes import Marked, MarkingTask, marks_of

    named = CHALLENGES if args.challenge is None else args.challenge.split(",")
    chosen = [*filter({CHALLENGE.parse(name) for name in named}.__contains__, CHALLENGES)]
    seed, system = (arguments.value_of(args, option) for option in (SEED, GRADEBOOK))
    limits = [arguments.value_of(args, option) for option in (TIME_LIMIT, MEMORY_LIMIT)]
    processes = arguments.value_of(args, JOBS) or min(os.cpu_count() or 1, 8)
    if system and args.out is None:
        raise InputError("--gradebook needs --out, the folder to write it in.")
    if args.form == "gradescope" and args.roster is not None:
        raise InputError("--gradescope is for one student's files, and takes no --roster.")
    out = None if args.out is None else OutFolder(args.out)
    people = _people(args, out.path if out else None)
    if seed is None and out:
        seed = marks.secret_seed(people) if out.seed is None else out.seed
    seed = FIRST_SEED if seed is None else seed

    def mark_all(wanted: list[tuple[str, str]]) -> list[Marked]:
        sources = ((SchedulerSource("scheduler.py", text), name) for text, name in wanted)
        tasks = [MarkingTask(source, name, seed, *limits) for source, name in sources]
        with progress_line("marks") as progress:
            return marks_of(tasks, processes, lambda done: progress("grade", done, len(tasks)))

    marked = marks.reports_of(people, chosen, mark_all)
    forms = {"json": reports.as_json, "csv": reports.as_csv, "gradescope": reports.as_gradescope}
    if out:
        with signals.held():  # Once the files are being written, the teacher must also be told so.
            earlier = out.write(marked, seed, system)
            tell = arguments.note if args.form else print
            tell("\n".join(_summary(marked, out.path, earlier, system)))
    if args.form or not out:
        print(forms.get(args.form, reports.as_table)(marked))
    return 0


def _people(args: argparse.Namespace, out: Path | None) -> list["Person"]:
    """Says how they were found before the long wait, so that the teacher can stop and mend it."""
    from batchlab.app.course.roster import read_roster
    from batchlab.app.grading.matching import people_of
    from batchlab.app.grading.submissions import paths_of, read_submissions

    roster = None if args.roster is None else read_roster(args.roster, args.encoding)
    paths = [path for name in args.paths for path in paths_of(name)]
    for path in paths if out or roster else ():
        # A slip of the hand must not give a whole class 0.
        if not os.path.exists(path):
            raise InputError(f"Cannot read {path}: there is no such file.")
        if out and out.exists() and out.samefile(path):
            raise InputError("--out must name another folder than the one that is marked.")
    notes = [*roster.notes] if roster else []
    own = [os.path.expanduser(each) for each in (args.roster, args.out) if each]
    submissions = read_submissions(paths, notes, own, args.encoding, args.form == "gradescope")
    if not submissions or (
        (out or roster) and not any(s.files or s.work.schedulers for s in submissions)
    ):
        raise InputError(f"No submission was found in {listed(paths)}.")
    people = people_of(submissions, roster)
    if systems := sorted({each.system for each in submissions} - {""}):
        notes.append(
            f"Found {counted(len(submissions), 'submission')}, named by {listed(systems)}."
        )
    notes += [f"{person.label}: {person.doubt}" for person in people if person.is_stranger]
    for note in notes:
        arguments.note(note)
    return people


def _summary(
    reports: Sequence["Report"], out: Path, earlier: Path | None, system: str | None
) -> Iterator[str]:
    from batchlab.app.grading import out_folder, pages

    people = [report.person for report in reports]
    marked = sum(each.is_marked for each in reports)
    yield f"Marked {marked:,} of {counted(len(people), 'student')}."
    for heading, names in {
        "Nothing handed in": [p.label for p in people if not p.submission and not p.doubt],
        "No scheduler found": [
            each.person.label for each in reports if each.person.submission and not each.is_marked
        ],
        "No mark until you find their submission": [p.label for p in people if p.is_undecided],
        "No one passed": pages.unpassed(reports),
    }.items():
        if names:
            yield f"{heading}: {listed(names)}."
    if groups := pages.identical(reports):
        yield f"Identical files: {counted(len(groups), 'group')}, named at the foot of class.html."
    yield f"  {'to import  ' if system else 'the marks  '}  {out / out_folder.GRADEBOOK}"
    if system:
        yield f"  the reasons  {out / out_folder.DETAILS}"
    yield f"  to hand out  {out / 'feedback'}"
    yield f"  to project   {out / 'class.html'}"
    yield f"  to keep      {out / out_folder.RECORD}, which has the seed"
    if earlier:
        yield f"Earlier marks, and any page that you had changed, are now in {earlier}."
