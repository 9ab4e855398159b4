import pytest

from batchlab.core import Scenario
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.settings import SETTINGS
from batchlab.core.presentation.state import Exhibit, resolve

SCENES = {"first": Exhibit(), "second": Exhibit(options=(("preset", "long-prompt"), ("chunk", 0)))}


def state_of(query="", **changes):
    return resolve([pair.split("=") for pair in query.split("&") if pair], changes, SCENES)


@pytest.mark.parametrize(
    "name", [*(n for n in OPTIONS if n != "columns"), *SETTINGS, "scene", "controls"]
)
@pytest.mark.parametrize("text", ["nan", "inf", "-1", "1e400", "9" * 5000, "<b>"])
def test_a_bad_value_is_named_and_the_default_runs(name, text):
    state = state_of(f"{name}={text}")
    (alert,) = state.alerts
    assert alert.startswith(name)
    assert len(alert) < 300
    assert (state.query, state.scenario) == ({}, Scenario())


def test_the_query_holds_only_what_was_changed():
    assert state_of("slots=8&axis=steps", slots="4", axis="ms").query == {}
    assert state_of("preset=backlog", slots="4").query == {"preset": "backlog", "slots": "4"}
    assert state_of("scene=second", chunk="128").query["chunk"] == "128"
    assert "chunk" not in state_of("scene=second&chunk=64", chunk="0").query


def test_an_engine_clears_the_options_that_it_sets():
    state = state_of("chunk=64&slots=8&block_size=4", engine="vllm")
    assert state.query == {"slots": "8", "engine": "vllm"}


def test_of_two_options_at_odds_the_one_just_changed_gives_way():
    state = state_of("token_budget=8", slots="16")
    assert state.query == {"token_budget": "8"}
    assert "Token budget is 8, but must be 0 or at least Slots (16)" in state.alerts[0]
    assert state_of("token_budget=8&slots=16").query == {"slots": "16"}
    assert state_of("preset=chat&token_budget=8").scenario == Scenario(preset="chat")


def test_a_scene_starts_from_its_own_options():
    assert state_of("view=lesson").scene == "first"
    state = state_of("scene=second&slots=2")
    assert (state.view, state.scenario) == (
        "lesson",
        Scenario(preset="long-prompt", chunk=0, slots=2),
    )


def test_a_refused_change_leaves_everything_as_it_was_and_uses_the_pages_labels():
    state = state_of("slots=16&seed=2", slots="2000")
    assert state.query == {"slots": "16", "seed": "2"}
    assert state.alerts == ("Slots is '2000', but must be a whole number from 1 to 1,024.",)
    state = state_of("gpu=mi300x&model=llama-3-70b", gpu="h200")
    assert state.query == {"gpu": "mi300x", "model": "llama-3-70b"}
    assert state.alerts == (
        "Llama 3 70B leaves no room for a KV cache on the H200; try 2 GPUs, or 8-bit weights; "
        "as it is, it fits on the B200, MI300X.",
    )
    assert state_of("slots=600&chunk=64", engine="sarathi").query == {"slots": "600", "chunk": "64"}


def test_changes_apply_in_turn_and_a_refusal_undoes_only_its_own():
    changes = [{"slots": "16"}, {"slots": "2000"}, {"seed": "x", "chunk": "64"}]
    state = resolve([], changes, SCENES)
    assert (state.query, len(state.alerts)) == ({"slots": "16", "chunk": "64"}, 2)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("name", [n for n, option in OPTIONS.items() if option.choices])
def test_going_back_to_a_choice_gives_the_scenario_that_it_gave(preset, name):
    start = state_of(f"preset={preset}")
    for other in OPTIONS[name].choices:
        there_and_back = [{name: other}, {name: getattr(start.scenario, name)}]
        assert resolve(start.query.items(), there_and_back, SCENES).scenario == start.scenario


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_brings_its_own_traffic_and_slots_and_keeps_the_hardware(preset):
    before = "preset=tight-memory&slots=7&kv_blocks=12&rate=3&spread=0&gpu=h100"
    assert state_of(before, preset=preset).scenario == Scenario(preset=preset, gpu="h100")


def test_a_link_that_names_the_textbook_engine_keeps_its_meaning():
    assert state_of("preset=chat&engine=textbook", slots="8").scenario.chunk == 128
