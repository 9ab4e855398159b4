"""A class of 120, with what real classes hand in, as each course system would give it."""

import csv
import html
import io
import json
import re
import zipfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from batchlab.core.coursework.challenges import STARTER
from tests.lab_solutions import SOLUTIONS

SOUND = SOLUTIONS["batch"].text
BROKEN = "def schedule(step):\n    step.admit(step.wating[0])\n"
PLOT = "import matplotlib\nfrom scheduler import schedule\n"
PDF = b"%PDF-1.7\n\xe2\xe3\xcf\xd3"
SYSTEMS = ("canvas", "moodle", "blackboard", "classroom")


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def write(folder, files):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data if isinstance(data, bytes) else data.encode())


def notebook(*cells):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": ["# Lab"]}, *code]})


def pasted(code):
    """As an editor in a browser stores it."""
    lines = (html.escape(line).replace("  ", "&nbsp; ") for line in code.split("\n"))
    return f"<p>Here is my answer:</p>\n<p>{'<br>'.join(lines)}</p>\n<p>Thank you!</p>"


# The files, and the scheduler that should count or a part of the reason why none does.
ODDITIES = [
    ({"scheduler.py.txt": SOUND}, SOUND),
    ({"SCHEDULER.PY": SOUND.replace("\n", "\r\n").encode("utf-16")}, SOUND),
    ({"lab.zip": zipped({"lab/mine.py": SOUND, "__MACOSX/lab/._mine.py": b"\0\5"})}, SOUND),
    ({"lab.ipynb": notebook("!pip install batchlab", PLOT.split("\n")[0], SOUND, "plot()")}, SOUND),
    ({"": pasted(SOUND)}, SOUND),
    ({"": "<p>Sorry that it is late.</p>", "scheduler.py": SOUND}, SOUND),
    ({"plot.py": PLOT, "scheduler.py": STARTER, "final.py": SOUND, "answers.pdf": PDF}, SOUND),
    ({"all.zip": zipped({"env/Lib/site-packages/a.py": BROKEN, "scheduler.py": SOUND})}, SOUND),
    ({"scheduler.py": STARTER}, STARTER),
    ({"scheduler.py": BROKEN}, BROKEN),
    ({"report.pdf": PDF}, "report.pdf"),
    ({"plot.py": PLOT}, "plot.py"),
    ({"lab.zip": zipped({"scheduler.py": SOUND})[:-30]}, "damaged"),
    ({"lab.zip": zipped({"../scheduler.py": SOUND})}, "leads outside"),
    ({}, "Nothing was handed in"),
]
_FIRST = ["Ada", "José", "Zoë", "Bao", "Søren", "Mary Ann", "Olu", "Дарья", "Ines", "Kai"]
_LAST = ["Arden", "O'Brell", "de la Cruz", "Müller", "Ng", "Holt-Vane", "王", "Okoro", "Łuk",
         "Sato", "Ferro", "<b>Quill"]  # fmt: skip


@dataclass
class Member:
    first: str
    last: str
    number: int
    files: dict
    expected: str
    is_listed: bool = True

    @property
    def name(self):
        return f"{self.first} {self.last}"

    @property
    def login(self):
        return f"u_{self.number}x"


def members(schedulers=(SOUND,)):
    """The last but one has a namesake, and the last is not on the roster."""
    found = []
    for at, (last, first) in enumerate(product(_LAST, _FIRST)):
        usual = schedulers[at % len(schedulers)]
        files, expected = ODDITIES[at] if at < len(ODDITIES) else ({"scheduler.py": usual}, usual)
        found.append(Member(first, last, 4000 + at, files, expected))
    found[-2].first, found[-2].last = found[9].first, found[9].last
    found[-1].is_listed = False
    return found


def download(system, people):
    """The files of the download, and the system's own roster."""
    files = {}
    for each in people:
        for at, (name, data) in enumerate(each.files.items()):
            files |= _NAMED[system](each, at, name, data)
    header, row = _ROSTERS[system]
    roster = io.StringIO()
    csv.writer(roster).writerows([*header, *(row(each) for each in people if each.is_listed)])
    return files, roster.getvalue()


def _canvas(each, at, name, data):
    who = re.sub(r"\W", "", f"{each.last}{each.first}".lower())
    start = f"{who}{'_LATE' * (each.number % 40 == 5)}_{each.number}"
    title = f"Lab: {html.escape(each.name)}"
    page = f"<html><title>{title}</title><body><h1>{title}</h1>\n<div>\n  {data}\n</div>"
    return {f"{start}_{each.number}{at}_{name}": data} if name else {f"{start}_text.html": page}


def _moodle(each, at, name, data):
    start = f"{re.sub('[<>]', '', each.name)}_{each.number}_assignsubmission"
    page = f"<!DOCTYPE html><html><body>{data}</body></html>"
    return {f"{start}_file/{name}": data} if name else {f"{start}_onlinetext/onlinetext.html": page}


def _blackboard(each, at, name, data):
    start = f"Lab_2_{each.login}_attempt_2026-03-01-09-30-00"
    field = each.files.get("", "There is no student submission text data for this assignment.")
    receipt = (
        f"Name: {each.name} ({each.login})\nAssignment: Lab_2\nCurrent Grade: Needs Grading\n\n"
        f"Submission Field:\n{field}\n\nComments:\nNone.\n\nFiles:\n\tOriginal filename: {name}\n"
    )
    return {f"{start}.txt": receipt} | ({f"{start}_{name}": data} if name else {})


def _classroom(each, at, name, data):
    start = f"lab-2-submissions/lab-2-gh-{each.number}x"
    return {f"{start}/{name or 'answer.html'}": data, f"{start}/.git/HEAD": "ref: refs/heads/main"}


_NAMED = dict(zip(SYSTEMS, (_canvas, _moodle, _blackboard, _classroom), strict=True))
# fmt: off
_ROSTERS = {
    "canvas": (
        [["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab (77)"],
         ["    Points Possible", "", "", "", "", "100.00"]],
        lambda m: [f"{m.last}, {m.first}", m.number, f"S{m.number}", m.login, "A", ""],
    ),
    "moodle": (
        [["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum Grade",
          "Grade can be changed", "Last modified (submission)", "Last modified (grade)"]],
        lambda m: [f"Participant {m.number}", m.name, f"{m.login}@example.edu",
                   "Submitted for grading" if m.files else "No submission", "", "20.00", "Yes", "-",
                   "-"],
    ),
    "blackboard": (
        [["Last Name", "First Name", "Username", "Student ID", "Last Access", "Availability"]],
        lambda m: [m.last, m.first, m.login, f"S{m.number}", "2026-03-01 09:30:00", "Yes"],
    ),
    "classroom": (
        [["identifier", "github_username", "github_id", "name"]],
        lambda m: [m.name, f"GH-{m.number}x", 7 * m.number, ""],
    ),
}
# fmt: on
