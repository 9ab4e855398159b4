"""No setting works unseen, and none that was made for other traffic stays."""

from dataclasses import replace

import pytest

from batchlab.core import Scenario
from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.state import past_the_limit, resolve
from batchlab.core.traces import read_upload
from tests.core.presentation.test_changes import ANOTHER_VALUE
from tests.core.presentation.test_own_server import recording

TRACE = Trace("mine.csv", (900, 20, 30), (5, 9, 2), (0, 10**6, 10**7))
OF_THE_TRAFFIC = {"rate": "3", "requests": "2", "spread": "0.1", "load": "0.05", "repeat": "2"}
OUT_OF_SIGHT = OF_THE_TRAFFIC | {"ttft_target": "9"} | ANOTHER_VALUE
NOT_ALONE = {"slots", "chunk", "model", "prefill_replicas"}  # In sight, or with other changes.


def state_of(query, *changes, trace=None):
    return resolve([pair.split("=") for pair in query.split("&") if pair], changes, {}, trace)


def listed_in(state):
    return {each["key"]: each for each in state.for_controls()["departures"]}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_and_the_three_sliders_need_no_list(preset):
    assert listed_in(state_of(f"preset={preset}&slots=3&seed=1&chunk=64")) == {}


@pytest.mark.parametrize("sides", ["", "&a=gpu:l4&b=gpu:h100,timing:calibrated"])
@pytest.mark.parametrize("name", sorted(OUT_OF_SIGHT.keys() - NOT_ALONE))
def test_any_other_setting_is_listed_and_can_be_taken_back(name, sides):
    query = f"{name}={OUT_OF_SIGHT[name]}{sides}"
    (departure,) = listed_in(state_of(query, trace=TRACE)).values()
    taken_back = state_of(query, departure["go"], trace=TRACE)
    assert taken_back.scenario == state_of(sides, trace=TRACE).scenario


def test_a_setting_that_would_only_matter_later_says_so():
    assert listed_in(state_of("load=0.05"))["load"]["text"] == "Load: 0.05 (unused)"


def test_a_preset_behind_ones_own_requests_is_listed_by_what_it_sets():
    query = "preset=system-prompt&listed=0:5:5"
    listed = listed_in(state_of(query))
    assert listed.keys() == {"shared_prefix", "kv_tokens", "prefix_caching"}
    assert state_of(query, listed["kv_tokens"]["go"]).scenario == Scenario(
        listed="0:5:5", shared_prefix=192, prefix_caching="yes"
    )


@pytest.mark.parametrize(
    ("query", "staying"),
    [
        ("preset=tight-memory", {}),
        ("preset=system-prompt&gpu=h100", {"gpu": "h100"}),
        ("load=0.05&repeat=200&slots=2", {"slots": "2"}),
        ("preset=chat&slots=8", {"slots": "8", "chunk": "512", "timing": "calibrated"}),
        ("preset=chat&engine=vllm", {"slots": "64", "engine": "vllm", "timing": "calibrated"}),
    ],
)
def test_an_upload_keeps_the_server_but_not_what_was_made_for_other_traffic(query, staying):
    assert state_of(query, {"trace": None}, trace=TRACE).query == staying


@pytest.mark.parametrize(
    ("is_cut", "why"),
    [(False, "there are only 3 rows in"), (True, "the page reads only the first 3 rows of")],
)
def test_more_requests_than_a_file_has_are_refused_aloud(is_cut, why):
    state = state_of("requests=2", {"requests": "50"}, trace=replace(TRACE, is_cut=is_cut))
    assert state.alerts == (f"Requests is 50, but {why} mine.csv.",)
    assert state.scenario.requests == 2


@pytest.mark.parametrize("other", ["view=inspect", "view=explore", "load=2"])
def test_the_real_runs_server_is_the_one_in_every_view(other):
    trace = read_upload(recording().encode(), "run.csv")
    real, state = (state_of(f"measured=1&{more}", trace=trace) for more in ("", other))
    assert (real.layout, real.scenario.slots) == ("measured", 256)
    assert state.layout != "measured"
    assert state.scenario.replace(load=1) == real.scenario
    assert "measured" in listed_in(state)
    paired = state_of(f"measured=1&{other}", {"pair": "gpus"}, trace=trace)
    assert (paired.scenario.slots, paired.scenario.has_own_sides) == (256, True)


def test_a_run_past_the_pages_limit_is_told_the_pages_way_out():
    told = past_the_limit(TooLargeError("Too large."), Scenario(requests=10**6, slots=64))
    assert "Lower Requests under More" in told
    assert "--" not in told
