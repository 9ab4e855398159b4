"""Clients that wait: at most `concurrency` requests are sent and unfinished."""

import json

import pytest

from batchlab.core import Scenario, compare, sweep
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit

STEP_MS = 8.030261
FOUR = Scenario(listed="0:1:3,0:1:3,0:1:3,0:1:3", slots=1, timing="flat")


def in_steps(requests, key):
    return [round(request[key] / STEP_MS) for request in requests]


@pytest.mark.parametrize(
    ("cap", "sent", "ttfts"), [(2, [0, 0, 3, 6], [1, 4, 4, 4]), (0, [0, 0, 0, 0], [1, 4, 7, 10])]
)
def test_the_example_that_is_worked_by_hand(cap, sent, ttfts):
    result = compare(FOUR.replace(concurrency=cap)).to_dict(detail=True)["continuous"]
    requests = result["requests"]
    assert in_steps(requests, "arrival_ms") == [0] * 4
    assert in_steps(requests, "sent_ms") == sent
    assert in_steps(requests, "first_token_ms") == [a + b for a, b in zip(sent, ttfts, strict=True)]
    assert result["steps"] == 12
    assert result["ttft_ms"]["mean"] == pytest.approx(sum(ttfts) / 4 * STEP_MS)
    assert result["client_wait_ms"]["mean"] == pytest.approx(sum(sent) / 4 * STEP_MS)


def test_a_rejected_request_is_never_sent_and_takes_no_client():
    scenario = Scenario(listed="0:500:3,0:1:3", kv_tokens=64, concurrency=1)
    requests = compare(scenario).to_dict(detail=True)["continuous"]["requests"]
    assert [request["sent_ms"] for request in requests] == [None, 0]


def test_a_side_and_a_sweep_may_set_it():
    both = compare(Scenario(rate=0, a="concurrency:1", b="concurrency:0"))
    assert (both.a.label, both.b.label) == ("1 client", "Concurrency off")
    rows = sweep(Scenario(rate=0), "concurrency", [1, 0])
    assert [row.continuous.duration_ms for row in rows] == [both.a.duration_ms, both.b.duration_ms]


def test_the_timeline_queues_a_request_only_once_it_is_sent():
    picture = json.loads(
        draw(FOUR.replace(concurrency=2), Settings("steps"), Exhibit(), PAGE_LIMITS)
    )
    assert picture["charts"]["b"]["sources"]["arrivals"]["x"] == [0, 0, 3, 6]
    assert max(picture["playback"]["frames"]["b"]["waiting"]) == 1
    assert "sent at 48.2 ms, waits 3.0 steps" in picture["stories"]["3"]
