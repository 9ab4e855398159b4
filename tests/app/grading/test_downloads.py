"""From a download to who handed in which scheduler. Nothing here is marked."""

import ast
import json
import os
import random
import struct
import sys
import unicodedata
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batchlab.app.course.roster import read_roster
from batchlab.app.grading import embedded, schedulers
from batchlab.app.grading import files as zips
from batchlab.app.grading.matching import people_of
from batchlab.app.grading.submissions import read_submissions
from batchlab.core.coursework.challenges import SCHEDULER_STARTER, STARTER
from batchlab.core.errors import InputError
from tests import made_up_class
from tests.made_up_class import BROKEN, PDF, PLOT, SOUND, notebook, pasted, write, zipped


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(files, roster=None, *paths):
    write(".", files if paths else {"in.zip": zipped(files)})
    write(".", {"roster.csv": roster or ""})
    submissions = read_submissions(paths or ["in.zip"], [])
    return people_of(submissions, read_roster("roster.csv") if roster else None)


def texts(person):
    return [each.text for each in person.submission.work.schedulers] if person.submission else None


def work(files):
    (person,) = read({f"ann_1_{at}_{name}": data for at, (name, data) in enumerate(files.items())})
    return person.submission.work


def code(text):
    return ast.dump(ast.parse(text))


@pytest.mark.parametrize("form", ["zip", "folder", "wrapped", "each"])
@pytest.mark.parametrize("system", made_up_class.SYSTEMS)
def test_everyone_in_a_class_gets_their_own_scheduler_or_the_reason(system, form):
    members = made_up_class.members([f"{SOUND}MINE = {n}\n" for n in range(120)])
    files, roster = made_up_class.download(system, members)
    if form == "zip":
        people = read(files, roster)
    elif form == "wrapped":
        people = read({"Downloads/all.zip": zipped(files), "__MACOSX/._Downloads": ""}, roster)
    else:
        each = "in/*/*" if system == "classroom" else "in/*"
        in_folder = {f"in/{name}": data for name, data in files.items()}
        people = read(in_folder, roster, each if form == "each" else "in")
    assert [person.is_stranger for person in people] == [False] * 119 + [True]
    for member, person in zip(members, people, strict=True):
        assert not person.doubt or person.is_stranger
        if not member.files:
            assert not person.submission
        elif "def " in member.expected:
            assert [*map(code, texts(person))] == [code(member.expected)], member
        else:
            assert not texts(person)
            assert member.expected in " ".join(person.submission.work.notes)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("leeann_LATE_12_345_scheduler-1.py", ("Canvas", "leeann", "12", True)),
        ("leeann_12_345_lab_2_3_final.py", ("Canvas", "leeann", "12", False)),
        ("शर्माप्रिया_12_345_a.py", ("Canvas", "शर्माप्रिया", "12", False)),
        ("LATE_anon_x7Kq2_345_a.py", ("Canvas", "anon_x7Kq2", "anon_x7Kq2", True)),
        ("Ann Lee_12_assignsubmission_file_/a.py", ("Moodle", "Ann Lee", "12", False)),
        ("Ann Lee_12_assignsubmission_file_lab_2_3_a.py", ("Moodle", "Ann Lee", "12", False)),
        (". Ann_12_assignsubmission_file/a.py", ("Moodle", ". Ann", "12", False)),
        ("Lab_1_2_ann_poging_2026-03-01-09-30-00_a.py", ("Blackboard", "ann", "ann", False)),
        ("lab-2-submissions/lab-2-ann-l/a.py", ("GitHub Classroom", "lab-2-ann-l", "ann-l", False)),
    ],
)
def test_names(name, facts):
    (person,) = read({name: SOUND})
    found = person.submission
    assert (found.system, found.name, found.id, found.is_late) == facts
    assert texts(person) == [SOUND]


def test_plain_files_and_folders_are_a_student_each():
    files = {
        "class/ann.py": SOUND,
        "class/ann.pdf": PDF,
        "class/bo_scheduler.py.txt": SOUND,
        "class/cy/run_1_2_a.py": SOUND,
        "class/di.pdf": PDF,
        "class/ed/.keep": "",
        "class/README.md": "",
        "class/scheduler.py": BROKEN,
    }
    assert {p.name: texts(p) for p in read(files, None, "class")} == {
        "ann": [SOUND],
        "bo": [SOUND],
        "cy": [SOUND],
        "di": [],
        "ed": [],
        "scheduler": [BROKEN],
    }


