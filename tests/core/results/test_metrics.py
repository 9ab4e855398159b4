from dataclasses import astuple

import numpy as np
import pytest

from batchlab.core import Scenario, compare
from batchlab.core.results.distribution import Counted, Listed
from batchlab.core.results.metrics import padding_share
from tests.simulator_helpers import BASE_STEP_MS, listed

MS = 1_000_000


def test_percentiles_interpolate():
    summary = Listed([10 * MS, 20 * MS, 30 * MS, 40 * MS]).summary()
    assert astuple(summary) == pytest.approx((25, 25, 37, 39.7, 40))


def test_percentiles_of_repeated_samples_are_numpys():
    counts = {7 * MS: 1, 2 * MS: 40, 3 * MS: 5, 90 * MS: 2}
    samples = np.repeat(list(counts), list(counts.values())) / MS
    percentiles = Counted(counts).percentiles_ms(range(101))
    assert percentiles == pytest.approx(np.percentile(samples, range(101)))


def test_tpot_weighs_requests_and_itl_weighs_gaps():
    # Request 0 stalls behind three prefills: one gap of four steps. Request 1 has three of one.
    result = compare(listed([(0, 1, 2), (1, 3, 4)], engine="sglang", chunk=1)).continuous
    assert result.tpot_ms.mean == pytest.approx(2.5 * BASE_STEP_MS)
    assert result.itl_ms.mean == pytest.approx(1.75 * BASE_STEP_MS)


def test_wait_ttft_and_latency_count_from_the_arrival():
    result = compare(listed([(0, 4, 3), (1, 200, 5)], slots=1)).continuous
    longest = [result.wait_ms.max, result.ttft_ms.max, result.latency_ms.max]
    assert longest == pytest.approx([steps * BASE_STEP_MS for steps in (2, 4, 8)])
    assert result.throughput_tok_s == pytest.approx(8 / (9 * BASE_STEP_MS / 1000))


def test_slot_utilisation_weighs_time_and_counts_the_gaps_between_steps():
    result = compare(listed([(0, 4, 2), (8, 4, 2)], slots=2)).continuous
    assert result.slot_utilization == pytest.approx(4 / 20)
    assert result.slot_steps["idle"] == 4


def test_four_busy_slots_use_under_three_percent_of_the_arithmetic():
    result = compare(listed([(0, 1, 100)] * 4)).continuous
    assert result.slot_utilization == 1
    assert result.bandwidth_utilization == pytest.approx(1)
    assert result.compute_utilization == pytest.approx(4 / 156)


def test_flat_timing_cannot_use_more_than_the_whole_gpu():
    result = compare(listed([(0, 5000, 1)], timing="flat", chunk=0)).continuous
    assert result.compute_utilization == 1


def test_a_figure_with_no_sample_is_null():
    result = compare(listed([(0, 4, 1)])).continuous
    assert set(astuple(result.tpot_ms) + astuple(result.itl_ms)) == {None}
    assert result.ttft_ms.mean == BASE_STEP_MS


def test_when_all_are_rejected_nothing_ran_and_the_ratios_are_null():
    comparison = compare(Scenario(kv_blocks=1, block_size=1))
    for result in (comparison.static, comparison.continuous):
        assert (result.steps, result.duration_ms, result.completed, result.rejected) == (
            0,
            0,
            0,
            12,
        )
        ratios = (result.throughput_tok_s, result.slot_utilization, result.compute_utilization)
        assert {*ratios, result.bandwidth_utilization, padding_share(result)} == {None}
    assert comparison.speedup is None
