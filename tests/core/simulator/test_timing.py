from operator import add

import pytest

from batchlab.core import Scenario
from batchlab.core.inputs.hardware import GPUS, MODELS, Deployment
from batchlab.core.simulator.timing import Load, timing_for
from batchlab.core.simulator.window import Window
from benchmarks import calibration
from tests import naive
from tests.servers import SHARED_DATA

TIMINGS = ["flat", "roofline", "calibrated"]


def decodes(count, cached=0):
    return Load(count, count, cached + count, cached + count)


def test_a_base_step_is_one_read_of_the_weights():
    assert Deployment(MODELS["llama-3-8b"], GPUS["a100"]).base_step_ns == 8_030_261


def test_flat_timing_ignores_the_batch():
    timing = timing_for(Scenario(timing="flat"))
    assert timing.step_ns(decodes(1)) == timing.step_ns(decodes(1000, 10**6)) == 8_030_261


def test_the_ridge_is_at_156_tokens():
    timing = timing_for(Scenario())
    assert timing.step_ns(decodes(1)) == timing.step_ns(decodes(156)) == 8_030_261
    assert [timing.is_compute_bound(decodes(count)) for count in (155, 157)] == [False, True]
    assert timing.step_ns(decodes(312)) == pytest.approx(2 * 8_030_261, abs=1)


def test_a_calibrated_decode_worked_by_hand():
    # 15.01 GB of weights and 1,001 tokens of 131,072 bytes, at 1,600 GB/s, plus 1.8 ms.
    timing = timing_for(Scenario(timing="calibrated"))
    assert timing.bytes_moved(decodes(1, 1000)) == 15_009_849_344 + 131_203_072
    assert timing.step_ns(decodes(1, 1000)) == 11_263_158


@pytest.mark.parametrize("name", TIMINGS)
@pytest.mark.parametrize("model", MODELS)
def test_a_mixed_step_costs_what_the_formulas_say(name, model):
    scenario = Scenario(timing=name, model=model, gpu="mi300x", kv_blocks=1)
    window = Window.of(scenario.deployment.model)
    attention = map(add, window.attention(1000, 1), window.attention(100, 500))
    timing, load = timing_for(scenario), Load(2, 501, *attention)
    cost = (timing.step_ns(load), timing.bytes_moved(load), timing.flops(load))
    assert cost == naive.step_cost(scenario, [(1000, 1), (100, 500)], [])


@pytest.mark.parametrize("name", TIMINGS)
@pytest.mark.parametrize("count", [1, 64, 160, 1024])  # At 160 the bounding side changes midway.
def test_a_stretch_of_decodes_is_timed_like_its_steps(name, count):
    scenario = Scenario(timing=name)
    expected = [naive.step_cost(scenario, [(5 + step, 1)] * count, [])[0] for step in range(200)]
    assert timing_for(scenario).decode_steps_ns(count, 6 * count, count, 200) == expected


@pytest.mark.skipif(
    not (SHARED_DATA / "measured").is_dir(), reason="needs other people's measurements"
)
def test_calibrated_timing_is_near_real_gpus_and_the_ideal_roofline_is_not():
    calibrated, ideal = (
        calibration.errors(SHARED_DATA, name) for name in ("calibrated", "roofline")
    )
    for figure, target in calibration.TARGETS.items():
        assert abs(calibrated[figure]) <= target < abs(ideal[figure]), figure
