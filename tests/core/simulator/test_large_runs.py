"""A large run is kept compactly, with the same results. One that is too large never starts."""

import json
import random
from bisect import bisect_left
from dataclasses import replace

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS, PAGE_LIMITS
from batchlab.core.results import distribution
from batchlab.core.results.saturation import affordable_requests
from batchlab.core.simulator import gaps, recorder, simulate, table
from batchlab.core.simulator.call_log import WAITING_PER_SLOT_STEP
from batchlab.core.simulator.records import Eviction
from batchlab.core.simulator.run_size import check_side, least_work
from tests.core.simulator.test_prefix_cache import drawn
from tests.core.simulator.test_properties import draw_scenario
from tests.core.simulator.test_steady import assert_all_three_agree
from tests.simulator_helpers import gap_counts


def treat_all_as_large(monkeypatch):
    monkeypatch.setattr(table, "MOST_FLAT_CELLS", 20)
    monkeypatch.setattr(table, "PAGE_ROWS", 3)
    monkeypatch.setattr(gaps, "MOST_COUNTED", 2)
    monkeypatch.setattr(gaps, "MOST_LISTED", 1)
    monkeypatch.setattr(recorder, "LEAST_GAPS", 2)
    monkeypatch.setattr(recorder, "FLUSH_AT", 1)
    monkeypatch.setattr(distribution, "MOST_BINS", 250)


@pytest.mark.parametrize("rows", [0, 10, 11, 12, 100])
def test_a_compressed_table_reads_like_a_list(monkeypatch, rows):
    treat_all_as_large(monkeypatch)
    draw, evictions = random.Random(rows), table.Table(Eviction)
    expected = sorted(Eviction(draw.randrange(30), draw.randrange(2**63)) for _ in range(rows))
    for row in expected:
        evictions.extend([*row])
    steps, column = [row.step for row in expected], evictions.column("step")
    assert list(evictions) == [evictions[at] for at in range(len(evictions))] == expected
    assert list(column) == [column[at] for at in range(-rows, 0)] == steps
    assert list(column[2:9]) == steps[2:9]
    for step in range(-1, 32):
        assert evictions.count_below("step", step) == bisect_left(steps, step)
        assert evictions.where("step", step) == [row for row in expected if row.step == step]


def test_the_engine_agrees_with_the_naive_one_when_all_is_compressed(monkeypatch):
    treat_all_as_large(monkeypatch)
    draw = random.Random("compressed")
    for seed in range(8):
        assert_all_three_agree(draw_scenario(draw, timing="calibrated"))
        assert_all_three_agree(drawn(seed))


@pytest.mark.parametrize(
    "options",
    [
        {"requests": 1, "output_mean": 20_000},
        {"requests": 60, "output_mean": 300, "slots": 3, "chunk": 16},
        {"requests": 60, "output_mean": 300, "slots": 16, "kv_blocks": 150},
        {"requests": 200, "output_mean": 100, "slots": 200, "rate": 0, "engine": "sglang"},
    ],
)
def test_gaps_too_many_to_count_give_the_very_same_figures(monkeypatch, options):
    scenario, percents = Scenario(timing="calibrated", **options), range(0, 101, 10)
    counted = compare(scenario)
    expected = distribution.of_gaps(counted.sides[1].run.gaps).percentiles_ms(percents)
    assert len(gap_counts(counted.sides[1].run.gaps)) > 250
    assert expected == distribution.Counted(gap_counts(counted.sides[1].run.gaps)).percentiles_ms(
        percents
    )
    treat_all_as_large(monkeypatch)
    binned = compare(scenario)
    assert not binned.sides[1].run.gaps.are_all_at_hand
    assert binned.to_dict() == counted.to_dict()
    assert distribution.of_gaps(binned.sides[1].run.gaps).percentiles_ms(percents) == expected


@pytest.mark.parametrize(
    "options",
    [{"preset": "backlog"}, {"kv_blocks": 1}, {"listed": "σ:0:3:2", "b": "scheduler:shortest-job"}],
)
def test_json_in_pieces_is_the_whole(options):
    comparison = compare(Scenario(**options))
    assert "".join(comparison.detailed_json()) == json.dumps(comparison.to_dict(detail=True))


