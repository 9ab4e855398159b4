import json
import pickle
from dataclasses import FrozenInstanceError

import pytest

from batchlab.core import InputError, Scenario, compare
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.scenarios.scenario import mean_lengths, unused_options
from tests.simulator_helpers import listed


def test_the_defaults():
    assert Scenario().to_dict() == {
        "preset": "classroom",
        "slots": 4,
        "seed": 4,
        "chunk": 128,
        "requests": 12,
        "rate": 83,
        "prompt_mean": 96,
        "output_mean": 19,
        "spread": 0.9,
        "trace": None,
        "engine": "textbook",
        "token_budget": 0,
        "split_prompts": "yes",
        "block_size": 16,
        "kv_blocks": (72 * 10**9 - 2 * 8_030_261_248) // (131_072 * 16),
        "max_output": 0,
        "batch_wait_ms": 0,
        "timing": "roofline",
        "model": "llama-3-8b",
        "gpu": "a100",
        "shared_prefix": 0,
        "load": 1,
        "prefix_caching": "no",
        "overhead_ms": 1.8,
        "bandwidth_share": 0.8,
        "peak_share": 0.73,
        "weight_bits": 16,
        "kv_bits": 16,
        "gpus": 1,
        "link_gb_s": 300,
        "ttft_target": 2000,
        "tpot_target": 50,
        "draft_tokens": 0,
        "acceptance": 0.7,
        "draft_cost": 0.05,
        "prefix_groups": 1,
        "hot_share": 0,
        "replicas": 1,
        "router": "round-robin",
        "prefill_replicas": 0,
        "gpu_gb": 80,
        "gpu_gb_s": 2000,
        "gpu_tflop_s": 312,
        "concurrency": 0,
        "request_overhead_ms": 0,
        "request_delay_ms": 0,
        "fitted_batch": 0,
    }


def test_later_wins_defaults_preset_named_engine_given_option():
    assert Scenario(preset="chat").chunk == 512
    assert Scenario(preset="chat", engine="vllm").chunk == 0
    assert Scenario(preset="chat", engine="textbook").chunk == 128
    assert Scenario(chunk=64, engine="vllm", preset="chat").chunk == 64
    assert Scenario(preset="chat", engine="vllm").slots == 64


def test_replace_works_out_again_whatever_was_not_given():
    scenario = Scenario(slots=8).replace(engine="orca", gpu="h200")
    assert scenario == Scenario(slots=8, engine="orca", gpu="h200")
    assert scenario.kv_blocks > 16 * Scenario().kv_blocks
    assert repr(scenario) == "Scenario(slots=8, engine='orca', gpu='h200')"


def test_a_trace_replaces_the_presets_traffic_and_keeps_its_server():
    scenario = listed([(0, 5, 6)] * 20, preset="chat")
    assert (scenario.requests, scenario.slots) == (20, 64)
    assert len(scenario.replace(preset="six-requests").traffic()) == 20
    assert len(scenario.replace(requests=3).traffic()) == 3


@pytest.mark.parametrize("scenario", [Scenario(preset="six-requests"), listed([(0, 5, 6)] * 3)])
def test_options_said_to_be_unused_change_nothing(scenario):
    assert "seed" in unused_options(scenario)
    for name in unused_options(scenario):
        other = {"acceptance": 1, "draft_cost": 1, "router": "prefix", "prefill_replicas": 0}
        other["hot_share"] = 0.5
        assert scenario.replace(**{name: other.get(name, 2)}).traffic() == scenario.traffic()


def test_a_scenario_is_a_frozen_value():
    assert len({Scenario(), Scenario(slots="4"), Scenario(slots=5)}) == 2
    with pytest.raises(FrozenInstanceError):
        Scenario().slots = 5


def test_a_comparison_can_go_to_another_process():
    comparison = compare(Scenario(preset="tight-memory"))
    assert pickle.loads(pickle.dumps(comparison)).to_dict(True) == comparison.to_dict(True)


def test_the_report_is_json_and_counts_rejected_requests_as_traffic():
    report = compare(listed([(0, 900, 2), (2, 5, 3)], kv_blocks=4)).to_dict(detail=True)
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert list(report) == ["format", "scenario", "deployment", "traffic", "static", "continuous"]
    assert list(report["scenario"]) == list(Scenario().to_dict())
    assert report["traffic"] == {
        "requests": 2,
        "skipped": 0,
        "prompt_tokens": 905,
        "output_tokens": 5,
        "span_ms": 16.060522,
    }


def test_a_pool_in_tokens_is_rounded_down_to_blocks_and_the_later_of_the_two_holds():
    assert Scenario(kv_tokens=191).kv_blocks == 11
    assert Scenario(kv_tokens=191).replace(kv_blocks=3, block_size=4).kv_blocks == 3
    assert Scenario(kv_blocks=3).replace(kv_tokens=191).to_dict()["kv_blocks"] == 11
    assert Scenario(kv_blocks=3, a="kv_tokens:64").sides[0].scenario.kv_blocks == 4
    with pytest.raises(InputError, match="only one of them"):
        Scenario(kv_blocks=3, kv_tokens=191)


@pytest.mark.parametrize("engine", ENGINES)
def test_tight_memory_keeps_its_pool_under_any_engine(engine):
    scenario = Scenario(preset="tight-memory", engine=engine)
    assert 0 <= 176 - scenario.kv_blocks * scenario.block_size < scenario.block_size
    rejected = compare(scenario).runs["continuous"].rejected
    assert bool(rejected) == (engine == "llama.cpp")
    assert all("divides the pool equally among the slots" in why for why in rejected.values())


def test_mean_lengths_are_those_of_the_listed_requests_whoever_lists_them():
    assert mean_lengths(Scenario(preset="long-prompt")) == (140, 13)
    assert mean_lengths(Scenario(listed="0:10:2,1:30:4", shared_prefix=5)) == (25, 3)
