"""Mixtures of experts, latent attention and sliding windows, in time and in memory."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.hardware import MODELS
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import Exhibit
from batchlab.core.simulator.timing import Load, timing_for
from tests.core.simulator.test_properties import draw_scenario
from tests.core.simulator.test_steady import assert_all_three_agree

QWEN = Scenario(model="qwen3-30b-a3b", gpu="h100")


@pytest.mark.parametrize(("tokens", "ms"), [(1, 2.0), (8, 7.9), (32, 16.0), (128, 18.2)])
def test_a_step_reads_only_the_experts_that_its_tokens_take(tokens, ms):
    assert round(timing_for(QWEN).step_ns(Load(tokens, tokens, 0, 0)) / 1e6, 1) == ms


def test_the_base_step_and_flat_timing_are_one_tokens_read():
    flat = timing_for(QWEN.replace(timing="flat")).step_ns(Load(99, 99, 0, 0))
    assert flat == QWEN.deployment.base_step_ns == timing_for(QWEN).step_ns(Load(1, 1, 0, 0))


def test_at_the_ridge_reading_and_arithmetic_take_as_long():
    timing, ridge = timing_for(QWEN), int(QWEN.deployment.ridge_tokens)
    assert [timing.is_compute_bound(Load(1, n, 0, 0)) for n in (ridge, ridge + 1)] == [False, True]


def test_every_gpu_holds_the_whole_latent():
    served = Scenario(model="deepseek-v3", gpu="b200", gpus=8).deployment
    assert served.kv_bytes_per_token == 8 * 61 * 576 * 2


@pytest.mark.parametrize(("caching", "blocks"), [("no", 36), ("yes", 64)])
def test_a_window_saves_blocks_unless_they_are_cached(caching, blocks):
    scenario = Scenario(model="gpt-oss-120b", listed="0:1000:25", prefix_caching=caching)
    run = compare(scenario).runs["continuous"]
    assert run.step(run.steps - 1).blocks == blocks  # Half of 1,024 tokens, and half of 128.


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engine_and_its_twin_agree_on_windows_and_experts(engine):
    draw, met = random.Random(engine), Counter()
    for _ in range(14):
        model = replace(
            MODELS[draw.choice(["gpt-oss-120b", "llama-3-8b", "deepseek-v3"])],
            layers=6, window_layers=draw.choice([3, 5, 6]), window=draw.choice([1, 2, 7, 20, 100]),
        )  # fmt: skip
        scenario = draw_scenario(
            draw, engine=engine, model=model, shared_prefix=draw.choice([0, 5])
        )
        scenario = scenario.replace(prefix_caching=draw.choice(["no", "no", "yes"]))
        assert_all_three_agree(scenario)
        run = compare(scenario).runs["continuous"]
        for step, usage in zip(run.all_steps(), run.usage(range(run.steps)), strict=True):
            assert usage[:2] == (step.load, step.blocks)
            met["steps"] += 1
    assert met["steps"] > 200


def test_inspect_and_the_roofline_show_the_experts_that_are_read():
    def picture(view, **settings):
        scenario = QWEN.replace(listed="0:8:3")
        return json.loads(draw(scenario, Settings(**settings), Exhibit(view), PAGE_LIMITS))

    memory = picture("inspect", step=0)["arithmetic"]["bounds"][0]
    assert "52 of 128 experts" in memory["sum"]
    assert memory["time"] == "7.90 ms"
    notes = picture("explore", question="roofline")["charts"]["step_time"]["sources"]["notes"]
    assert {"memory-bound", "compute-bound", "52 of 128 experts"} < set(notes["text"])