def test_no_run_is_less_work_than_was_foreseen():
    draw = random.Random("work")
    for scenario in (*(draw_scenario(draw) for _ in range(60)), *map(drawn, range(60))):
        comparison = compare(scenario)
        for setup, side in zip(scenario.sides, comparison.sides, strict=True):
            work, result = least_work(setup, comparison.traffic), side.result
            assert (work.requests, work.output_tokens) == (result.completed, result.output_tokens)
            assert work.prefill_pieces <= len(side.run.pieces)
            assert work.slot_steps <= result.slot_steps["prefill"] + result.slot_steps["generating"]


CACHING = {"prefix_caching": "yes", "block_size": 1, "chunk": 0}
CHOSEN = {"scheduler": "shortest-prompt"}


def shortest_prompt_of_ones_own(step):
    while step.waiting:
        request = min(step.waiting, key=lambda request: request.prompt_tokens)
        step.admit(request)
        step.give(request, step.room(request))


OWN = {"scheduler": shortest_prompt_of_ones_own}


@pytest.mark.parametrize(
    ("options", "limits", "named"),
    [
        ({"prompt_mean": 30_000, "b": "chunk:1"}, PAGE_LIMITS, "prefill pieces"),
        ({"prompt_mean": 30_000, "b": "chunk:1,prefix_caching:yes"}, PAGE_LIMITS, "prefill pieces"),
        ({"output_mean": 30_000, **OWN}, PAGE_LIMITS, "slot-steps"),
        ({"prompt_mean": 15_000, "output_mean": 15_000, "chunk": 1, **OWN}, PAGE_LIMITS, "slot"),
        ({"requests": 1_000_001, "output_mean": 1, **CHOSEN}, COMMAND_LIMITS, "requests under"),
        ({"prompt_mean": 200_000, **CACHING}, PAGE_LIMITS, "blocks to cache"),
        ({"prompt_mean": 30_000, "kv_blocks": 10**9, **CACHING}, PAGE_LIMITS, "blocks at once"),
        ({"shared_prefix": 10**5, "requests": 200, **CACHING, **CHOSEN}, COMMAND_LIMITS, "at once"),
    ],
)
def test_too_much_on_the_lower_side_is_refused_before_the_upper_runs(
    monkeypatch, options, limits, named
):
    monkeypatch.setattr(simulate, "Replica", lambda *_: pytest.fail("A side was run."))
    with pytest.raises(TooLargeError, match=named):
        compare(Scenario(spread=0, **options), limits=limits)


def test_looking_through_the_queue_for_each_admission_counts_as_work():
    scenario = Scenario(requests=500, slots=500, rate=0, output_mean=1, spread=0, chunk=0, **OWN)
    work = 500 + sum(range(501)) // WAITING_PER_SLOT_STEP
    assert compare(scenario, limits=replace(PAGE_LIMITS, chosen_slot_steps=work)).b.steps == 1
    with pytest.raises(TooLargeError, match="slot-steps"):
        compare(scenario, limits=replace(PAGE_LIMITS, chosen_slot_steps=work - 1))


def test_a_run_at_the_limit_of_kept_blocks_is_accepted():
    scenario = Scenario(listed="0:40:10,0:40:10", kv_blocks=10**9, **CACHING)
    assert compare(scenario, limits=replace(PAGE_LIMITS, kept_blocks=100)).b.completed == 2
    with pytest.raises(TooLargeError, match="100 blocks at once"):
        compare(scenario, limits=replace(PAGE_LIMITS, kept_blocks=99))


@pytest.mark.parametrize("options", [{}, {"kv_blocks": 10**9}, {"kv_blocks": 9999, **CHOSEN}])
def test_a_search_picks_a_size_that_the_limits_accept(options):
    scenario = Scenario(prompt_mean=2000, spread=0, **CACHING, **options)
    largest = scenario.replace(requests=affordable_requests(scenario, PAGE_LIMITS))
    check_side(largest.sides[1], largest.traffic(), PAGE_LIMITS)
    larger = largest.replace(requests=2 * largest.requests)
    with pytest.raises(TooLargeError):
        check_side(larger.sides[1], larger.traffic(), PAGE_LIMITS)
