import pytest

from batchlab.core import Scenario, compare
from batchlab.core.presentation.views.batch import tables_of
from batchlab.core.simulator.memory import pool
from batchlab.core.simulator.memory.pool import BlockTable
from tests.simulator_helpers import all_tables, tables_at

SCENARIOS = [
    Scenario(),
    Scenario(preset="tight-memory"),
    Scenario(preset="tight-memory", engine="sglang"),
    Scenario(engine="llama.cpp", kv_blocks=1200),
    Scenario(engine="tensorrt-llm", max_output=64, kv_blocks=20),
    Scenario(preset="chat", requests=60, kv_blocks=400, output_mean=60),
    Scenario(preset="tight-memory", chunk=5, block_size=3, kv_blocks=50),
]


@pytest.mark.parametrize("policy", ["static", "continuous"])
@pytest.mark.parametrize("scenario", SCENARIOS, ids=repr)
def test_blocks_are_the_lowest_free_never_shared_and_never_moved(scenario, policy):
    run = compare(scenario).runs[policy]
    before = {}
    for step, tables in all_tables(run):
        now = {request: list(table) for request, table in tables.items()}
        assert {request: len(table) for request, table in now.items()} == {
            seat.request: seat.blocks for seat in step.seats
        }
        kept = {block for request in (*now, *step.preempted) for block in before.get(request, [])}
        free = [block for block in range(scenario.kv_blocks) if block not in kept]
        victims = list(step.preempted)
        for seat in step.seats:
            old = before.get(seat.request, [])
            taken = seat.blocks - len(old)
            while taken > len(free):
                free = sorted(free + before[victims.pop(0)])
            assert now[seat.request] == old + free[:taken]
            del free[:taken]
        before = now
    assert step.index == run.steps - 1


def test_freed_blocks_are_reused_so_a_table_need_not_be_contiguous():
    run = compare(Scenario(preset="six-requests")).runs["continuous"]
    assert list(tables_at(run, 1)[1][0]) == [0, 4]
    assert list(tables_at(run, 3)[1][4]) == [0]


def test_a_billion_blocks_are_not_listed():
    run = compare(Scenario(preset="six-requests", engine="llama.cpp", kv_blocks=10**9))
    _, tables = tables_at(run.runs["continuous"], 0)
    assert len(tables[3]) == 250_000_000
    assert tables[3][:2] == (750_000_000, 750_000_001)
    assert tables[3][-1] == 10**9 - 1


def test_a_late_step_of_a_long_run_has_sound_tables():
    run = compare(Scenario(preset="chat", requests=300)).runs["static"]
    step, tables = tables_at(run, run.steps - 1)
    blocks = [block for table in tables.values() for block in table]
    assert len(set(blocks)) == len(blocks) == step.blocks > 0


def test_no_block_moves_late_in_a_long_run():
    run = compare(Scenario(preset="chat")).runs["continuous"]
    for step in (624, 1249, 2499):
        before, after = (tables_at(run, index)[1] for index in (step, step + 1))
        staying = before.keys() & after.keys()
        assert len(staying) > 50
        assert all(after[r][: len(before[r])] == before[r][:] for r in staying)


def test_a_run_answers_in_any_order_and_says_when_it_cannot(monkeypatch):
    in_order, jumping, limited = (
        compare(Scenario(preset="tight-memory")).runs["continuous"] for _ in range(3)
    )
    expected = all_tables(in_order)
    for index in (70, 3, 105, 21):
        assert tables_at(jumping, index) == expected[index]
    monkeypatch.setattr(pool, "MOST_EXTENTS", 10)
    step, tables = tables_at(limited, 70)
    assert tables is None
    renumbered = tables_of(limited, step).values()
    assert sorted(block for table in renumbered for block in table) == [*range(step.blocks)]


def test_a_table_indexes_like_a_tuple():
    table, plain = BlockTable(), (4, 5, 6, 1, 2)
    for start, stop in ((4, 6), (6, 7), (1, 3)):
        table.add(start, stop)
    assert [table[index] for index in range(-5, 5)] == [*plain, *plain]
    for cut in (slice(2, 4), slice(99), slice(-2, None), slice(None, None, -2)):
        assert table[cut] == plain[cut]
    with pytest.raises(IndexError):
        table[5]