def test_names_that_a_shell_expands_give_the_same_students():
    files = {"a/ann.py": SOUND, "a/ann.pdf": PDF, "a/scheduler_bo.py": SOUND}
    files |= {"b/cy_scheduler.py": SOUND, "b/di_scheduler.py": SOUND}
    for paths in (["a", "b"], [*files]):
        people = read(files, None, *paths)
        assert {p.name: texts(p) for p in people} == {n: [SOUND] for n in ("ann", "bo", "cy", "di")}


def test_one_students_folder_or_zip_is_not_a_class():
    own = {"scheduler.py": SOUND, "plot.py": PLOT, "answers.pdf": PDF}
    files = {"ann.zip": zipped({f"lab/{name}": data for name, data in own.items()})}
    files |= {f"bo/{name}": data for name, data in own.items()} | {"cy/scheduler.py": SOUND}
    people = read(files, None, "ann.zip", "bo", "cy/scheduler.py")
    assert [(p.name, texts(p)) for p in people] == [(n, [SOUND]) for n in ("ann", "bo", "cy")]


def test_the_downloads_of_two_sections_are_one_class():
    first, second = ({f"{n}_{ord(n)}_9_a.py": SOUND for n in names} for names in ("ab", "cd"))
    people = read({"one.zip": zipped(first), "two/": ""} | {f"two/{n}": SOUND for n in second})
    assert [person.name for person in people] == [*"abcd"]


@pytest.mark.parametrize(
    "files",
    [
        {"a_1_99_scheduler.py": BROKEN, "a_LATE_1_100_scheduler-1.py": SOUND},
        {
            "L_a_attempt_2026-03-01-09-30-00_first.py": BROKEN,
            "L_a_attempt_2026-03-02-08-00-00_second.py": SOUND,
            "L_a_attempt_2026-03-03-08-00-00_answers.pdf": PDF,
        },
    ],
)
def test_the_last_attempt_with_a_scheduler_counts(files):
    (person,) = read(files)
    assert texts(person) == [SOUND]
    assert "the last" in person.submission.work.notes[0]


def test_a_file_for_each_challenge_is_marked_up_to_a_limit():
    found = work({f"part-{n}.py": f"{SOUND}# {n}" for n in range(9)} | {"scheduler.py": SOUND})
    assert [each.name for each in found.schedulers][:2] == ["scheduler.py", "part-0.py"]
    assert len(found.schedulers) == schedulers.MOST_SCHEDULERS
    assert "No more than 6" in found.notes[-1]


@pytest.mark.parametrize(
    "text",
    [
        "from batchlab.core.simulator.schedulers.continuous import schedule\n",
        "class Mine:\n    def __call__(self, step): ...\nschedule = Mine()\n",
    ],
)
def test_a_scheduler_need_not_be_a_def(text):
    found = work({"a.py": STARTER, "plot.py": PLOT, "b.py": text})
    assert [each.text for each in found.schedulers] == [text]


ROUTER = "def route(request, replicas):\n    return replicas[-1]  # It will schedule them.\n"


@pytest.mark.parametrize("name", ["router.py", "pasted.txt"])
@pytest.mark.parametrize("other", [None, "schedule = print\n", "def schedule(step): ...\n"])
def test_a_router_of_its_own_is_found_and_pushes_no_scheduler_aside(name, other):
    found = work({name: ROUTER, "starter.py": STARTER, "z.py": other or PLOT})
    assert {each.text for each in found.schedulers} == {ROUTER, other} - {None}


@pytest.mark.parametrize("first_line", ["", "%%writefile a.py\n"])
def test_both_functions_are_taken_from_a_notebook_and_from_pasted_text(first_line):
    parts = (SCHEDULER_STARTER, ROUTER)
    cells = [{"cell_type": "code", "source": [first_line + part]} for part in parts]
    pasted = "Here it is.\n{}And my router:\n{}Thank you!".format(*parts)
    for files in ({"a.ipynb": json.dumps({"cells": cells})}, {"a.txt": pasted}):
        (found,) = work(files).schedulers
        assert [each.name for each in ast.parse(found.text).body] == ["schedule", "route"]


def test_the_starter_of_an_earlier_handout_is_still_the_starter():
    assert "starter" in work({"scheduler.py": SCHEDULER_STARTER}).notes[0]


