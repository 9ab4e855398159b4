"""Schedules recorded from the real scheduler of vLLM 0.35.0."""

import json

import pytest

from tests.servers import DATA
from tests.simulator_helpers import assert_all_three_give, recorded

RECORDINGS = sorted((DATA / "vllm-schedules").glob("*.json"))
WITH_DRAFTS = sorted((DATA / "vllm-draft-schedules").glob("*.json"))


def test_all_the_recordings_are_here():
    steps = [
        step for path in RECORDINGS for step in json.loads(path.read_text("utf-8"))["schedule"]
    ]
    preemptions = sum(len(step["preempted"]) for step in steps)
    assert (len(RECORDINGS), len(steps), preemptions) == (18, 2458, 67)
    assert len(WITH_DRAFTS) == 8


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_the_schedule_is_vllms_step_for_step(path):
    scenario, expected = recorded(path)
    assert_all_three_give(scenario.replace(scheduler="first-come"), expected)


@pytest.mark.parametrize("path", WITH_DRAFTS, ids=lambda path: path.stem)
def test_the_schedule_with_drafts_is_vllms_step_for_step(path):
    scenario, expected = recorded(path)
    assert "emitted" in expected[0]
    assert_all_three_give(scenario, expected)
