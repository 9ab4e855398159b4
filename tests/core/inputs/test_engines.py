"""What sets each engine apart. Rows are (arrival in base steps, prompt, output)."""

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.traffic import Trace
from batchlab.core.results.replay import replay_of
from tests.simulator_helpers import batches, detail, listed


def pieces_of_a_long_prompt(engine, tokens):
    """The steps in which it is prefilled, beside a request that is decoding."""
    steps = batches(listed([(0, 1, 50), (1, tokens, 1)], engine=engine))
    return [step for step in steps if 1 in step]


def blocks_in_first_step(engine, prompt, output, **options):
    scenario = listed([(0, prompt, output)], engine=engine, **options)
    return scenario.kv_blocks - detail(scenario)["schedule"][0]["free_blocks"]


def test_textbook_caps_prefill_with_decodes_on_top():
    assert pieces_of_a_long_prompt("textbook", 200) == [{0: 1, 1: 128}, {0: 1, 1: 72}]


def test_orca_takes_whole_prompts_and_reserves_token_by_token():
    assert pieces_of_a_long_prompt("orca", 20_000) == [{0: 1, 1: 20_000}]
    assert blocks_in_first_step("orca", 10, 30) == 39
    assert blocks_in_first_step("orca", 10, 30, max_output=100) == 109


def test_vllm_overcommits_and_preempts_where_orca_makes_a_request_wait():
    scenario = listed([(0, 16, 40)] * 2, block_size=16, kv_blocks=5)
    vllm, orca = (compare(scenario.replace(engine=name)).continuous for name in ("vllm", "orca"))
    assert (vllm.preemptions, vllm.wait_ms.max) == (1, 0)
    assert orca.preemptions == 0 < orca.wait_ms.max
    assert pieces_of_a_long_prompt("vllm", 3000)[0] == {0: 1, 1: 2047}


def test_sarathi_keeps_token_gaps_short_with_small_steps():
    assert pieces_of_a_long_prompt("sarathi", 600) == [{0: 1, 1: 511}, {0: 1, 1: 89}]
    scenario = listed([(0, 1, 50), (1, 4000, 1)])
    gaps = [compare(scenario.replace(engine=e)).continuous.itl_ms.max for e in ("sarathi", "vllm")]
    assert gaps[1] / gaps[0] == pytest.approx(4)


def test_tgi_splits_prompts_yet_reserves():
    assert pieces_of_a_long_prompt("tgi", 5000) == [{0: 1, 1: 4095}, {0: 1, 1: 905}]
    assert blocks_in_first_step("tgi", 5000, 10) == 5009


def test_tensorrt_llm_holds_a_prompt_back_until_all_of_it_fits():
    scenario = listed([(0, 5000, 1), (0, 5000, 1), (0, 8193, 1)], engine="tensorrt-llm")
    assert batches(scenario) == [{0: 5000}, {1: 5000}]
    assert "token budget off" in compare(scenario).runs["continuous"].rejected[2]
    assert blocks_in_first_step("tensorrt-llm", 10, 60) == 3


def test_lmdeploy_grows_in_large_blocks():
    assert pieces_of_a_long_prompt("lmdeploy", 9000)[0] == {0: 1, 1: 8191}
    assert [blocks_in_first_step("lmdeploy", prompt, 500) for prompt in (64, 65)] == [1, 2]


def test_sglang_stalls_decodes_for_all_the_pieces_of_a_prompt():
    assert pieces_of_a_long_prompt("sglang", 9000) == [{1: 8192}, {1: 808}]
    result = detail(listed([(0, 1, 50), (1, 9000, 1)], engine="sglang"))
    assert result["slot_steps"]["stalled"] == 2
    assert result["itl_ms"]["max"] == pytest.approx(
        sum(step["duration_ms"] for step in result["schedule"][1:4])
    )


def test_sglang_puts_prefill_first_in_a_static_batch_too():
    scenario = listed([(0, 8, 2), (0, 8, 2)], engine="sglang", chunk=8)
    assert batches(scenario, "static") == [{0: 8}, {1: 8}, {0: 1, 1: 1}]


def test_llama_cpp_gives_each_slot_an_equal_share_whatever_it_needs():
    assert blocks_in_first_step("llama.cpp", 2, 2, kv_blocks=403) == 100
    scenario = listed([(0, 91, 10), (0, 92, 10)], engine="llama.cpp", kv_blocks=403)
    assert list(compare(scenario).runs["continuous"].rejected) == [1]
    assert compare(scenario.replace(slots=3)).continuous.rejected == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_every_engine_serves_the_same_traffic(engine):
    assert compare(Scenario(engine=engine)).continuous.output_tokens == sum(
        Scenario().traffic().output_tokens
    )


def test_every_summary_says_whether_the_engine_is_checked():
    claims = {
        name for name, engine in ENGINES.items() if "not checked" not in engine.summary.lower()
    }
    assert claims == {"vllm", "sglang", "llama.cpp"}
    assert "only close" in ENGINES["llama.cpp"].summary


@pytest.mark.parametrize(
    ("gpu", "budget", "slots", "chunk"),
    [
        ("l4", 2048, 256, 4096),
        ("l40s", 2048, 256, 4096),
        ("a100-40gb", 2048, 256, 4096),
        ("a100", 2048, 256, 8192),
        ("h100", 8192, 1024, 8192),
        ("rtx-pro-6000", 8192, 1024, 8192),
        ("h200", 8192, 1024, 8192),
        ("mi300x", 16_384, 1024, 16_384),
    ],
)
def test_vllm_and_sglang_choose_their_defaults_by_the_gpu(gpu, budget, slots, chunk):
    assert Scenario(engine="vllm", gpu=gpu).token_budget == budget
    assert Scenario(engine="sglang", gpu=gpu).chunk == chunk
    assert Scenario(engine="vllm", gpu=gpu, token_budget=2048).token_budget == 2048
    sides = Scenario(engine="vllm", b=f"gpu:{gpu}")
    for each in (sides, Scenario(**sides.to_dict())):
        assert [side.scenario.token_budget for side in each.sides] == [2048, budget]
    measured = Trace("t", (5,), (2,), (0,), ttft_ns=(10**7,), latency_ns=(10**8,))
    assert replay_of(Scenario(trace=measured, gpu=gpu)).scenario.slots == slots
