from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from batchlab.core import InputError, Scenario, compare, sweep
from batchlab.core.inputs.traffic import made_up
from batchlab.core.presentation.charts.tradeoffs import knee_sentence
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.views.explore import study_charts
from batchlab.core.results.exploration import Exploration
from batchlab.core.results.knee import knee_now, knee_of, knee_slots
from batchlab.core.results.studies import at_value, client_counts, finish, run_here


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_every_executor_gives_the_same_rows(pool):
    rows = sweep(Scenario(), "chunk", [0, 64], seeds=3)
    assert rows[4].continuous == compare(Scenario(chunk=64, seed=5)).continuous
    with pool(2) as executor:
        assert sweep(Scenario(), "chunk", [0, 64], seeds=3, executor=executor) == rows


def test_too_much_work_is_refused_with_its_size():
    with pytest.raises(InputError, match="5,000 runs"):
        sweep(Scenario(requests=100_000), "slots", range(1, 101), seeds=50)


@pytest.mark.slow
def test_the_knee_of_chat_is_exact():
    chat = Scenario(preset="chat")
    under, over = knee_of(knee_now(chat, 50), 50)
    p99 = [compare(chat.replace(slots=slots)).continuous.itl_ms.p99 for slots in (under, over)]
    assert 200 < under == over - 1 < 300
    assert p99[0] < 50 <= p99[1]
    assert knee_slots(chat, 50) == under


@pytest.mark.parametrize(
    "options",
    [
        {"chunk": 512, "prompt_mean": 500},  # The knee is between two of the counts first tried.
        {"chunk": 0, "prompt_mean": 2000},  # P99 ITL rises with the slots, and then falls.
        {"engine": "llama.cpp", "kv_blocks": 160},  # More slots reject more requests.
        {"token_budget": 40},  # The higher counts are refused.
        {"kv_blocks": 1},
    ],
)
def test_the_knee_without_its_chart_is_the_charts_knee(options):
    scenario = Scenario(requests=60, rate=0, **options)
    for target_ms in (5, 27, 500):
        charted, _ = knee_of(knee_now(scenario, target_ms), target_ms)
        assert knee_slots(scenario, target_ms) == charted


def test_the_knee_says_when_all_or_none_will_do():
    assert knee_sentence(knee_now(Scenario(), 50), 50).startswith("All slot counts")
    assert knee_sentence(knee_now(Scenario(), 5), 5).startswith("No slot count")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"requests": 1, "output_mean": 1, "spread": 0},
        {"kv_blocks": 1},
        {"token_budget": 6, "seed": 2**32 - 1, "requests": 3, "prompt_mean": 9},
        {"preset": "long-prompt", "engine": "llama.cpp", "kv_blocks": 600},
    ],
)
@pytest.mark.slow
def test_every_study_draws_or_says_why_not(options):
    exploration = Exploration(Scenario(**options), 50, run_here)
    finish(exploration.run())
    assert all(study.done for study in exploration.studies.values())
    for name, study in exploration.studies.items():
        charts = study_charts(name, study, Settings()).values()
        assert charts
        assert all(chart.get("caption") or chart["empty"] for chart in charts)
    if not options:
        spreads = exploration.studies["spread"].results
        assert spreads[0][0].speedup < 1.1 < 1.4 < spreads[0.9][0].speedup


def test_students_with_seeds_of_their_own_share_all_the_other_runs():
    def jobs_and_study(seed):
        jobs = []

        async def run(job):
            jobs.append(job)
            return await run_here(job)

        exploration = Exploration(Scenario(requests=3, seed=seed), 50, run)
        finish(exploration.run(only="seeds"))
        return set(jobs), exploration.studies["seeds"]

    shared, low = jobs_and_study(7)
    jobs, high = jobs_and_study(1987)
    assert (shared < jobs, len(jobs - shared)) == (True, 1)
    assert [row.seed for row in low.rows[2]] == list(range(50))
    assert [row.seed for row in high.rows[2]] == [*range(49), 1987]
    for slots in high.rows:
        assert high.own_row(slots).b == compare(Scenario(requests=3, seed=1987, slots=slots)).b


def test_a_short_trace_is_repeated_for_many_clients():
    scenario = Scenario(trace=made_up("t", 100, 20, 48, 4))
    assert client_counts(scenario)[-1] == 256
    point = scenario.replace(**at_value(scenario, "concurrency", 256))
    assert len(point.traffic()) == pytest.approx(8 * 256, rel=0.05)
