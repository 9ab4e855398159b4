"""A scheduler that raises nothing, but never returns or gets nowhere, is told its line and seed."""

import json
import signal

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.coursework.challenges import CHALLENGES
from batchlab.core.coursework.stuck import Watchdog
from batchlab.core.errors import TimeUpError
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.standalone import NOTHING_PACKED, Standalone
from batchlab.core.presentation.views.explore import Inquiry
from batchlab.core.results.studies import finish, run_here
from tests.lab_solutions import SOLUTIONS

GIVES_UP = """def schedule(step):
    if len(step.waiting) > 0:
        return
    step.decode_all()
"""
IN_CIRCLES = """def schedule(step):
    step.admit(step.waiting[0])
    step.preempt(step.running[0])
    done = True
"""


def ask(**message):
    asked = json.dumps({"query": [["view", "lab"]], **message})
    return json.loads(Standalone(NOTHING_PACKED).answer_now(asked))


@pytest.mark.parametrize("code", [GIVES_UP, IN_CIRCLES])
def test_no_progress_names_its_line(code):
    assert ask(kind="show", code=code)["mistake"]["line"] == 3
    mark = ask(kind="mark", challenge="batch", code=code)["mark"]
    assert (mark["line"], mark["stopped_on"], mark["points"]) == (3, 0, 0)


def test_after_a_mistake_the_reference_fills_its_timeline():
    picture = json.loads(ask(kind="show", code=GIVES_UP)["picture"])
    duration_ms = compare(CHALLENGES["batch"].scenario("engine")).a.duration_ms
    assert picture["charts"]["a"]["x"]["range"][1] == pytest.approx(duration_ms, rel=0.01)
    assert picture["sides"]["a"]["label"] == "First come first served"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="Windows has no such timer")
def test_an_endless_loop_is_ended_on_a_line_of_its_own():
    code = "def helper():\n    return 1\ndef schedule(step):\n    while helper():\n        pass\n"
    before = signal.signal(signal.SIGVTALRM, Watchdog("mine.py", most_s=1))
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)
    try:
        with pytest.raises(TimeUpError, match="never ends") as raised:
            compare(Scenario(scheduler=SchedulerSource("mine.py", code)))
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    assert raised.value.line in (4, 5)


@pytest.mark.parametrize("question", ["seeds", "knee", "spread", "chunk", "rate", "capacity"])
@pytest.mark.slow
def test_explore_names_a_schedulers_exception(question):
    check = "def schedule(step):\n    assert step.now_ms < 50, 'too late'\n"
    code = SOLUTIONS["batch"].text.replace("def schedule(step):\n", check)
    scenario = Scenario(scheduler=SchedulerSource("mine.py", code))
    inquiry = Inquiry(scenario, Settings(question=question), run_here)
    finish(inquiry.run())
    answer = inquiry.picture()["answer"]
    assert "mine.py, line 3" in answer
    assert "AssertionError: too late" in answer
    assert "too large" not in answer
