"""Prefix caching: vLLM's recorded schedules, and what must hold for any traffic."""

import random
from collections import Counter

import pytest

from batchlab.core import InputError, Scenario, compare
from batchlab.core.execution import execute
from batchlab.core.execution.runner import outputs_alone
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation.views.decisions import Decisions
from batchlab.core.results.caveats import caveats
from batchlab.core.scenarios.scenario import unused_options
from tests.core.simulator.test_steady import assert_all_three_agree
from tests.servers import DATA
from tests.simulator_helpers import assert_all_three_give, listed, recorded

RECORDINGS = sorted((DATA / "vllm-prefix-schedules").glob("*.json"))


def drawn(seed, **fixed):
    """Few segments and a small pool, so that sharing, copies and evictions are all common."""
    draw, rows, prefixes = random.Random(seed), [], []
    for _ in range(draw.randint(2, 12)):
        pieces = [
            (draw.choice("aab"), draw.choice([3, 8, 8, 12])) for _ in range(draw.randint(0, 2))
        ]
        prompt = max(1, sum(tokens for _, tokens in pieces) + draw.choice([0, 0, 1, 7]))
        rows.append((draw.randint(0, draw.choice([0, 30])), prompt, draw.randint(1, 16)))
        prefixes.append(" ".join(f"{segment}:{tokens}" for segment, tokens in pieces))
    slots, block_size = draw.randint(1, 6), draw.choice([1, 2, 4, 4, 8])
    options = {
        "prefix_caching": "yes",
        "timing": draw.choice(["flat", "calibrated"]),
        "slots": slots,
        "block_size": block_size,
        "kv_tokens": draw.choice([32, 40, 48, 64, 400]),
        "chunk": draw.choice([0, 0, 5, 32]),
        "token_budget": draw.choice([0, 0, slots + 3, 40]),
        "split_prompts": draw.choice(["yes", "yes", "no"]),
    }
    return listed(rows, prefixes, **options | fixed)


def pools(run):
    steps = run.replay(range(run.steps))
    return [(step, run.pool_state(step, run.scenario.kv_blocks)) for step in steps]


def test_all_the_recordings_are_here():
    assert len(RECORDINGS) == 14


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_the_schedule_is_vllms_step_for_step(path):
    assert_all_three_give(*recorded(path))


@pytest.mark.slow
def test_all_three_agree_and_meet_the_hard_cases():
    met = Counter()
    for seed in range(60):
        stepped = assert_all_three_agree(drawn(seed)).runs["continuous"]
        states = pools(stepped)
        assert states == pools(compare(drawn(seed)).runs["continuous"])
        met["shared"] += any(step.shared for step, _ in states)
        met["evicted"] += any(pool.evicted for _, pool in states)
        met["resumed"] += any(stay.recomputes and stay.cached for stay in stepped.stays)
    assert min(met.values()) >= 10


@pytest.mark.parametrize("scheduler", ["engine", "shortest-prompt"])
def test_no_block_leaks_or_is_freed_while_held(scheduler):
    for seed in range(100, 140):
        run = compare(drawn(seed, scheduler=scheduler)).runs["continuous"]
        size, tables_before, cached_before = run.scenario.block_size, {}, set()
        for (step, pool), usage in zip(pools(run), run.usage(range(run.steps)), strict=True):
            tables = run.block_tables(step)
            assert len(pool.holders) == step.blocks == usage.held_blocks
            assert usage.cached_tokens <= step.blocks * size
            assert not pool.holders.keys() & pool.cached
            assert len(pool.holders) + len(pool.cached) <= run.scenario.kv_blocks
            for seat in step.seats:
                table = tables[seat.request]
                assert len(set(table)) == len(table) == -(-(seat.cached + seat.new) // size)
                written = table[seat.cached // size :]
                assert all(pool.holders[block][0] == seat.request for block in written)
                if seat.request not in dict(step.admitted):
                    kept = tables_before[seat.request]
                    assert table[: len(kept)] == kept
                    assert not set(kept) & set(pool.evicted)
            assert cached_before <= {*pool.cached, *pool.holders}
            tables_before, cached_before = tables, set(pool.cached)


def test_steps_can_be_asked_for_in_any_order():
    for scheduler in ("engine", "shortest-prompt"):
        run = compare(Scenario(preset="system-prompt", scheduler=scheduler)).runs["continuous"]
        for step, pool in reversed(pools(run)):
            assert run.pool_state(step, run.scenario.kv_blocks) == pool


def test_a_pool_without_a_cache_has_only_holders_and_is_cut_where_asked():
    run = compare(listed([(0, 40, 2), (0, 40, 2)])).runs["continuous"]
    assert run.pool_state(run.step(0), 4) == ({0: [0], 1: [0], 2: [0], 3: [1]}, [], [])


@pytest.mark.slow
def test_the_transformer_gives_the_same_tokens_with_the_cache_as_without():
    for scenario in (Scenario(preset="system-prompt"), *map(drawn, range(6))):
        execution = execute(compare(scenario).runs["continuous"])
        without = execute(compare(scenario.replace(prefix_caching="no")).runs["continuous"])
        assert execution.outputs == without.outputs == outputs_alone(execution)


def test_the_preset_shows_hits_and_evictions_and_inspect_tells_of_them():
    comparison = compare(Scenario(preset="system-prompt"))
    run = comparison.runs["continuous"]
    assert (comparison.static.cached_tokens, comparison.continuous.cached_tokens) == (0, 9 * 192)
    told = " ".join(
        sentence["text"]
        for step in run.replay(range(run.steps))
        for sentence in Decisions(run, step, run.explain(step.index)).sentences()
    )
    assert ", found 192 tokens in the prefix cache and took" in told
    assert "the prefix cache gave up" in told


def test_a_shared_prefix_goes_in_front_and_leaves_the_rest_of_the_traffic_alone():
    for preset in ("classroom", "six-requests"):
        plain, behind = (Scenario(preset=preset, shared_prefix=n).traffic() for n in (0, 50))
        assert behind.prompt_tokens == [50 + tokens for tokens in plain.prompt_tokens]
        assert (behind.arrival_ns, behind.output_tokens) == (plain.arrival_ns, plain.output_tokens)


@pytest.mark.parametrize("engine", ["orca", "sglang", "llama.cpp"])
def test_where_it_has_no_effect_that_is_said(engine):
    scenario = Scenario(engine=engine, shared_prefix=64, prefix_caching="yes")
    assert compare(scenario).b == compare(scenario.replace(prefix_caching="no")).b
    assert "prefix_caching" in unused_options(scenario)
    assert "no effect on the continuous side" in caveats(scenario)[1]


def test_the_static_side_is_remarked_on_only_for_those_who_turn_it_on():
    assert caveats(Scenario(preset="system-prompt")) == []
    assert "on the static side" in caveats(Scenario(shared_prefix=64, prefix_caching="yes"))[0]


def test_too_many_blocks_are_refused_before_the_run():
    scenario = Scenario(shared_prefix=400_000, block_size=1, prefix_caching="yes", chunk=0)
    with pytest.raises(InputError, match="blocks to cache"):
        compare(scenario, limits=PAGE_LIMITS)
