"""`batchlab lab` and `batchlab grade`."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import psutil
import pytest

from batchlab.app.cli import main
from batchlab.core.coursework.challenges import CHALLENGES, STARTER
from batchlab.core.coursework.marking import mark
from tests.lab_solutions import SOLUTIONS

SOUND = SOLUTIONS["batch"]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def grade(capfd):
    def graded(files, *words):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        assert main(["grade", *words]) == 0
        return capfd.readouterr().out

    return graded


def test_lab_writes_the_starter_and_never_overwrites_it(capsys):
    assert main(["lab", "new/lab"]) == 0
    starter, handout = Path("new/lab/scheduler.py"), Path("new/lab/handout.md")
    assert starter.read_text() == STARTER
    starter.write_text("# My work")
    handout.unlink()
    assert main(["lab", "new/lab"]) == 0
    assert (starter.read_text(), handout.exists()) == ("# My work", True)
    assert f"Kept {starter}" in capsys.readouterr().out
    assert main(["lab", str(starter)]) == 2


def test_the_handouts_commands_show_each_challenges_own_run(capsys):
    main(["lab", "."])
    commands = re.findall(r"^batchlab (compare .*)", Path("handout.md").read_text("utf-8"), re.M)
    Path("scheduler.py").write_text(SOUND.text)
    for command, challenge in zip(commands, CHALLENGES.values(), strict=True):
        capsys.readouterr()
        assert main([*shlex.split(command), "--json"]) == 0
        expected = challenge.scenario(challenge.reference).to_dict()
        printed = json.loads(capsys.readouterr().out)["scenario"]
        assert printed == expected | {"b": "scheduler:scheduler.py"}


@pytest.mark.slow
def test_a_file_that_goes_wrong_gets_its_row_and_spoils_no_other(grade):
    files = {
        "class/a-exits.py": ("import sys\nsys.exit(0)", "Line 2: While the file was loading"),
        "class/b-dies.py": ("import os\nos._exit(0)", "crashed or exited"),
        "class/c-asks.py": ("input()", "EOFError"),
        "class/d-hoards.py": ("kept = []\nwhile True: kept.append(b'x' * 10**7)", "memory"),
        "class/e-sound.py": (f"import os\nos.write(1, b'noise')\n{SOUND.text}", None),
        "class/f-binary.py": ("\0\1\2\3\4", "not plain text"),
    }
    texts = {name: text for name, (text, _) in files.items()}
    words = ["class", "absent.py", "--challenge", "batch", "--memory-limit", "200", "--json"]
    report = json.loads(grade(texts, *words))
    expected = [*(error for _, error in files.values()), "no such file"]
    assert report["format"] == 1
    assert [row["file"] for row in report["rows"]] == [*map(str, map(Path, files)), "absent.py"]
    for row, error in zip(report["rows"], expected, strict=True):
        assert (row["passed"], row["score"]) == ((False, 0) if error else (True, 100))
        assert error in row["error"] if error else row["error"] is None


def test_a_student_whose_folder_has_no_python_file_gets_a_row(grade):
    files = {
        "class/1/scheduler.py.txt": SOUND.text,
        "class/2/code/scheduler.py": SOUND.text,
        "class/2/answers/plot.svg": "",
        "class/__MACOSX/2/._scheduler.py": "",
    }
    rows = json.loads(grade(files, "class", "--challenge", "batch", "--json"))["rows"]
    assert [(Path(row["file"]).as_posix(), row["score"], row["error"]) for row in rows] == [
        ("class/1", 0, "This folder holds no .py file."),
        ("class/2/code/scheduler.py", 100, None),
    ]


@pytest.mark.slow
def test_a_file_that_prints_without_end_is_stopped_and_leaves_no_process(grade):
    before = psutil.Process().children(recursive=True)
    files = {"loop.py": "import sys\nwhile True: print('more', file=sys.stderr)"}
    table = grade(files, "*.py", "--challenge", "batch", "--time-limit", "1")
    assert re.search(r"loop\.py +batch +no +0 +It ran for over 1 s", table)
    assert set(psutil.Process().children(recursive=True)) <= set(before)


def test_the_csv_is_safe_in_a_spreadsheet_and_the_seed_is_the_teachers(grade):
    words = ["=1+1.py", "--challenge", "batch", "--seed", "77", "--csv"]
    (row,) = csv.DictReader(io.StringIO(grade({"=1+1.py": SOUND.text}, *words)))
    assert (row["file"], row["passed"], row["score"], row["error"]) == (
        "'=1+1.py",
        "yes",
        "100",
        "",
    )
    challenge = CHALLENGES["batch"]
    assert mark(SOUND, challenge).feedback != row["feedback"] == mark(SOUND, challenge, 77).feedback


@pytest.mark.slow
def test_gradescope_gets_a_test_for_each_challenge_with_the_best_file(grade):
    files = {"submission/a.py": "", "submission/b.py": SOLUTIONS["order"].text}
    results = json.loads(grade(files, "submission", "--gradescope"))
    tests = [(test["status"], test["score"], test["max_score"]) for test in results["tests"]]
    assert tests == [("passed", 25, 25)] * 3 + [("failed", 0, 25)]
    assert results["score"] == 75
    assert "preemptions" in results["tests"][3]["output"]


@pytest.mark.parametrize(
    "words", ["", "a.py --challenge smoth", "a.py --seed -1", "a --json --csv"]
)
def test_bad_arguments_exit_with_2(words, capsys):
    assert main(["grade", *words.split()]) == 2
    assert capsys.readouterr().out == ""
