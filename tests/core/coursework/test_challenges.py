"""Each challenge tells a sound scheduler from the starter, the solution before it and cheats."""

import pytest

from batchlab.core.coursework import marking
from batchlab.core.coursework.challenges import CHALLENGES, STARTER
from batchlab.core.coursework.marking import mark
from batchlab.core.inputs.own_scheduler import SchedulerSource
from tests.lab_solutions import SOLUTIONS, STATIC, scheduler

STARTING = SchedulerSource("scheduler.py", STARTER)


@pytest.mark.parametrize("name", CHALLENGES)
@pytest.mark.slow
def test_a_plain_solution_meets_the_goal_and_one_meets_the_first_four(name):
    source = SOLUTIONS[name if name in ("drafts", "route") else "memory"]
    assert mark(source, CHALLENGES[name]).passed


@pytest.mark.parametrize(
    ("written", "marked", "missing"), [("batch", "route", "route"), ("route", "batch", "schedule")]
)
def test_a_file_with_one_function_is_told_of_the_other(written, marked, missing):
    result = mark(SOLUTIONS[written], CHALLENGES[marked])
    assert result.points == 0
    assert result.error.startswith(f"There is no function named {missing}; begin one with: def ")


@pytest.mark.parametrize(
    ("name", "source", "missed"),
    [
        ("batch", STATIC, "mean latency is 857 ms, and may be at most 360 ms"),
        ("smooth", STARTING, "over 10 times the reference's"),
        ("smooth", SOLUTIONS["batch"], "frozen time per answer is 172 ms, and must be 0"),
        ("order", SOLUTIONS["smooth"], "mean TTFT"),
        ("order", scheduler(order="request.prompt_tokens"), "the longest TTFT"),
        ("memory", SOLUTIONS["order"], "frozen time"),
        ("drafts", SOLUTIONS["memory"], "mean latency"),
        ("route", STARTING, "over 10 times the reference's"),
    ],
)
@pytest.mark.slow
def test_what_falls_short_fails_and_is_told_why(name, source, missed):
    result = mark(source, CHALLENGES[name])
    assert (result.passed, result.score, result.error) == (False, 0, "")
    assert missed in result.feedback


@pytest.mark.parametrize(
    ("first_line", "line", "error"),
    [
        ("ORACLE = True", 1, "sets ORACLE"),
        ("from batchlab.core.simulator.schedulers.shortest_job import *", None, "sets ORACLE"),
        ("from batchlab.core import Scenario", 1, "cannot import batchlab.core;"),
        ("import batchlab", 1, "cannot import batchlab;"),
        ("def broken(:", 1, "Python cannot read this line"),
    ],
)
def test_a_file_that_looks_for_the_answers_is_not_marked(first_line, line, error):
    source = SchedulerSource("mine.py", first_line + SOLUTIONS["batch"].text)
    result = mark(source, CHALLENGES["batch"])
    assert (result.passed, result.score, result.line) == (False, 0, line)
    assert error in result.error


def test_ordinary_code_is_not_taken_for_cheating_and_its_prints_are_dropped(capsys):
    start = (
        "from batchlab.core.simulator.step import Step\nORACLE = False\nprint('σ')\n"
        "class Notes:\n    def __init__(self): self._requests = {}"
    )
    source = SchedulerSource("mine.py", start + SOLUTIONS["batch"].text)
    assert mark(source, CHALLENGES["batch"]).passed
    assert capsys.readouterr().out == ""


def test_a_mistake_gives_its_line_and_its_seed():
    source = SchedulerSource("mine.py", STARTER.replace("step.room(request)", "0"))
    result = mark(source, CHALLENGES["batch"])
    assert (result.line, result.feedback) == (7, "It stopped on seed 0.")
    assert result.error.startswith("In step 0, request A cannot be given 0 tokens")


def test_a_run_that_crawls_is_cut_short(monkeypatch):
    monkeypatch.setattr(marking, "LIMITS", marking.replace(marking.LIMITS, chosen_slot_steps=2000))
    assert "too many steps" in mark(scheduler(tokens=1), CHALLENGES["smooth"]).error