def test_of_a_notebook_only_what_the_scheduler_needs_is_kept():
    needed = [
        "import math",
        "SIZES = [4]\nSIZES.append(8)",
        "def schedule(step):\n    result = helper()",
        "def helper():\n    return math.prod(SIZES)",
    ]
    others = ["%matplotlib inline\nimport numpy", "result = numpy.ones(3)", "no (Python"]
    assert code(embedded.from_notebook(notebook(*others, *needed))) == code("\n".join(needed))
    written = notebook(f"%%writefile scheduler.py\n{SOUND}", "!batchlab grade scheduler.py")
    assert code(embedded.from_notebook(written)) == code(SOUND)
    assert embedded.from_notebook(notebook("def schedule(step)\n")) == "def schedule(step)\n"


@pytest.mark.parametrize(
    "form",
    [
        pasted,
        lambda text: f"<pre><code>{text.replace('<', '&lt;')}</code></pre><p>Bye</p>",
        lambda text: "".join(f"<p>{n.replace(' ', '&nbsp;')}</p>\n" for n in text.split("\n")),
        lambda text: f"My answer:\n```python\n{text}```\nI hope that it works.",
    ],
)
def test_pasted_code_comes_back_whole(form):
    text = f"import math\nLIMITS = [\n    1,\n]\n\n{SOUND}\ndef late():\n    return 1 > 2\n"
    assert code(embedded.from_pasted(form(text))) == code(text)


def test_finding_runs_nothing():
    text = f"open('ran', 'w')\n{SOUND}"
    assert work({"a.py": text, "a.ipynb": notebook(text), "a.html": pasted(text)}).schedulers
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="making a link takes special rights")
def test_a_link_in_a_clone_is_not_followed():
    write(".", {"solution.py": SOUND, "class/bo/a.py": SOUND, "class/ann/.keep": ""})
    os.symlink("../../solution.py", "class/ann/scheduler.py")
    os.symlink("../bo", "class/ann/more")
    ann, _ = read({}, None, "class")
    assert not texts(ann)
    assert "it is a link" in ann.submission.work.notes[0]


@pytest.mark.parametrize(
    ("stored", "encoding"),
    [
        (unicodedata.normalize("NFD", "Søren Möhlk").encode(), None),
        ("Søren Möhlk".encode("cp850"), None),
        ("Søren Möhlk".encode("cp1252"), "cp1252"),
    ],
)
def test_names_in_a_zip_that_does_not_state_its_encoding(stored, encoding):
    blank = "X" * len(stored)
    data = zipped({f"{blank}_1_assignsubmission_file/a.py": SOUND}).replace(blank.encode(), stored)
    write(".", {"in.zip": data.replace(b"file/a", b"file\\a")})
    (found,) = read_submissions(["in.zip"], [], encoding=encoding)
    assert (found.name, found.work.schedulers[0].name) == ("Søren Möhlk", "a.py")


def stating(size, data):
    """The zip, with another size for its last file."""
    at = data.rindex(b"PK\1\2") + 24
    return data[:at] + struct.pack("<L", size) + data[at + 4 :]


BAD_ZIPS = {
    "leads outside": zipped({"a/../../a.py": SOUND}),
    "leads outside it, '/tmp": zipped({"/tmp/a.py": SOUND}),
    "leads outside it, 'C:": zipped({"C:\\a.py": SOUND}),
    "unpacked, it is over the limit of 1,000 MB": stating(2**31, zipped({"a.pdf": PDF})),
    "entries": zipped({f"{n}.txt": "" for n in range(51)}),
    "damaged": b"PK\3\4 and no more",
}


@pytest.mark.parametrize("reason", BAD_ZIPS)
def test_a_bad_zip_is_refused_and_inside_a_download_costs_only_its_student(reason, monkeypatch):
    monkeypatch.setattr(zips, "MOST_ENTRIES", 50)
    with pytest.raises(InputError, match=rf"Cannot read bad\.zip: .*{reason}"):
        read({"bad.zip": BAD_ZIPS[reason]}, None, "bad.zip")
    for names in (["a_1_2_bad.zip", "b_3_4_a.py"], ["a.zip", "b.py"]):
        bad, good = read(dict(zip(names, (BAD_ZIPS[reason], SOUND), strict=True)))
        assert (texts(bad), texts(good)) == ([], [SOUND])
        assert reason in bad.submission.work.notes[0]


def test_a_huge_index_is_refused_unread(monkeypatch):
    monkeypatch.setattr(zips, "_LONGEST_INDEX", 1000)
    with pytest.raises(InputError, match="entries"):
        read({f"{n}.py": "" for n in range(50)})
    inner = zipped({"a.py": SOUND, "a.pdf": random.Random(0).randbytes(9000)})
    assert work({"a.zip": inner}).schedulers


