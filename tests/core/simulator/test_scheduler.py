"""The scheduling rules, one by one. Rows are (arrival in base steps, prompt, output)."""

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.limits import Limits
from tests.simulator_helpers import BASE_STEP_MS, batches, detail, listed

both_policies = pytest.mark.parametrize("policy", ["static", "continuous"])


def starts(scenario, policy="continuous"):
    """When each request first holds a slot, in base steps."""
    return [
        round(row["start_ms"] / BASE_STEP_MS, 3) for row in detail(scenario, policy)["requests"]
    ]


@both_policies
def test_the_prefill_emits_the_first_token(policy):
    assert batches(listed([(0, 4, 3)]), policy) == [{0: 4}, {0: 1}, {0: 1}]


@both_policies
def test_with_no_work_the_clock_jumps_and_no_step_is_counted(policy):
    result = detail(listed([(0, 4, 2), (100.5, 4, 2)]), policy)
    assert result["steps"] == 4
    assert result["duration_ms"] == pytest.approx(102.5 * BASE_STEP_MS)


def test_an_arrival_joins_the_next_step_or_the_next_batch():
    scenario = listed([(0, 4, 9), (2, 4, 1), (2.5, 4, 1)])
    assert starts(scenario) == [0, 2, 3]
    assert starts(scenario, "static") == [0, 9, 9]


@both_policies
def test_requests_are_served_by_arrival_and_then_in_the_inputs_order(policy):
    assert starts(listed([(1, 4, 1), (1, 4, 1), (0, 4, 1)], slots=1), policy) == [1, 2, 0]


def test_decodes_come_on_top_of_the_chunk_but_out_of_the_budget():
    rows = [(0, 2, 5), (1, 10, 1)]
    assert batches(listed(rows, chunk=4))[1] == {0: 1, 1: 4}
    assert batches(listed(rows, token_budget=4))[1] == {0: 1, 1: 3}


@both_policies
def test_the_chunk_is_shared_by_the_whole_step(policy):
    scenario = listed([(0, 6, 1), (0, 6, 1)], chunk=8)
    assert batches(scenario, policy) == [{0: 6, 1: 2}, {1: 4}]


@both_policies
def test_no_prefill_overtakes_one_that_got_nothing(policy):
    scenario = listed([(0, 5, 1), (0, 5, 1), (0, 1, 1)], chunk=8, split_prompts="no")
    assert batches(scenario, policy) == [{0: 5}, {1: 5, 2: 1}]


@both_policies
def test_nothing_overtakes_a_head_that_does_not_fit_in_memory(policy):
    scenario = listed([(0, 5, 2), (0, 6, 1), (0, 1, 1)], block_size=1, kv_blocks=8)
    assert starts(scenario, policy) == [0, 2, 2]


def test_the_newest_is_preempted_and_recomputes_all_that_it_knows():
    result = detail(listed([(0, 3, 4), (0, 3, 4)], block_size=1, kv_blocks=8))
    steps = [(dict(step["scheduled"]), step["preempted"]) for step in result["schedule"]]
    assert steps == [
        ({0: 3, 1: 3}, []),
        ({0: 1, 1: 1}, []),
        ({0: 1}, [1]),
        ({0: 1}, []),
        ({1: 5}, []),
        ({1: 1}, []),
    ]
    assert result["ttft_ms"]["max"] == BASE_STEP_MS
    assert result["itl_ms"]["max"] == pytest.approx(3 * BASE_STEP_MS)


def test_a_prefill_that_runs_out_of_memory_preempts_itself():
    scenario = listed([(0, 1, 6), (1, 6, 1)], chunk=2, block_size=1, kv_blocks=8)
    step = detail(scenario)["schedule"][3]
    assert (step["scheduled"], step["preempted"]) == ([[0, 1]], [1])


def test_a_finished_request_pads_and_keeps_its_memory_until_its_batch_is_done():
    result = detail(listed([(0, 4, 1), (0, 4, 4)], block_size=1, kv_blocks=20), "static")
    assert [step["free_blocks"] for step in result["schedule"]] == [9] * 4
    assert result["slot_steps"]["padding"] == 3
    assert result["requests"][0]["finish_ms"] == BASE_STEP_MS


@pytest.mark.parametrize(
    ("wait_steps", "expected"), [(0, [0, 2, 9]), (1, [1, 3, 10]), (5, [2, 2, 14])]
)
def test_a_static_batch_waits_until_it_is_full_or_its_oldest_has_waited(wait_steps, expected):
    rows = [(0, 4, 1), (2, 4, 1), (9, 4, 1)]
    scenario = listed(rows, slots=2, batch_wait_ms=wait_steps * BASE_STEP_MS)
    assert starts(scenario, "static") == expected
    assert starts(scenario) == [0, 2, 9]


def test_max_output_makes_static_batching_reserve_more():
    scenario = listed([(0, 4, 2), (0, 4, 2)], block_size=1, kv_blocks=12, max_output=4)
    assert starts(scenario, "static") == [0, 2]
    assert starts(scenario) == starts(scenario.replace(max_output=3), "static") == [0, 0]


@both_policies
def test_a_request_that_could_never_fit_is_rejected_and_blocks_no_one(policy):
    scenario = listed([(0, 8, 2), (1, 7, 2)], block_size=4, kv_blocks=2)
    result = detail(scenario, policy)
    assert (result["completed"], result["rejected"], result["output_tokens"]) == (1, 1, 2)
    assert result["requests"][0]["start_ms"] is None
    assert result["duration_ms"] == pytest.approx(3 * BASE_STEP_MS)  # Time 0 is its arrival.
    assert "KV blocks" in compare(scenario).runs[policy].rejected[0]


def test_a_prompt_that_may_not_be_split_must_fit_in_a_step_with_its_output():
    run = compare(listed([(0, 100, 29), (0, 100, 30)], split_prompts="no")).runs["continuous"]
    assert list(run.rejected) == [1]
    assert "prefill chunk off" in run.rejected[1]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"requests": 2_000_000, "output_mean": 1_000_000}, "output tokens"),
        ({"requests": 1000, "prompt_mean": 100_000, "chunk": 1}, "prefill pieces"),
    ],
)
def test_a_run_past_the_limits_is_refused(options, named):
    with pytest.raises(TooLargeError, match=named):
        compare(Scenario(**options))


def test_recomputing_counts_towards_the_limits():
    scenario = listed([(0, 1, 400)] * 2, chunk=1, block_size=1, kv_blocks=500)
    with pytest.raises(TooLargeError, match="prefill pieces"):
        compare(scenario, limits=Limits(requests=2, output_tokens=800, prefill_pieces=100))


def test_a_long_run_reports_progress():
    reports = []
    compare(Scenario(requests=500), progress=lambda *report: reports.append(report))
    for policy in ("static", "continuous"):
        done = [done for name, done, total in reports if name == policy and total == 500]
        assert len(done) > 1
        assert done == sorted(set(done))
