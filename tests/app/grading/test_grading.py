"""`batchlab lab` and `batchlab grade`."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import pytest

from batchlab.app.cli import main
from batchlab.core.coursework.challenges import CHALLENGES, STARTER
from batchlab.core.coursework.marking import mark
from tests import made_up_class
from tests.lab_solutions import ONLY_JUST, SOLUTIONS
from tests.made_up_class import BROKEN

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
    Path("scheduler.py").write_text(SOUND.text + SOLUTIONS["route"].text)
    runs = [(each, seed) for each in CHALLENGES.values() for seed in range(len(each.kinds))]
    for command, (challenge, seed) in zip(commands, runs, strict=True):
        capsys.readouterr()
        assert main([*shlex.split(command), "--json"]) == 0
        expected = challenge.scenario(challenge.reference, seed).to_dict()
        printed = json.loads(capsys.readouterr().out)["scenario"]
        assert printed == expected | {"b": f"{challenge.option}:scheduler.py"}


@pytest.mark.slow
def test_a_file_that_goes_wrong_gets_its_row_and_spoils_no_other(grade):
    files = {
        "class/a-raises.py": (f"x = 0\n1 / x\n{SOUND.text}", "Line 2: While the file was loading"),
        "class/b-sound.py": (f"print('noise')\n{SOUND.text}", None),
        "class/c-plot.py": ("import matplotlib", "No Python file with a function schedule"),
        "class/d-binary.py": ("\0\1\2\3\4", "not plain text"),
    }
    texts = {name: text for name, (text, _) in files.items()}
    report = json.loads(grade(texts, "class", "absent.py", "--challenge", "batch", "--json"))
    expected = [*(error for _, error in files.values()), "no such file"]
    assert report["format"] == 1
    assert [row["file"] for row in report["rows"]] == [*map(str, map(Path, files)), "absent.py"]
    for row, error in zip(report["rows"], expected, strict=True):
        assert row["student"] == Path(row["file"]).stem
        assert [row["passed"], row["score"], row["points"]] == [not error, *[100 * (not error)] * 2]
        assert error in row["error"] if error else row["error"] is None


@pytest.mark.slow
def test_a_file_that_never_ends_is_stopped(grade):
    table = grade({"loop.py": "while True: pass"}, "*.py", "--challenge=batch", "--time-limit=1")
    assert re.search(r"^File +Challenge +Passed +Points\nloop\.py +batch +no +0 +.*loop", table)


@pytest.mark.slow
def test_the_csv_is_safe_in_a_spreadsheet_and_the_seed_is_the_teachers(grade):
    words = ["=1+1.py", "--challenge", "batch", "--seed", "77", "--csv"]
    (row,) = csv.DictReader(io.StringIO(grade({"=1+1.py": SOUND.text}, *words)))
    assert [*row][:6] == ["file", "challenge", "passed", "score", "error", "feedback"]
    assert (row["file"], row["student"], row["points"]) == ("'=1+1.py", "'=1+1", "100")
    challenge = CHALLENGES["batch"]
    assert mark(SOUND, challenge).feedback != row["feedback"] == mark(SOUND, challenge, 77).feedback


@pytest.mark.slow
def test_gradescope_gets_the_points_of_the_best_file_and_no_seed(grade):
    files = {"submission/a.py": BROKEN, "submission/lab/b.py": ONLY_JUST["batch"].text}
    words = ["--gradescope", "--seed", "424242000"]
    results = json.loads(grade(files, "submission", "--challenge", "batch", *words))
    points = mark(ONLY_JUST["batch"], CHALLENGES["batch"], 424242000).points
    assert 0 < results["score"] == results["tests"][0]["score"] == points / 4 < 25
    assert results["tests"][0]["output"].startswith("lab/b.py: ")
    text = grade({}, "submission/a.py", *words)
    assert [(t["status"], t["score"]) for t in json.loads(text)["tests"]] == [("failed", 0)] * 6
    assert ("wating" in text, "424242" in text) == (True, False)


@pytest.mark.slow
def test_a_class_goes_from_its_download_to_feedback_pages(grade):
    members = made_up_class.members()
    files, roster = made_up_class.download("moodle", members)
    made_up_class.write(".", {"in.zip": made_up_class.zipped(files), "roster.csv": roster})
    said = grade({}, "in.zip", "--roster", "roster.csv", "--out", "marks", "--challenge", "batch")
    assert "Marked 115 of 120 students." in said
    rows = [*csv.DictReader(io.StringIO(Path("marks/gradebook.csv").read_text("utf-8-sig")))]
    assert [int(row["total"]) for row in rows] == [
        100 * (m.expected == SOUND.text) for m in members
    ]
    pages = [Path("marks", row["feedback"]).read_text("utf-8") for row in rows]
    assert all(part in pages[0] for part in ("<svg", 'class="outline" d="M', "its last token"))
    assert "step.admit(step.wating[0])" in pages[9]
    seed = json.loads(Path("marks/marking.json").read_text())["seed"]
    secrets = (str(seed // 100), "<script", "http:", "https:")
    assert not any(secret in text for secret in secrets for text in (said, *pages))
    assert max(map(len, pages)) < 100_000


@pytest.mark.parametrize(
    "words", ["", "a.py --challenge smoth", "a.py --seed -1", "a --json --csv"]
)
def test_bad_arguments_exit_with_2(words, capsys):
    assert main(["grade", *words.split()]) == 2
    assert capsys.readouterr().out == ""