def test_what_one_student_may_hand_in(monkeypatch):
    deep = zipped({"a.py": SOUND})
    for _ in range(2):
        deep = zipped({"in.zip": deep})
    assert work({"a.zip": deep}).schedulers
    assert "nested only 3 deep" in work({"a.zip": zipped({"in.zip": deep})}).notes[0]
    assert "unusual" in work({"a.zip": zipped({"a.py": SOUND}, zipfile.ZIP_BZIP2)}).notes[0]
    assert "damaged" in work({"a.zip": stating(9, zipped({"a.py": SOUND}))}).notes[0]
    monkeypatch.setattr(schedulers, "MOST_READ", 2000)
    found = work({"large.zip": bytes(2000), "a.py": SOUND})
    assert (len(found.schedulers), "large.zip: one student may" in found.notes[0]) == (1, True)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_zip_with_any_bytes_changed_gives_a_scheduler_or_a_reason(data):
    content = bytearray(zipped({"é/a.py": "def schedule(step): ..."}))
    for _ in range(3):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    found = work({"a.zip": bytes(content)})
    assert found.schedulers or found.notes


def outcome(names, roster):
    """Each row's name, whose file it has, and whether it is in doubt."""
    people = read({name: f"{SOUND}#{at}" for at, name in enumerate(names)}, roster)
    return [(p.name, int(texts(p)[0][-1]) if p.submission else None, bool(p.doubt)) for p in people]


def test_names_match_in_either_order_and_without_accents():
    names = ["delacruzjose_1_9_a.py", "müllermaryann_2_9_a.py", "王明_3_9_a.py"]
    assert outcome(names, 'Name\n明 王\nJosé de la Cruz\n"Müller, Mary Ann"\nNo One') == [
        *[("明 王", 2, False), ("José de la Cruz", 0, False)],
        *[("Müller, Mary Ann", 1, False), ("No One", None, False)],
    ]


def test_namesakes_get_no_mark_until_a_column_tells_them_apart():
    names = ["Sam Lee_71_assignsubmission_file/a.py", "Bo Ng_72_assignsubmission_file/a.py"]
    roster = "Name,ID,More\nSam Lee,S1,{}\nSam Lee,S2,{}\nBo Ng,S3,"
    assert outcome(names, roster.format("", "")) == [
        *[("Sam Lee", None, True)] * 2,
        *[("Bo Ng", 1, False), ("Sam Lee", 0, True)],
    ]
    assert outcome(names, roster.format(70, 71))[:2] == [
        ("Sam Lee", None, False),
        ("Sam Lee", 0, False),
    ]


def test_two_submissions_under_one_students_name_go_to_no_one():
    assert outcome(["leesam_1_9_a.py", "leesam_2_9_a.py"], "Sam Lee") == [
        ("Sam Lee", None, True),
        *[("leesam", 0, True), ("leesam", 1, True)],
    ]


def test_a_student_number_is_not_taken_for_an_id_of_the_course_systems():
    names = ["leeann_2_9_a.py", "ngbo_1_9_a.py", "strangercy_3_9_a.py"]
    assert outcome(names, "Name,ID\nAnn Lee,1\nBo Ng,2\nDi Sato,3") == [
        *[("Ann Lee", 0, False), ("Bo Ng", 1, False), ("Di Sato", None, False)],
        ("strangercy", 2, True),
    ]


def test_a_systems_own_roster_outweighs_names():
    roster = 'Student,ID,SIS Login ID,Section\n"Lee, Sam",1,s,A\n"New, Name",3,n,A'
    assert outcome(["leesam_2_9_a.py", "leesam_3_9_a.py"], roster) == [
        *[("Lee, Sam", None, False), ("New, Name", 1, False), ("leesam", 0, True)]
    ]
    blind = "Identifier,Status,Grade\nParticipant 7,Submitted for grading,"
    names = ["Participant_7_assignsubmission_file/a.py"]
    assert outcome(names, blind) == [("Participant 7", 0, False)]


@pytest.mark.parametrize(
    ("name", "roster"),
    [
        ("Ana María Ruiz_1_assignsubmission_file/a.py", "Ana Ruiz"),
        ("l-submissions/l-aruiz-1/a.py", "identifier,github_username\nAna Ruiz,aruiz"),
    ],
)
def test_a_near_miss_gives_neither_the_mark_nor_a_0(name, roster):
    listed, other = read({name: SOUND}, roster)
    assert listed.is_undecided
    assert "may be from Ana Ruiz" in other.doubt


def test_another_classs_roster_is_refused():
    with pytest.raises(InputError, match="No submission is from anyone on the roster"):
        read({f"{name}.py": SOUND for name in ("ann", "bo", "cy")}, "Di Sato")
