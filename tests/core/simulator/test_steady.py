"""A steady scheduler is asked only when there is something to decide. That must change nothing."""

import json
import random
import sys
from collections import Counter

import pytest
from hypothesis import given

from batchlab.core import Scenario, compare
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.presentation.views.compare import timelines
from batchlab.core.presentation.views.inspect import inside
from batchlab.core.simulator import rerun
from batchlab.core.simulator.schedulers import BUILT_IN
from tests import naive
from tests.core.simulator.test_properties import draw_scenario, scenarios, seeded
from tests.simulator_helpers import all_tables, asking_every_step, differences


def assert_all_three_agree(scenario):
    usual = compare(scenario)
    stepped = asking_every_step(usual.scenario)
    report = stepped.to_dict(detail=True)
    for expected in (usual.to_dict(detail=True), naive.compare(scenario, detail=True)):
        for key in usual.runs:
            assert not list(differences(report[key], expected[key], key)), scenario
    assert_the_same_runs(stepped, usual)
    return stepped


def assert_the_same_runs(stepped, usual):
    replicas = (
        [r for run in each.runs.values() for r in run.replicas] for each in (stepped, usual)
    )
    for slow, quick in zip(*replicas, strict=True):
        steps = range(slow.steps)
        assert all_tables(slow) == all_tables(quick)
        assert list(slow.usage(steps)) == list(quick.usage(steps))
        assert list(map(slow.explain, steps)) == list(map(quick.explain, steps))
        assert stays_and_phases(slow) == stays_and_phases(quick)


def stays_and_phases(run):
    return [(stay, run.phases(stay)) for stay in run.stays_between(0, run.steps)]


@seeded
@given(scenarios())
def test_the_short_cut_the_long_way_and_the_naive_twin_agree(scenario):
    assert_all_three_agree(scenario)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_they_agree_on_each_engine_and_meet_the_hard_cases(engine):
    draw, met = random.Random(f"plain {engine}"), Counter()
    for _ in range(25):
        result = assert_all_three_agree(draw_scenario(draw, engine=engine)).continuous
        met.update(name for name in ("preemptions", "completed") if getattr(result, name))
    assert met["completed"] >= 5
    if engine != "sglang":  # It seldom preempts, so test_sglang.py has traffic that makes it.
        assert bool(met["preemptions"]) == (ENGINES[engine].memory == "grow")


@pytest.mark.parametrize("preset", PRESETS)
def test_they_agree_on_each_preset(preset):
    assert_all_three_agree(Scenario(preset=preset, requests=12, output_mean=20))


@pytest.mark.parametrize("axis", ["ms", "steps"])
@pytest.mark.slow
def test_a_picture_does_not_depend_on_the_short_cut(axis):
    draw, settings = random.Random(axis), Settings(axis=axis, step=3)
    for _ in range(20):
        usual = compare(draw_scenario(draw))
        pictures = [
            json.dumps([timelines(each, settings, Exhibit()), inside(each, settings)])
            for each in (usual, asking_every_step(usual.scenario))
        ]
        assert pictures[0] == pictures[1]


@pytest.mark.parametrize("caching", ["no", "yes"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_keeps_its_promise(name, caching):
    draw = random.Random(name)
    for _ in range(12):
        scenario = draw_scenario(
            draw, engine="vllm", scheduler=name, prefix_caching=caching, shared_prefix=4
        )
        stepped, usual = asking_every_step(scenario), compare(scenario)
        assert stepped.to_dict(detail=True) == usual.to_dict(detail=True)
        assert_the_same_runs(stepped, usual)


def test_the_default_run_is_decided_by_the_function_that_the_page_shows():
    calls = Counter()
    sys.setprofile(lambda frame, event, _: calls.update([frame.f_code] * (event == "call")))
    try:
        runs = compare(Scenario()).runs
    finally:
        sys.setprofile(None)
    for run in runs.values():
        assert len(set(run.pieces.column("step"))) <= calls[run.scheduler.__code__] < run.steps / 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"engine": "sglang"},
        {"prefix_caching": "yes", "shared_prefix": 32},
        {"scheduler": "shortest-job"},
        {"draft_tokens": 2},
        {"scheduler": lambda step: BUILT_IN["first-come"](step)},
    ],
)
def test_any_step_is_the_same_from_a_checkpoint(monkeypatch, options):
    def inside(run, index):
        step = run.step(index)
        return step, run.explain(index), run.pool_state(step, 1000)

    scenario = Scenario(preset="tight-memory", **options)
    for in_order, jumping in zip(*(compare(scenario).runs.values() for _ in "ab"), strict=True):
        monkeypatch.setattr(rerun, "LEAST_APART", 10**9)
        expected = {index: inside(in_order, index) for index in range(in_order.steps)}
        monkeypatch.setattr(rerun, "LEAST_APART", 1)
        for index in random.Random(0).choices(range(jumping.steps), k=60):
            assert inside(jumping, index) == expected[index]
        assert len(jumping._rerun._checkpoints) > 4
