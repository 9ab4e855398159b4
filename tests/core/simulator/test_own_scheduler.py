"""The option `scheduler`: how a file is read and run, and what its author is told of a mistake."""

import inspect
import json
import pickle
import random
from dataclasses import replace

import pytest

from batchlab.core import InputError, Scenario, compare, sweep
from batchlab.core.errors import SchedulerError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit, resolve
from batchlab.core.presentation.views.blurbs import blurb
from batchlab.core.presentation.views.compare import timelines
from batchlab.core.presentation.views.inspect import inside
from batchlab.core.simulator.schedulers import BUILT_IN, continuous
from tests.core.simulator.test_properties import draw_scenario
from tests.servers import DATA
from tests.simulator_helpers import all_tables, batches, detail, listed, recorded

FIRST_COME = inspect.getsource(continuous)


def source(text):
    return SchedulerSource("mine.py", text)


def failure(text, **options):
    with pytest.raises(SchedulerError) as caught:
        compare(Scenario(scheduler=source(text), **options))
    return pickle.loads(pickle.dumps(caught.value))


@pytest.fixture
def path(tmp_path):
    (tmp_path / "Mine.py").write_text(FIRST_COME)
    return tmp_path / "Mine.py"


def test_a_path_a_source_a_function_and_a_name_all_give_the_same_run(path):
    def function(step):
        continuous.schedule(step)

    scenario = Scenario(preset="tight-memory")
    expected = compare(scenario).to_dict(detail=True)
    assert "scheduler" not in expected["scenario"]
    for scheduler in (path, str(path), source(FIRST_COME), function, "First-Come"):
        report = compare(scenario.replace(scheduler=scheduler)).to_dict(detail=True)
        assert all(report[key] == expected[key] for key in ("static", "continuous"))
        side = compare(scenario.replace(b={"scheduler": scheduler}).replace(seed=4))
        assert side.a == side.b
        assert json.loads(json.dumps(side.to_dict()))["b"]["options"].keys() == {"scheduler"}


def test_a_copy_of_first_come_gives_a_recording_of_vllm():
    scenario, expected = recorded(DATA / "vllm-schedules" / "kv-tiny-pool.json")
    steps = batches(scenario.replace(scheduler=source(FIRST_COME)))
    assert [[*map(list, step.items())] for step in steps] == [s["scheduled"] for s in expected]


ONE_BY_ONE = """
from batchlab.core.simulator.schedulers.continuous import fits, make_room

def schedule(step):
    running = step.running
    for request in running:
        if make_room(step, request):
            step.give(request, step.room(request))
    if step.running != running:
        return
    for request in step.waiting:
        if not fits(step, request):
            break
        step.admit(request)
        step.give(request, step.room(request))
"""


@pytest.mark.parametrize("folder", ["vllm-schedules", "vllm-prefix-schedules"])
def test_a_file_that_serves_one_request_at_a_time_gives_vllms_recordings(folder):
    for path in sorted((DATA / folder).glob("*.json")):
        scenario, expected = recorded(path)
        steps = detail(scenario.replace(scheduler=source(ONE_BY_ONE)))["schedule"]
        assert [{key: step[key] for key in expected[0]} for step in steps] == expected


def test_a_scheduler_is_not_run_again_to_look_inside_a_step(capsys):
    text = ONE_BY_ONE.replace("    running =", "    print('asked')\n    running =")
    comparison = compare(Scenario(preset="tight-memory", scheduler=source(text)))
    told = inside(comparison, Settings(step=21))["decisions"][0]["text"]
    assert told.startswith("A needed 1 more KV block, and none was free. C was preempted")
    assert capsys.readouterr().out.count("asked") == comparison.b.steps


