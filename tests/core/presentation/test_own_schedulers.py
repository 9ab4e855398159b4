"""A scheduler of one's own gets every picture, and reaches a page only through its host."""

import json
from functools import partial

import pytest

from batchlab.app.export import html_file
from batchlab.core import Scenario
from batchlab.core.coursework.challenges import CHALLENGES, STARTER
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.presentation.own_values import Own, query_for
from batchlab.core.presentation.standalone import NOTHING_PACKED, Standalone, pack
from batchlab.core.presentation.state import resolve
from batchlab.core.presentation.views.listing import NO_SOURCE
from batchlab.core.simulator.schedulers import continuous
from tests.core.presentation.test_pictures import picture
from tests.lab_solutions import SOLUTIONS

MINE = SOLUTIONS["batch"]
ERRATIC = """
import random
draw = random.Random({seed})

def schedule(step):
    for request in step.waiting[::-1]:
        if step.free_slots and draw.random() < 0.5:
            step.admit(request)
    for request in step.running:
        if draw.random() < 0.15:
            step.preempt(request)
    if not step.running:
        step.admit(step.waiting[0])
    for number, request in enumerate(step.running):
        if step.room(request) and (not number or draw.random() < 0.7):
            step.give(request, draw.randint(1, step.room(request)))
"""


@pytest.mark.parametrize("seed", range(12))
def test_an_erratic_scheduler_is_drawn_played_and_explained(seed):
    erratic = SchedulerSource("erratic.py", ERRATIC.format(seed=seed))
    scenario = Scenario(requests=5, prompt_mean=6, output_mean=5, seed=seed, scheduler=erratic)
    drawn = picture(scenario, axis=("ms", "steps")[seed % 2])
    for part, actor in zip(
        drawn["cast"]["scripts"]["b"]["parts"], drawn["cast"]["actors"], strict=True
    ):
        times = [cue["at"] for cue in part["cues"]]
        assert times == sorted(times)
        assert (len(part["tokens"]), part["cues"][-1]["state"]) == (
            len(actor["answer"].split()),
            "done",
        )
    assert all(
        left <= right for left, right, *_ in (s["box"] for s in drawn["charts"]["b"]["spots"])
    )
    for step in range(8):
        lit = [
            line["code"]
            for line in picture(scenario, "inspect", step=step)["listing"]
            if line["lit"]
        ]
        assert any("step.give" in code for code in lit)


def test_a_scheduler_with_no_source_is_still_inspected():
    drawn = picture(Scenario(scheduler=partial(continuous.schedule)), "inspect")
    assert drawn["listing"][0]["code"] == NO_SOURCE
    assert drawn["decisions"]


def test_a_query_can_name_only_what_its_host_holds():
    link = [("a", "scheduler:first-come"), ("b", "scheduler:mine.py")]
    assert "cannot name a file" in resolve(link, (), {}).alerts[0]
    own = [Own("scheduler", "mine.py", MINE)]
    there_and_back = [{"scheduler": "shortest-job"}, {"scheduler": "mine.py"}]
    for changes in ((), there_and_back):
        state = resolve(link, changes, {}, own=own)
        assert (state.alerts, state.scenario.sides[1].scheduler) == ((), MINE)


def test_two_schedulers_of_one_name_stay_apart():
    scenario = Scenario(a={"scheduler": MINE}, b={"scheduler": SOLUTIONS["smooth"]})
    query, own = query_for(scenario)
    sides = resolve(query.items(), (), {}, own=own).scenario.sides
    assert [side.scheduler for side in sides] == [MINE, SOLUTIONS["smooth"]]


def ask(core, **message):
    return json.loads(core.answer_now(json.dumps({"kind": "show", "aside": False} | message)))


def test_an_export_holds_the_source_but_not_its_path():
    query, own = query_for(
        Scenario(b={"scheduler": SchedulerSource("/home/me/mine.py", MINE.text)})
    )
    state = html_file.exportable(resolve(query.items(), (), {}, own=own))
    assert "/home" not in pack(state) + str(state.for_controls())
    reply = ask(Standalone(pack(state)), query=list(state.query.items()), changes=[{"slots": "2"}])
    assert json.loads(reply["picture"])["sides"]["b"]["label"] == "mine.py"


@pytest.mark.parametrize("challenge", CHALLENGES)
def test_the_lab_runs_a_challenges_own_options_and_a_server_only_the_starter(challenge):
    link = [("view", "lab"), ("challenge", challenge), ("slots", "2"), ("seed", "7")]
    scenario = resolve(link, (), {}, own=[Own("scheduler", "mine.py", MINE, True)]).scenario
    assert scenario == CHALLENGES[challenge].scenario(SchedulerSource("the starter", STARTER), 7)


def test_the_lab_tells_a_mistake_and_the_lines_that_acted():
    core, lab = Standalone(NOTHING_PACKED), [["view", "lab"], ["step", "0"]]
    wrong = ask(core, query=lab, code="def schedule(step):\n    step.admit(step.waitng[0])")
    assert wrong["mistake"]["line"] == 2
    assert "did you mean waiting?" in wrong["mistake"]["sentence"]
    acted = json.loads(ask(core, query=lab, code=STARTER)["picture"])["challenge"]["acted"]
    assert [STARTER.splitlines()[n - 1].split("(")[0].strip() for n in acted] == [
        "step.admit",
        "step.give",
    ]
