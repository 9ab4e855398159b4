"""`batchlab homework`: a sheet for each student, worked solutions and a key."""

import argparse
from collections.abc import Collection
from pathlib import Path

from batchlab.app import signals
from batchlab.core.errors import InputError, quoted
from batchlab.core.words import counted, listed

DEFAULT_ASSIGNMENT = "Homework"
_LONGEST_ASSIGNMENT = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "roster", metavar="ROSTER", help="One name a line, or a spreadsheet's or gradebook's CSV."
    )
    parser.add_argument(
        "--out", metavar="FOLDER", required=True, help="Where sheets/, solutions/ and key.csv go."
    )
    parser.add_argument(
        "--assignment",
        metavar="NAME",
        default=DEFAULT_ASSIGNMENT,
        help="The title on the sheets. Another name gives other problems. Default: %(default)s.",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="Replace files of the same names in FOLDER."
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="The roster's, such as cp1251, if it is not Unicode."
    )


def run(args: argparse.Namespace) -> int:
    # Imported here, so that the other commands start without Jinja.
    from batchlab.app.course.folder import write_folder
    from batchlab.app.course.roster import read_roster
    from batchlab.app.course.students import warnings
    from batchlab.app.homework import homework_files

    assignment = _assignment(args.assignment)
    if not args.out.strip():
        raise InputError("--out is empty, but must name a folder.")
    folder = Path(args.out).expanduser()
    roster = read_roster(args.roster, args.encoding)
    files = homework_files(assignment, roster.students)
    with signals.held():  # Once the files are being written, the teacher must also be told so.
        write_folder(folder, files, args.overwrite)
        print(*roster.notes, *warnings(roster.students), sep="\n")
        _report(folder, files, assignment, len(roster.students))
    return 0


def _report(folder: Path, files: Collection[str], assignment: str, students: int) -> None:
    others = [path.name for path in folder.glob("sheets/*") if f"sheets/{path.name}" not in files]
    if others:
        print(f"sheets/ also holds files that this run did not write: {listed(sorted(others))}.")
    print(f"Wrote {quoted(assignment)} for {counted(students, 'student')}:")
    print(f"  to hand out  {folder / 'sheets'}")
    print(f"  to keep      {folder / 'solutions'} and {folder / 'key.csv'}")
    if assignment == DEFAULT_ASSIGNMENT:
        print("The same roster gets these same problems again, unless --assignment names another.")


def _assignment(given: str) -> str:
    name = " ".join(given.split())
    if not name or len(name) > _LONGEST_ASSIGNMENT or not name.isprintable():
        raise InputError(
            f"--assignment is {quoted(given)}, but must be a name of "
            f"1 to {_LONGEST_ASSIGNMENT} printable characters."
        )
    return name