def test_a_scenario_holds_the_files_content_and_its_json_gives_it_again(path):
    before = Scenario(b=f"scheduler:{path},slots:2")
    assert {before} == {pickle.loads(pickle.dumps(before)), Scenario(b=before.b)}
    assert Scenario(**before.to_dict()).sides[1].scheduler == before.sides[1].scheduler
    path.write_text(FIRST_COME + "# Saved again.\n")
    assert Scenario(b=before.b) != before == before.replace(seed=4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_is_read_however_it_was_saved(path, encoding, ending):
    text = "# Café\n" + FIRST_COME.replace("    ", "\t")
    path.write_bytes(text.replace("\n", ending).encode(encoding))
    scenario = Scenario(scheduler=path)
    assert scenario.scheduler.text == text
    assert compare(scenario).b == compare(Scenario()).b


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("shortest-promt", "did you mean shortest-prompt"),
        ("nowhere.py", "Cannot read nowhere.py: there is no such file"),
        (".", "it is a folder"),
        ("", "or the path of a Python file"),
        (3, "a path or a function"),
    ],
)
def test_a_bad_value_is_refused(value, message):
    for options in ({"scheduler": value}, {"a": {"scheduler": value}}):
        with pytest.raises(InputError, match=message):
            Scenario(**options)


@pytest.mark.parametrize("name", ["scheduler", "a", "b"])
def test_neither_a_link_nor_a_control_can_name_a_file(name, path, monkeypatch):
    read = []
    monkeypatch.setattr("batchlab.core.scenarios.scheduler_files.read_scheduler", read.append)
    text = str(path) if name == "scheduler" else f"scheduler:{path}"
    pinned = [("a", "batching:continuous")]
    for link, changes in (([(name, text)], {}), ([], {name: text}), (pinned, {name: text})):
        state = resolve(link, changes, {})
        assert "cannot name a file" in state.alerts[0]
        assert [side.scheduler for side in state.scenario.sides] == ["engine", "engine"]
    assert read == []


def test_a_link_can_name_a_built_in():
    state = resolve([("b", "scheduler:shortest-job")], {}, {})
    assert (state.alerts, state.scenario.sides[1].scheduler) == ((), "shortest-job")
    assert set(OPTIONS["scheduler"].choices) == {"engine", *BUILT_IN}


def test_a_file_is_loaded_afresh_for_each_run(capsys):
    text = (
        "from __future__ import annotations\nimport dataclasses\n"
        "@dataclasses.dataclass\nclass Notes:\n    calls: int = 0\n"
        "notes = Notes()\n"
        "def schedule(step):\n    notes.calls += 1\n    print(notes.calls)\n"
        "    step.admit(step.waiting[0])\n    step.give(step.running[0], 1)\n"
        "if __name__ == '__main__':\n    print('run as a script')\n"
    )
    sweep(Scenario(listed="0:1:1,0:1:1", scheduler=source(text)), "slots", [1, 2])
    assert capsys.readouterr().out.split() == ["1", "2", "1", "2"]


ORDERS = {"first-come": [0, 1, 2], "shortest-prompt": [1, 2, 0], "shortest-job": [2, 0, 1]}


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_and_its_copy_serve_in_their_own_order(name):
    assert blurb(*compare(Scenario(a="scheduler:engine", b=f"scheduler:{name}")).sides[::-1])
    copy = source(inspect.getsource(inspect.getmodule(BUILT_IN[name])))
    for scheduler in (name, copy):
        result = compare(listed([(0, 9, 2), (0, 3, 3), (0, 5, 1)], slots=1, scheduler=scheduler))
        assert [stay.request for stay in result.runs["continuous"].stays] == ORDERS[name]
        assert result.b.label.endswith("(oracle)") == (name == "shortest-job")
        assert result.a.label == "Static"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_serves_any_traffic_on_any_engine(name):
    draw = random.Random(name)
    for _ in range(40):
        scenario = draw_scenario(draw, scheduler=name)
        result = compare(scenario)
        assert result.b.output_tokens == result.a.output_tokens
        for step, tables in all_tables(result.runs["continuous"]):
            held = [block for table in tables.values() for block in table]
            assert len(set(held)) == step.blocks <= scenario.kv_blocks


def test_sides_are_named_by_their_files():
    def labels(*names):
        a, b = ({"scheduler": SchedulerSource(name, FIRST_COME)} for name in names)
        return [side.label for side in compare(Scenario(a=a, b=b)).sides]

    assert labels("lab/old.py", "lab/new.py") == ["old.py", "new.py"]
    assert labels("one/mine.py", "two/mine.py") == ["one/mine.py", "two/mine.py"]


