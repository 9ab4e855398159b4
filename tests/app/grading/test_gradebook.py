"""`batchlab grade --out`. A stand-in gives the marks, so that each student's can be told apart."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from batchlab.app.cli import main
from batchlab.app.grading import processes
from batchlab.app.grading.processes import Marked
from batchlab.core.coursework.challenges import CHALLENGES, FIRST_SEED, SEEDS, STARTER
from batchlab.core.coursework.scoring import Mark
from tests import made_up_class
from tests.made_up_class import PDF, write, zipped

FIRST_FOUR = "--challenge=memory,batch,smooth,order"


def earning(points, line=""):
    return f"def schedule(step): ...\n{line}\n# earns {points}\n"


def points_of(text):
    return int(match[1]) if (match := re.search(r"earns (\d+)", text)) else 0


@pytest.fixture(autouse=True)
def tasks(tmp_path, monkeypatch):
    """All that were given to be marked. No one earns anything on `memory`."""
    given = []

    def marked(task):
        points = points_of(task.source.text) * (task.challenge != "memory")
        error = re.search(r"raise (.*)", task.source.text)
        if error:
            return Marked(Mark(error=error[1], line=2))
        return Marked(Mark(points >= 60, points, "Goal met." if points else "Far.", points=points))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(processes, "marks_of", lambda t, *_: given.extend(t) or [*map(marked, t)])
    return given


def grade(files, roster=None, *words):
    write(".", {"in.zip": zipped(files), "roster.csv": roster or ""})
    listed = ["--roster", "roster.csv"] if roster else []
    assert main(["grade", "in.zip", *listed, "--out", "out", FIRST_FOUR, *words]) == 0
    return table("out/gradebook.csv")


def table(path):
    return [*csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig")))]


def contents(folder="out"):
    paths = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def lecture(system, *words):
    members = made_up_class.members([earning(points) for points in range(4, 101, 4)])
    totals = [points_of(each.expected) * 3 / 4 for each in members]
    return members, totals, grade(*made_up_class.download(system, members), *words)


@pytest.mark.parametrize("system", made_up_class.SYSTEMS)
def test_each_of_120_gets_one_row_one_page_and_the_reason_for_a_0(system, tasks):
    members, totals, rows = lecture(system)
    assert [float(row["total"]) for row in rows] == totals
    assert len({row["id"] for row in rows}) == 120
    assert {row["feedback"] for row in rows} == {n for n in contents() if n.startswith("feedback")}
    assert len({*contents()}) == 120 + 3
    for member, row in zip(members, rows, strict=True):
        assert "memory: " in row["note"] or member.expected in row["note"]
    assert rows[-1]["note"].startswith("Not on the roster.")
    assert [row["late"] for row in rows].count("yes") == 3 * (system == "canvas")
    assert len(tasks) == len({*tasks}) < 35 * len(CHALLENGES)


def test_canvas_gets_its_own_columns_and_ids():
    members, totals, (possible, *rows) = lecture("canvas", "--gradebook", "canvas")
    first_line = b"Student,ID,SIS User ID,SIS Login ID,Section,Scheduler lab\r\n"
    assert contents()["gradebook.csv"].startswith(first_line)
    assert (possible["Student"], possible["Scheduler lab"]) == ("Points Possible", "100")
    found = [(int(row["ID"]), float(row["Scheduler lab"])) for row in rows]
    assert found == [(each.number, total) for each, total in zip(members, totals, strict=True)]
    assert table("out/details.csv")[14]["note"] == "Nothing was handed in."


def test_canvas_is_never_left_to_choose_between_namesakes():
    roster = "Name,Student number,Email\nSam Lee,S1,a@x.edu\nSam Lee,S2,b@x.edu\nBo Ng,S3,c@x.edu"
    rows = grade({"S2.py": earning(80), "Di Sato.py": earning(40)}, roster, "--gradebook", "canvas")
    assert [[*row.values()] for row in rows[1:]] == [
        ["Sam Lee (S1)", "", "S1", "a@x.edu", "", "0"],
        ["Sam Lee (S2)", "", "S2", "b@x.edu", "", "60"],
        ["Bo Ng", "", "S3", "c@x.edu", "", "0"],
        ["Di Sato (unknown)", "", "", "", "", "30"],
    ]


def test_moodle_gets_its_worksheet_on_the_assignments_own_scale():
    members, totals, rows = lecture("moodle", "--gradebook", "moodle")
    assert [row["Identifier"] for row in rows] == [f"Participant {m.number}" for m in members]
    assert [float(row["Grade"]) for row in rows] == pytest.approx([t / 5 for t in totals])
    assert {row["Last modified (grade)"] for row in rows} == {"-"}
    assert [row["Email address"] for row in rows[-2:]] == ["u_4118x@example.edu", "unknown"]


def test_a_student_in_doubt_gets_no_mark_and_is_not_imported(capsys):
    files = {"Sam Lee_7_assignsubmission_file/a.py": earning(80)}
    rows = grade(files, "Name,ID\nSam Lee,S1\nSam Lee,S2", "--gradebook", "moodle")
    assert [(row["Identifier"], row["Grade"]) for row in rows] == [("Participant 7", "60.00")]
    assert [row["total"] for row in table("out/details.csv")] == ["", "", "60"]
    assert "it may be from Sam Lee (S1) and Sam Lee (S2)" in capsys.readouterr().err
    assert "S2" not in Path("out/feedback/sam-lee-s1.html").read_text("utf-8")


@pytest.mark.parametrize(("words", "count", "score"), [([], 6, 66.67), ([FIRST_FOUR], 4, 60)])
def test_gradescopes_tests_come_to_100_and_its_score_is_the_total(words, count, score, capsys):
    write(".", {"ann.py": earning(80)})
    assert main(["grade", "ann.py", "--gradescope", *words]) == 0
    results = json.loads(capsys.readouterr().out)
    assert [t["name"] for t in results["tests"]] == [c.title for c in CHALLENGES.values()][:count]
    assert sum(t["max_score"] for t in results["tests"]) == pytest.approx(100, abs=0.001)
    assert results["score"] == score


@pytest.mark.parametrize("names", ["batch,rout", "batch,", ""])
def test_a_challenge_that_does_not_exist_is_refused(names, capsys):
    assert main(["grade", "ann.py", "--challenge", names]) == 2
    assert "drafts" in capsys.readouterr().err


def test_of_several_files_the_best_counts(capsys):
    files = {"ann/a.py": earning(40), "ann/b.py": earning(80), "bo/a.pdf": PDF}
    ann, _ = grade(files, None, "--json")
    assert (ann["batch"], ann["total"]) == ("80", "60")
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(r["student"], r["file"], r["points"]) for r in rows if r["challenge"] == "batch"] == [
        *[
            ("ann", "in.zip/ann/a.py", 40),
            ("ann", "in.zip/ann/b.py", 80),
            ("bo", "in.zip/bo/a.pdf", 0),
        ]
    ]


@pytest.mark.parametrize("words", [[], ["--gradebook", "canvas"], ["--gradebook", "moodle"]])
def test_a_students_text_is_no_formula_no_html_and_no_path(words):
    names = ["=1+1", "@SUM(A1)", "<img src=x>", "../../up", "CON"]
    files = {
        f"L_u{at}_attempt_2026-03-01-09-30-00{end}": data
        for at, name in enumerate(names)
        for end, data in (
            (".txt", f"Name: {name} (-{at})"),
            ("_<img src=y>.py", earning(90, "raise <img src=z>" * (at % 2))),
        )
    }
    rows = grade(files, None, *words)
    assert not [cell for row in rows for cell in row.values() if re.match(r"[-=+@].", cell)]
    assert not any("<img" in row.get("Note", "") for row in rows)
    pages = {name: text for name, text in contents().items() if name.endswith(".html")}
    assert all(re.fullmatch(r"class\.html|feedback/[\w-]+\.html", name) for name in pages)
    assert len(pages) == 6
    assert not [name for name, text in pages.items() if b"<img" in text]


def test_the_class_page_projects_no_ones_trouble():
    files = {f"{name}.py": earning(10 * at) for at, name in enumerate("abcdef", 3)}
    files |= {"copy.py": earning(30).replace("\n", "\r\n\n"), "s.py": STARTER, "t.py": STARTER}
    grade(files, "Name,ID\n" + "\n".join(f"Mx {n.upper()},{n}" for n in [*"abcdefst", "copy", "z"]))
    projected, private = Path("out/class.html").read_text("utf-8").split("<details>")
    assert re.findall(r"Mx \w+", projected) == ["Mx F", "Mx E", "Mx D"]
    assert projected.count("No one passed") == 1
    identical, others = private.split("To look into")
    assert re.findall(r"Mx \w+", identical) == ["Mx A", "Mx COPY"]
    assert re.findall(r"Mx \w+", others) == ["Mx Z"]


def test_the_seed_of_a_class_is_secret_and_stays(tasks):
    def seed_of(*words):
        assert main(["grade", *words]) == 0
        return tasks[-1].seed

    write("in", {"a.py": earning(70), "b.py": earning(80)})
    assert seed_of("in") == FIRST_SEED
    secret = seed_of("in", "--out", "out")
    assert FIRST_SEED + SEEDS < secret == seed_of("in", "--out", "again")
    assert contents() == contents("again")
    assert [name for name, text in contents().items() if b"%d" % secret in text] == ["marking.json"]
    write("in", {"late.py": earning(90)})
    assert seed_of("in", "--out", "out") == secret != seed_of("in", "--out", "new")
    assert seed_of("in", "--out", "out", "--seed", "5") == 5 == seed_of("in", "--out", "out")


def test_a_second_run_leaves_no_stale_page_and_loses_nothing(capsys):
    files = {f"{name}.py": earning(70) for name in ("ann", "bo", "cy")}
    grade(files, None, "--gradebook", "canvas")
    first = contents()
    grade(files, None, "--gradebook", "canvas")
    assert contents() == first
    own = {"feedback/cy.html": b"Well done", "feedback/mine.html": b"Mine", "notes.txt": b"Notes"}
    write("out", own)
    assert [row["student"] for row in grade({"ann.py": earning(80), "di.py": ""})] == ["ann", "di"]
    now = contents()
    assert {name for name in now if not name.startswith("earlier")} == {
        *("gradebook.csv", "class.html", "marking.json", "notes.txt"),
        *("feedback/ann.html", "feedback/di.html", "feedback/mine.html"),
    }
    kept = {name: first[name] for name in ("gradebook.csv", "details.csv", "marking.json")}
    assert contents("out/earlier/1") == kept | {"feedback/cy.html": b"Well done"}
    assert str(Path("out/earlier/1")) in capsys.readouterr().out


def test_the_roster_and_the_marks_may_lie_among_the_submissions():
    write(".", {"ann.py": earning(80), "bo.py": earning(40), "list.txt": "ann\nbo"})
    for _ in range(2):
        assert main(["grade", ".", "--roster", "list.txt", "--out", "out"]) == 0
    assert [row["total"] for row in table("out/gradebook.csv")] == ["66.67", "33.33"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.py --gradebook canvas", "needs --out"),
        ("a.py --out out --gradebook canvass", "canvas"),
        ("a.py --out a.py/out", "is a file"),
        ("absent --out out", "no such file"),
        ("a.py --out out --roster absent", "no such file"),
        ("empty --out out", "No submission"),
        ("empty --out empty", "another folder"),
        ("outside.zip --out out", "leads outside"),
        ("a.py --out damaged", "marking.json is damaged"),
        ("a.py --gradescope --roster a.py", "one student's"),
    ],
)
def test_a_slip_is_refused_before_anything_is_marked(words, cause, tasks, capsys):
    write(".", {"a.py": earning(1), "empty/.keep": "", "damaged/marking.json": "[]"})
    write(".", {"outside.zip": zipped({"../a.py": earning(1)})})
    before = contents(".")
    assert main(["grade", *words.split()]) == 2
    assert cause in capsys.readouterr().err
    assert (tasks, contents(".")) == ([], before)
