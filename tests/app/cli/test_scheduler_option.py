"""A scheduler's file on the command line."""

import json

import pytest

from batchlab.app.cli import main
from batchlab.core.coursework.challenges import SCHEDULER_STARTER as STARTER

BROKEN = "def helper(step):\n    step.admit(None)\n\ndef schedule(step):\n    helper(step)\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(f"{STARTER}    print('chatter')\n")
    (tmp_path / "broken.py").write_text(BROKEN)


def test_what_a_scheduler_prints_does_not_spoil_the_json(capfd):
    assert main(["compare", "--b", "scheduler:mine.py", "--json"]) == 0
    printed = capfd.readouterr()
    side = json.loads(printed.out)["b"]
    assert (side["label"], side["options"]) == ("mine.py", {"scheduler": "mine.py"})
    assert printed.err.count("chatter") == side["steps"]


def test_a_sweep_over_schedulers_is_the_same_on_several_processes(capfd):
    words = ["sweep", "--over", "scheduler=mine.py,shortest-job", "--seeds", "2", "--json"]
    reports = []
    for jobs in ("1", "2"):
        assert main([*words, "--jobs", jobs]) == 0
        reports.append(json.loads(capfd.readouterr().out))
    assert reports[0] == reports[1]
    assert [row["scheduler"] for row in reports[0]["rows"]][1:3] == ["mine.py", "shortest-job"]


@pytest.mark.parametrize("command", ["compare", "sweep --over slots=1,2 --jobs 2"])
def test_a_mistake_exits_with_2_and_shows_only_the_files_own_frames(command, capfd):
    assert main([*command.split(), "--scheduler", "broken.py"]) == 2
    printed = capfd.readouterr()
    *frames, sentence = printed.err.splitlines()
    assert frames == [
        "Traceback (most recent call last):",
        '  File "broken.py", line 5, in schedule',
        "    helper(step)",
        '  File "broken.py", line 2, in helper',
        "    step.admit(None)",
    ]
    assert sentence.startswith("batchlab: broken.py, line 2: In step 0, a value of type NoneType")
    assert printed.out == ""


@pytest.mark.parametrize("words", ["compare --scheduler", "sweep --over slots=2 --scheduler"])
def test_an_oracle_is_called_one_in_the_text(words, capsys):
    assert main([*words.split(), "shortest-job"]) == 0
    assert "Shortest job first (oracle)" in capsys.readouterr().out
