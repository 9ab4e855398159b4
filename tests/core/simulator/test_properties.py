"""What must hold for any traffic on any server. Small limits make the hard cases common."""

import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batchlab.core import Scenario, compare, sweep
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.results.spare_slots import over_slots
from tests import naive
from tests.simulator_helpers import all_tables, differences, gap_counts, listed

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def draw_scenario(draw, **fixed):
    """`draw` is a `random.Random`: Hypothesis's own, which shrinks, or a plainly seeded one."""
    slots = draw.randint(1, 6)
    scale = draw.choice([1, 1, 12])  # Long prompts make steps compute-bound.
    block_size = draw.choice([1, 2, 3, 4, 16]) * scale
    last_arrival = draw.choice([0, 10, 80])
    rows = [
        (draw.randint(0, 2 * last_arrival) / 2, draw.randint(1, 24 * scale), draw.randint(1, 24))
        for _ in range(draw.randint(1, 12))
    ]
    options = {
        "engine": draw.choice(list(ENGINES)),
        "timing": draw.choice(["flat", "roofline", "calibrated"]),
        "gpu": draw.choice(["a100", "l4", "h100"]),
        "slots": slots,
        "block_size": block_size,
        "kv_blocks": 1 + draw.choice([20, 40, 40, 60, 90, 200, 2000]) * scale // block_size,
        "chunk": draw.choice([0, 0, 1, 5, 16, 32]) * scale,
        "token_budget": draw.choice([0, 0, slots, slots + 3, 32]) * scale,
        "split_prompts": draw.choice(["yes", "yes", "yes", "no"]),
        "max_output": draw.choice([0, 0, 12, 30]),
        "batch_wait_ms": draw.choice([0, 0, 3.5, 100]),
        "concurrency": draw.choice([0, 0, 0, 1, 3, 8]),
        "request_delay_ms": draw.choice([0, 0, 25]),
        "request_overhead_ms": draw.choice([0, 0.3]),
    }
    return listed(rows, **options | fixed)


def scenarios(**fixed):
    return st.randoms(use_true_random=False).map(lambda draw: draw_scenario(draw, **fixed))


def assert_equals_naive(scenario):
    report = compare(scenario).to_dict(detail=True)
    for policy, expected in naive.compare(scenario, detail=True).items():
        assert not list(differences(report[policy], expected, policy)), scenario
    return report


@seeded
@given(scenarios())
def test_the_scheduler_equals_the_naive_one(scenario):
    assert_equals_naive(scenario)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.slow
def test_each_engine_equals_the_naive_one_and_meets_the_hard_cases(engine):
    draw, met = random.Random(engine), Counter()
    for _ in range(100):
        result = assert_equals_naive(draw_scenario(draw, engine=engine))["continuous"]
        met.update(name for name in ("preemptions", "rejected", "completed") if result[name])
    assert min(met["rejected"], met["completed"]) >= 5
    if engine != "sglang":  # It seldom preempts, so test_sglang.py has traffic that makes it.
        assert (met["preemptions"] >= 5) == (ENGINES[engine].memory == "grow")


@pytest.mark.parametrize("engine", ENGINES)
def test_sparing_the_runs_with_spare_slots_changes_no_figure(engine):
    draw, counts = random.Random(engine), (1, 2, 3, 5, 8, 13, 21, 4, 34)
    for _ in range(25):
        scenario = draw_scenario(draw, engine=engine, token_budget=draw.choice([0, 34]))
        assert list(over_slots(scenario, counts, PAGE_LIMITS)) == sweep(scenario, "slots", counts)


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_equals_the_naive_one(preset):
    assert_equals_naive(Scenario(preset=preset, requests=40))


@pytest.mark.parametrize("timing", ["roofline", "calibrated"])
def test_several_gpus_fewer_bits_and_other_constants_equal_the_naive_one(timing):
    draw = random.Random(timing)
    for _ in range(15):
        options = {
            "gpus": draw.choice([1, 2, 16]),
            "weight_bits": draw.choice([16, 8, 4]),
            "kv_bits": draw.choice([16, 8]),
            "overhead_ms": draw.choice([0, 3.5]),
            "bandwidth_share": draw.choice([0.5, 0.9]),
            "peak_share": draw.choice([0.1, 0.6]),
            "ttft_target": 30,
            "tpot_target": 8,
        }
        assert_equals_naive(draw_scenario(draw, timing=timing, **options))


