"""SGLang's rule: schedules recorded from the real scheduler of SGLang 1.0.1, and the hard cases."""

import random
from collections import Counter

import pytest

from batchlab.core import compare
from batchlab.core.presentation.views.decisions import Decisions
from tests.core.simulator.test_properties import assert_equals_naive
from tests.core.simulator.test_steady import assert_all_three_agree
from tests.servers import DATA
from tests.simulator_helpers import assert_all_three_give, listed, recorded

RECORDINGS = sorted((DATA / "sglang-schedules").glob("*.json"))


def test_all_the_recordings_are_here():
    steps = [step for path in RECORDINGS for step in recorded(path)[1]]
    preemptions = sum(len(step["preempted"]) for step in steps)
    assert (len(RECORDINGS), len(steps), preemptions) == (7, 1209, 2)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_the_schedule_is_sglangs_step_for_step(path):
    assert_all_three_give(*recorded(path))


def crowded(draw):
    """Short prompts and answers of much the same length, which is what fools the estimate."""
    output, block_size = draw.choice([30, 60]), draw.choice([1, 1, 1, 4])
    arrivals = [draw.choice([0, 0, 0, draw.randint(0, 5 * output)]) for _ in range(12)]
    rows = [(step, draw.randint(1, 4), output - draw.randint(0, 4)) for step in arrivals]
    return listed(
        rows,
        engine="sglang",
        timing="flat",
        slots=draw.choice([6, 16]),
        chunk=draw.choice([0, 3, 16]),
        block_size=block_size,
        kv_tokens=draw.randint(3 * output, 7 * output),
    )


@pytest.mark.slow
def test_the_three_simulators_agree_where_memory_is_tight_and_meet_every_rule():
    draw, met = random.Random("sglang"), Counter()
    for _ in range(8):
        run = assert_all_three_agree(crowded(draw)).runs["continuous"]
        holdups = (run.explain(index).holdup for index in range(run.steps))
        met.update({holdup.reason for holdup in holdups if holdup})
    assert min(met[reason] for reason in ("headroom", "closed", "preempted", "chunk")) >= 2
    assert not met["choice"]


@pytest.mark.slow
def test_the_engine_equals_the_naive_one_through_many_preemptions():
    draw = random.Random("many")
    reports = [assert_equals_naive(crowded(draw)) for _ in range(60)]
    assert sum(report["continuous"]["preemptions"] for report in reports) > 25


@pytest.mark.slow
def test_only_4096_tokens_of_an_answer_are_planned_for():
    rows = [(0, 10, 5000), (0, 10, 5000), (9, 10, 4500)]
    report = assert_equals_naive(listed(rows, engine="sglang", kv_blocks=8300))["continuous"]
    assert report["schedule"][0]["scheduled"] == [[0, 10], [1, 10]]
    assert report["preemptions"]


def test_the_plan_for_a_long_answer_shrinks_once_fewer_than_4096_tokens_are_to_come():
    rows = [(8 * n, 40, 30 + 7 * n) for n in range(16)]
    starts = set()
    for pool in range(12_000, 20_000, 250):
        scenario = listed(rows, engine="sglang", slots=16, max_output=4110, kv_blocks=pool)
        requests = assert_equals_naive(scenario)["continuous"]["requests"]
        starts.add(tuple(request["start_ms"] for request in requests))
    assert len(starts) > 4


def test_a_request_that_an_empty_server_would_not_admit_is_rejected_but_not_by_static_batching():
    rows = [(0, 50, 48), (0, 50, 49), (0, 50, 51), (0, 50, 52)]
    runs = compare(listed(rows, engine="sglang", kv_blocks=100)).runs
    assert (list(runs["static"].rejected), list(runs["continuous"].rejected)) == ([3], [1, 2, 3])
    assert "two tokens of the KV pool to spare" in runs["continuous"].rejected[1]


def test_inspect_tells_of_the_estimate_and_of_where_a_victim_goes():
    run = compare(recorded(DATA / "sglang-schedules" / "kv-long-answers.json")[0]).runs[
        "continuous"
    ]

    def told(index):
        sentences = Decisions(run, run.step(index), run.explain(index)).sentences()
        return " ".join(sentence["text"] for sentence in sentences)

    assert "The decoding requests needed 9 more KV blocks, and only 8 were free." in told(293)
    assert "went to the back of the queue" in told(293)
    closing = next(i for i in range(run.steps) if "set aside for the others" in told(i))
    assert "admission is closed until someone leaves" in told(closing + 1)