def test_the_batch_is_in_the_order_of_giving_and_inspect_tells_what_happened():
    text = (
        "def schedule(step):\n"
        "    for request in step.waiting:\n"
        "        step.admit(request)\n"
        "    if len(step.running) == 3:\n"
        "        step.preempt(step.running[0])\n"
        "    for request in reversed(step.running):\n"
        "        step.give(request, step.room(request))\n"
    )
    scenario = Scenario(listed="0:4:1,0:5:1,0:6:1", scheduler=source(text))
    assert [list(step) for step in batches(scenario)] == [[2, 1], [0]]
    picture = inside(compare(scenario), Settings(step=0))
    told = " ".join(sentence["text"] for sentence in picture["decisions"])
    assert "A took a slot, only to lose it" in told
    assert "A was admitted" not in told
    assert [line["code"] for line in picture["listing"]] == text.splitlines()
    assert [n for n, line in enumerate(picture["listing"], 1) if line["lit"]] == [3, 5, 7]
    assert "mine.py" in json.dumps(timelines(compare(scenario), Settings(), Exhibit()))


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        ("step.give(step.waiting[0], 1)", "In step 0, request A cannot be given tokens"),
        ("step.running[0]", "step.running can be empty"),
        ("stpe.waiting", "name 'stpe' is not defined; did you mean step?"),
        ("step.free_slot", "the step has no free_slot; did you mean free_slots?"),
        ("step.waiting[0].size", "a request has no size; it has arrival_ms, blocks, decoding"),
        ("step.waiting[0].output_tokens", "cannot know how long an answer will be"),
        ("step.waiting[0].wants = 1", "read-only"),
        ("step.free_slots -= 1", "read-only"),
        ("step.waiting.pop()", "has no pop, since it cannot be changed"),
        ("step.waiting()", "takes no brackets"),
        ("count += 1", "declare it global"),
        ("raise SystemExit(0)", "tried to exit"),
        ("schedule(step)", "kept calling itself"),
        ("raise ValueError('two\\nlines')", "Python raised ValueError: two lines."),
        ("if step.waiting", "Python cannot read this line: expected ':'."),
        ("  pass", "not indented as Python expects"),
        ("\tpass", "mixes tabs and spaces"),
    ],
)
def test_a_mistake_has_a_line_and_a_plain_sentence(body, sentence):
    error = failure(f"def schedule(step):\n    pass\n    {body}\n")
    assert (error.file, error.line) == ("mine.py", 3)
    assert sentence in error.sentence == str(error)
    assert error.frames.count("File ") == error.frames.count('File "mine.py"') > 0


@pytest.mark.parametrize(
    ("text", "line", "sentence"),
    [
        ("", None, "no function named schedule"),
        ("\ndef schedule(): pass", 2, "must take one argument"),
        ("def schedule(step): yield", 1, "no yield"),
        ("\nimport nothing_of_the_kind", 2, "While the file was loading, Python raised Module"),
        ("def schedule(step): return step.waiting", None, "no request is given a token"),
    ],
)
def test_a_file_that_cannot_schedule_is_told_so(text, line, sentence):
    error = failure(text)
    assert error.line == line
    assert sentence in error.sentence


def test_a_run_that_keeps_stepping_but_gets_nowhere_is_stopped():
    text = (
        "def schedule(step):\n"
        "    for request in step.running:\n"
        "        step.preempt(request)\n"
        "    step.admit(step.waiting[0])\n"
        "    step.give(step.running[0], 1)\n"
    )
    assert "preempted over and over" in failure(text).sentence


@pytest.mark.parametrize(
    "limit", ["requests", "output_tokens", "prefill_pieces", "chosen_slot_steps"]
)
def test_the_limits_hold_for_a_file(limit):
    side = {"scheduler": source(FIRST_COME)}
    scenario = Scenario(listed=",".join(["0:9:1"] * 3), chunk=1, a=side, b=side)
    most = 2 if limit in ("requests", "output_tokens") else 26
    assert compare(scenario, limits=replace(PAGE_LIMITS, **{limit: most + 1})).b.completed == 3
    with pytest.raises(TooLargeError):
        compare(scenario, limits=replace(PAGE_LIMITS, **{limit: most}))