def test_an_answer_of_many_thousand_tokens_equals_the_naive_one():
    assert_equals_naive(listed([(0, 5, 4200), (4100, 5, 3)], timing="calibrated"))


@seeded
@given(scenarios())
def test_tokens_are_conserved(scenario):
    comparison = compare(scenario)
    traffic = comparison.traffic
    for policy, run in comparison.runs.items():
        cached, emitted = Counter(), Counter()
        for step in run.replay(range(run.steps)):
            for victim in step.preempted:
                del cached[victim]
            for seat in step.scheduled:
                assert seat.cached == cached[seat.request]
                cached[seat.request] += seat.new
                emitted[seat.request] += seat.emits
        served = [request for request in range(len(traffic)) if request not in run.rejected]
        assert emitted == {request: traffic.output_tokens[request] for request in served}
        assert cached == {each: traffic.prompt_tokens[each] + emitted[each] - 1 for each in served}
        assert getattr(comparison, policy).output_tokens == emitted.total()
        assert gap_counts(run.gaps).total() == emitted.total() - len(served)


@seeded
@given(scenarios())
def test_slot_states_add_up_and_newcomers_take_the_lowest_free_slot(scenario):
    comparison = compare(scenario)
    for policy, run in comparison.runs.items():
        states = Counter()
        for step in run.replay(range(run.steps)):
            states.update(seat.state for seat in step.seats)
            states["idle"] += scenario.slots - len(step.seats)
            new = {stay.request for stay in run.stays if stay.admitted == step.index}
            admitted = [seat.slot for seat in step.seats if seat.request in new]
            kept = {seat.slot for seat in step.seats if seat.request not in new}
            free = [slot for slot in range(scenario.slots) if slot not in kept]
            assert len(kept) == len(step.seats) - len(admitted)
            assert admitted == free[: len(admitted)]
        assert Counter(getattr(comparison, policy).slot_steps) == states
        assert states.total() == run.steps * scenario.slots
    assert comparison.continuous.slot_steps["padding"] == comparison.static.preemptions == 0


@seeded
@given(scenarios())
def test_no_limit_is_exceeded(scenario):
    for run in compare(scenario).runs.values():
        ended_ns = 0
        for step in run.replay(range(run.steps)):
            prefills = [seat for seat in step.seats if seat.state == "prefill"]
            assert len(step.seats) <= scenario.slots
            assert step.blocks <= scenario.kv_blocks
            assert not scenario.chunk or sum(seat.new for seat in prefills) <= scenario.chunk
            assert not scenario.token_budget or step.load.tokens <= scenario.token_budget
            assert scenario.split_prompts == "yes" or all(seat.emits for seat in prefills)
            assert all(run.traffic.arrival_ns[each.request] <= step.start_ns for each in step.seats)
            assert ended_ns <= step.start_ns < step.end_ns
            ended_ns = step.end_ns


@seeded
@given(scenarios())
def test_blocks_neither_leak_nor_are_shared(scenario):
    for policy, run in compare(scenario).runs.items():
        server = naive.Server(scenario, policy, run.traffic, detail=True)
        server.run()
        assert server.free == scenario.kv_blocks
        steps = all_tables(run)
        for (step, tables), counted in zip(steps, server.schedule, strict=True):
            held = [block for table in tables.values() for block in table]
            assert len(set(held)) == len(held) == scenario.kv_blocks - counted["free_blocks"]
            assert all(0 <= block < scenario.kv_blocks for block in held)
            for seat in step.seats:
                assert seat.cached + seat.new <= len(tables[seat.request]) * scenario.block_size


@seeded
@given(scenarios())
def test_any_step_can_be_replayed_alone(scenario):
    for run in compare(scenario).runs.values():
        for step in run.replay(range(run.steps)):
            assert run.step(step.index) == step
            assert run.begins_ns(step.index) == step.start_ns < step.end_ns


@seeded
@given(scenarios(slots=1))
def test_one_slot_makes_the_policies_equal(scenario):
    report = compare(scenario).to_dict(detail=True)
    if report["continuous"]["rejected"] > report["static"]["rejected"]:
        assert scenario.engine == "sglang"  # Its rule wants room to spare, even for one request.
        return
    for policy in ("static", "continuous"):
        for step in report[policy]["schedule"]:
            del step["free_blocks"]  # Static batching reserves, whatever the engine.
    assert report["static"] == report["continuous"]
