"""The controls that do more than set a parameter: the sides' menu and the table of requests."""

import json
import re

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.inputs.options import OPTIONS, SIDE_OPTIONS
from batchlab.core.presentation.state import resolve
from batchlab.core.results.headlines import headline
from batchlab.core.scenarios.pairs import PAIRS

ANOTHER_VALUE = {
    "draft_tokens": "2",
    "acceptance": "0.5",
    "draft_cost": "0.1",
    "replicas": "3",
    "prefill_replicas": "2",
    "router": "least-loaded",
    "concurrency": "3",
    "gpu_gb": "90",
    "gpu_gb_s": "1500",
    "gpu_tflop_s": "200",
    "request_overhead_ms": "0.1",
    "request_delay_ms": "20",
    "slots": "7",
    "scheduler": "shortest-prompt",
    "chunk": "48",
    "engine": "tgi",
    "token_budget": "999",
    "split_prompts": "no",
    "block_size": "8",
    "kv_blocks": "777",
    "kv_tokens": "4096",
    "max_output": "33",
    "batch_wait_ms": "5",
    "timing": "flat",
    "model": "qwen3-32b",
    "gpu": "h200",
    "prefix_caching": "yes",
    "gpus": "2",
    "link_gb_s": "11",
    "weight_bits": "8",
    "kv_bits": "8",
    "overhead_ms": "3",
    "bandwidth_share": "0.5",
    "peak_share": "0.5",
}


def after(query, *changes):
    state = resolve([pair.split("=") for pair in query.split("&") if pair], changes, {})
    assert not state.alerts
    return state


def test_a_ready_pair_brings_its_traffic_and_the_first_pair_takes_it_away_again():
    chunks = after("", {"pair": "chunk"})
    assert chunks.query == {"preset": "long-prompt", "a": "chunk:0", "b": "chunk:128"}
    for name in PAIRS:
        assert after("", {"pair": name}).for_controls()["values"]["pair"] == name
        assert after("", {"pair": name}, {"pair": "batching"}).query == {}
        assert after("", {"pair": name}, {"pair": "chunk"}).scenario == chunks.scenario


def test_ones_own_requests_stay_under_any_pair():
    for name in PAIRS:
        assert after("listed=0:5:5", {"pair": name}).scenario.listed == "0:5:5"


@pytest.mark.parametrize("pair", ["routers", "split"])
def test_sides_that_are_about_a_fleet_have_one_on_any_traffic(pair):
    assert after("listed=0:5:5", {"pair": pair}).scenario.replicas == 2
    assert after("listed=0:5:5&replicas=5", {"pair": pair}).scenario.replicas == 5
    assert after("", {"pair": pair}, {"preset": "chat"}).scenario.replicas == 2
    assert after("", {"pair": pair}, {"trace": None}).scenario.replicas == 2


@pytest.mark.parametrize(
    ("pair", "name"),
    [
        (pair, name)
        for pair in (*PAIRS, "pin")
        for name in SIDE_OPTIONS
        if (pair, name) != ("prefill", "draft_tokens")  # SGLang's rule refuses drafts.
    ],
)
def test_no_control_goes_dead(pair, name):
    first = [{"pair": pair}, *[{"replicas": "3"}] * (name == "prefill_replicas")]
    before = after("", *first)
    state = after("", *first, {name: ANOTHER_VALUE[name]})
    upper, lower = (side.scenario for side in state.scenario.sides)
    assert str(getattr(lower, name)) == ANOTHER_VALUE[name]
    assert str(state.for_controls()["values"][name]) == ANOTHER_VALUE[name]
    if name in before.for_controls()["lower_only"]:
        assert upper == before.scenario.sides[0].scenario
    else:
        assert getattr(upper, name) == getattr(lower, name)


def test_pinning_holds_the_upper_side_and_the_traffic_stays_shared():
    state = after("slots=8", {"pair": "pin"}, {"slots": "2"}, {"gpu": "h100"}, {"seed": "9"})
    upper, lower = (side.scenario for side in state.scenario.sides)
    assert (upper, lower) == (Scenario(slots=8, seed=9), Scenario(slots=2, gpu="h100", seed=9))


def test_pinning_again_moves_the_lower_side_up():
    state = after("", {"pair": "pin"}, {"slots": "2"}, {"pair": "pin"})
    assert [side.scenario.slots for side in state.scenario.sides] == [2, 2]


def test_a_lower_side_that_is_changed_back_leaves_the_link():
    pinned = after("", {"pair": "pin"})
    assert after("", {"pair": "pin"}, {"slots": "2"}, {"slots": "4"}).query == pinned.query


def test_a_bad_cell_keeps_its_last_value_and_the_rest_of_the_table_runs():
    cells = [
        [["Q", "A"], ["0", "0"], ["lots", "16"], ["9", "8"]],
        [["", "B"], ["1,5", "0"], ["1 000", "16"], ["0", "8"]],
    ]
    state = after("", {"cells": json.dumps(cells)})
    assert state.query == {"listed": "Q:0:16:9,1.5:1000:8"}
    assert [(fault["row"], fault["column"]) for fault in state.faults] == [(0, 2), (1, 3)]
    assert state.faults[0]["text"].startswith("Prompt is 'lots', but must be a whole number")


@pytest.mark.parametrize("pair", [*list(PAIRS)[1:], "pin"])
def test_going_back_to_static_and_continuous_keeps_the_slots(pair):
    assert after("", {"pair": pair}, {"slots": "8"}, {"pair": "batching"}).query == {"slots": "8"}


@pytest.mark.parametrize("pair", [*PAIRS, "pin"])
@pytest.mark.parametrize("name", ["slots", "chunk", "seed"])
def test_a_slider_changes_neither_the_headlines_side_nor_its_quantity(pair, name):
    said = set()
    for value in OPTIONS[name].slider[:9]:
        sides = compare(after("", {"pair": pair}, {name: str(value)}).scenario).sides
        text = headline(sides).text
        if claim := re.match(r"With (.*), (.*) is ", text):
            assert claim[1] == sides[1].phrase
            said.add(claim[2])
        else:
            assert re.match(r"Continuous b|A near tie: continuous|A tie|Both sides|Of \d", text)
    assert len(said) <= 1
