"""Goodput, load and the search for capacity."""

import json
import pickle

import pytest

from batchlab.app.cli import main
from batchlab.core import InputError, Scenario, compare, words
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.results.capacity import Capacity, find_capacity
from batchlab.core.results.saturation import Saturation
from batchlab.core.results.studies import finish
from batchlab.core.scenarios.scenario import unused_options
from batchlab.core.simulator.simulate import simulate
from tests.simulator_helpers import listed

pytestmark = pytest.mark.slow

# Four slots, and ten steps of 8.03 ms for every request.
EVEN = Scenario(timing="flat", spread=0, prompt_mean=8, output_mean=10)
MOST_PER_S = 4 / (10 * 0.00803)


def test_goodput_counts_both_targets_and_the_rejected():
    rows = [(0, 8, 1), (0, 8, 3), (0, 8, 1), (0, 999, 1)]
    scenario = listed(rows, slots=1, kv_blocks=4, ttft_target=20)
    assert compare(scenario).continuous.goodput == 0.5
    assert compare(scenario.replace(tpot_target=8)).continuous.goodput == 0.25


def test_load_divides_a_traces_times_and_nothing_else():
    scenario = listed([(4, 8, 1), (8, 8, 1)])
    assert scenario.replace(load=4).traffic().arrival_ns == [0, 8_030_261]
    assert Scenario(load=4).traffic() == Scenario().traffic()
    assert "load" in unused_options(Scenario())


def test_with_lax_targets_the_growing_queue_sets_the_capacity():
    capacity = find_capacity(EVEN.replace(ttft_target=10**9))
    assert [c.rate_per_s for c in capacity.curves] == pytest.approx([MOST_PER_S] * 2, rel=0.02)


def test_chat_sustains_about_14_a_second_however_long_the_run():
    async def lower_side_only(job):
        is_upper = isinstance(job, Saturation) and job.sides == (0,)
        return (None,) if is_upper else job(PAGE_LIMITS)

    rates = []
    for requests in (1000, 16_384):
        capacity = Capacity(Scenario(preset="chat", requests=requests), lower_side_only)
        finish(capacity.run())
        rates.append(capacity.curves[1].rate_per_s)
    assert rates == pytest.approx([14, 14], rel=0.07)


def test_points_come_in_one_by_one_and_each_opens_its_run():
    seen = []

    async def elsewhere(job):
        seen.append(sum(len(curve.points) for curve in capacity.curves))
        return pickle.loads(pickle.dumps(job))(PAGE_LIMITS)

    capacity = Capacity(EVEN.replace(ttft_target=60), elsewhere)
    finish(capacity.run())
    static, continuous = capacity.curves
    assert capacity.done
    assert set(seen) == set(range(len(static.points) + len(continuous.points)))
    assert 0 < static.rate_per_s < continuous.rate_per_s < 0.9 * MOST_PER_S
    opened = capacity.scenario.replace(**{capacity.option: continuous.best.value})
    assert compare(opened).continuous.goodput == continuous.best.goodput >= 0.9
    assert compare(opened.replace(rate=1.1 * opened.rate)).continuous.goodput < 0.9


def test_a_short_trace_is_repeated_and_its_load_is_varied(tmp_path, capsys):
    path = tmp_path / "t.csv"
    rows = "".join(f"{n / 2},8,10\n" for n in range(20))
    path.write_text(f"arrival_s,prompt_tokens,output_tokens\n{rows}")
    assert main(["capacity", "--trace", str(path), "--timing", "flat", "--json"]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)["continuous"]
    assert [found["rate_per_s"], 2 * found["load"]] == pytest.approx([MOST_PER_S] * 2, rel=0.02)
    assert "200 times over" in printed.err


def test_targets_that_cannot_be_met_give_no_capacity(capsys):
    assert main(["capacity", "--tpot-target", "1", "--output-mean", "4", "--spread", "0"]) == 0
    why = "even at 0.001 requests a second, 4,000 of 4,000 requests miss the TPOT target."
    assert capsys.readouterr().out.count(f"sustains no rate: {why}") == 2


def test_a_capacity_is_never_rounded_up():
    scenario = Scenario(output_mean=1, spread=0)
    capacity = find_capacity(scenario)
    for side, curve in zip("ab", capacity.curves, strict=True):
        told = float(curve.verdict.split()[1])
        assert told == curve.rate_per_s
        assert getattr(compare(capacity.scenario.replace(rate=told)), side).goodput >= 0.9
    assert [words.rate(r) for r in (166.9, 0.21, 0.0019999, 12_399)] == [
        "166",
        "0.21",
        "0.00199",
        "12,300",
    ]
    assert [words.goodput(share) for share in (0.8999, 0.9, 0.57)] == ["89.9%", "90.0%", "57.0%"]


def test_a_capacity_far_below_saturation_is_found():
    capacity = find_capacity(Scenario(slots=64, output_mean=8, ttft_target=12, chunk=0))
    for curve in capacity.curves:
        assert 0.1 <= curve.rate_per_s < 0.01 * curve.saturation_per_s
        assert curve.best.goodput >= 0.9


@pytest.mark.parametrize("scenario", [Scenario(preset="six-requests"), listed([(0, 8, 1)] * 2)])
def test_traffic_whose_pace_cannot_vary_is_refused(scenario):
    with pytest.raises(InputError, match=r"are listed|at once"):
        find_capacity(scenario)


@pytest.mark.slow
def test_a_fleet_has_a_rate_for_each_gpu():
    capacity = find_capacity(Scenario(output_mean=4, gpus=2, a="replicas:1", b="replicas:3"))
    one, three = (capacity.to_dict()[side] for side in "ab")
    assert one["rate_per_gpu_s"] == one["rate_per_s"] / 2
    assert three["rate_per_gpu_s"] == three["rate_per_s"] / 6
    assert three["rate_per_gpu_s"] == pytest.approx(one["rate_per_gpu_s"], rel=0.1)
    assert capacity.curves[1].verdict.endswith("for each of its 6 GPUs")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"replicas": 8},
        {"preset": "fleet", "router": "prefix"},  # Only a warm cache can guide it.
        {"replicas": 4, "prefill_replicas": 3},  # The prefill replicas run far ahead.
        {"replicas": 3, "prefill_replicas": 1, "output_mean": 1.2},
    ],
)
def test_a_fleet_falls_behind_only_above_its_saturation_rate(options):
    scenario = Scenario(**options, a="batching:continuous")
    _, rate = Saturation.of(scenario)(PAGE_LIMITS)

    def lateness(load):
        busy = scenario.replace(rate=rate * load, requests=3000)
        run = simulate(busy, "continuous", busy.traffic())
        return sorted(run.finish_ns)[2900] / run.traffic.arrival_ns[2900] - 1

    assert lateness(0.88) < 0.025
    assert lateness(1.2) > 0.1
