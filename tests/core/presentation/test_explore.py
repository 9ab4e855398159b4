"""Explore's sentences, held to the runs behind them."""

import csv
import json
import re
from collections import Counter

import pytest

from batchlab.core import Scenario, compare, words
from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.charts.roofline import steps_past_the_ridge
from batchlab.core.presentation.charts.tradeoffs import knee_sentence
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import QUESTIONS, Settings
from batchlab.core.presentation.state import Exhibit, resolve
from batchlab.core.presentation.views import explore
from batchlab.core.presentation.views.suggested_traffic import shows_effect
from batchlab.core.results import footnotes, report, studies
from batchlab.core.results.exploration import Exploration, find_saturation
from batchlab.core.results.knee import knee_of
from batchlab.core.results.saturation import Saturation
from batchlab.core.results.surveys import SURVEYS

pytestmark = pytest.mark.slow


def explored(scenario):
    exploration = Exploration(scenario, 50, studies.run_here)
    studies.finish(exploration.run())
    return exploration


def charts_of(exploration, name):
    return explore.study_charts(name, exploration.studies[name], Settings())


@pytest.fixture(scope="module")
def rejecting():
    """Each slot's share of the pool shrinks as slots are added, and so more are rejected."""
    return explored(Scenario(engine="llama.cpp", kv_blocks=1600))


def test_slots_that_reject_requests_do_not_count_as_keeping_the_target(rejecting):
    study = rejecting.studies["knee"]
    knee, _ = knee_of(study, 50)
    rejected = [compare(study.scenario.replace(slots=n)).static.rejected for n in (knee, knee + 1)]
    assert rejected[0] == 0 < rejected[1]
    assert knee_sentence(study, 50).startswith(
        f"{knee} slots are the most that keep P99 ITL under 50 ms (with no rejections)"
    )


@pytest.mark.parametrize("name", explore.CHARTS)
def test_every_chart_marks_its_rejections(rejecting, name):
    study = rejecting.studies[name]
    rows = [row for of_value in study.rows.values() for row in of_value]
    count = sum(row.static.rejected > 0 for row in rows)
    assert count
    for chart in charts_of(rejecting, name).values():
        assert f"rejected in {count:,} of these {len(rows):,} runs" in chart["warning"]
        assert chart["sources"]["crosses"]["x"]
        assert "rejected" in str(chart["table"]).lower()


def test_runs_in_which_all_are_rejected_are_told_and_downloaded():
    scenario = Scenario(preset="six-requests", kv_blocks=1)
    assert "6 of 6" in charts_of(explored(scenario), "knee")["itl"]["empty"]
    text = studies.finish(explore.sweeps_csv(scenario, Settings(), studies.run_here))
    rows = list(csv.DictReader(text.splitlines()))
    assert {row["continuous_rejected"] for row in rows} == {"6"}


def test_values_that_cannot_be_run_are_named():
    chart = charts_of(explored(Scenario(preset="six-requests", token_budget=14)), "knee")["itl"]
    assert chart["warning"].endswith("Slots at 15 and 16.")


def test_the_other_downloads_tell_of_rejections():
    comparison = compare(Scenario(kv_blocks=20))
    rows = csv.DictReader(report.requests_csv(comparison.sides).splitlines())
    assert [row["id"] for row in rows if "KV blocks" in row["static_rejected"]] == ["2"]
    assert "1 request rejected" in report.markdown(comparison.sides)


def test_a_request_past_the_models_context_runs_with_a_note():
    comparison = compare(Scenario(trace=Trace("t", (300, 8190, 8191), (20, 2, 2))))
    assert comparison.continuous.completed == 3
    (note,) = footnotes.notes(comparison.sides)
    assert note.startswith("1 request is longer than Llama 3 8B allows (8,192 tokens)")


@pytest.mark.parametrize("policy", ["static", "continuous"])
@pytest.mark.parametrize("preset", ["chat", "classroom", "tight-memory"])
def test_the_queue_grows_only_above_the_saturation_rate(preset, policy):
    scenario = Scenario(preset=preset)
    rate = Saturation.of(scenario)(PAGE_LIMITS)[policy == "continuous"]

    def last_wait_as_share_of_run(load):
        run = compare(scenario.replace(rate=rate * load, requests=5000)).runs[policy]
        return run.start_ns[-1] / run.traffic.arrival_ns[-1] - 1

    assert last_wait_as_share_of_run(0.85) < 0.02
    assert last_wait_as_share_of_run(1.2) > 0.1


def test_the_rate_chart_gives_that_rate_or_says_that_it_cannot():
    study = studies.Study(Scenario(preset="chat"), "rate", studies.run_here)
    studies.finish(find_saturation(study))
    caption = explore.study_charts("rate", study, Settings())["rate"]["caption"]
    assert re.match(r"With continuous batching the queue grows above about 15 requests", caption)
    assert "sustain" not in caption  # That word is for capacity.
    few = explored(Scenario(trace=Trace("t", (5, 5, 5), (9, 9, 9))))
    assert charts_of(few, "rate")["rate"]["empty"].startswith("Too few requests")


def test_a_saturation_rate_says_when_it_counts_rejected_requests(rejecting):
    assert "counting those that are rejected" in charts_of(rejecting, "rate")["rate"]["caption"]


def test_answers_of_one_token_have_no_gap_to_tell_of():
    caption = charts_of(explored(Scenario(listed="0:40:1")), "chunk")["chunk"]["caption"]
    assert re.fullmatch(r"With chunk 16, mean TTFT .* is 24.1 ms; with chunk off, 8.0 ms.", caption)


def test_sides_that_differ_only_in_the_swept_option_share_one_curve():
    exploration = explored(Scenario(preset="six-requests", a="slots:1", b="slots:3"))
    key = charts_of(exploration, "knee")["throughput"]["key"]
    assert key[0]["name"] == "Both sides"


def answered(scenario, question, **settings):
    settings = Settings(question=question, **settings)
    inquiry = explore.Inquiry(scenario, settings, studies.run_here)
    studies.finish(inquiry.run())
    return json.loads(draw(scenario, settings, Exhibit("explore"), PAGE_LIMITS)) | inquiry.picture()


def state_after(scenario, changes):
    query = [("view", "explore"), *((name, str(value)) for name, value in scenario.given.items())]
    state = resolve(query, changes, {})
    assert not state.alerts
    return state


@pytest.mark.parametrize("question", QUESTIONS)
def test_traffic_that_cannot_show_an_effect_is_offered_some_that_does(question):
    dull = Scenario(listed="0:4:3,0:4:3", timing="flat", slots=2)
    first = answered(dull, question)
    assert first["answer"]
    state = state_after(dull, first["offer"]["choices"][0]["go"])
    settings = {"target": state.settings.target}
    study = Exploration(state.scenario, state.settings.target, studies.run_here)
    if question == "capacity":
        assert re.search(
            r"continuous batching, the server sustains 14(\.\d)? requests a second",
            answered(state.scenario, question)["answer"],
        )
    elif question in SURVEYS:
        taken = answered(state.scenario, question)
        assert re.match(r"3 drafts a step stop|Most cache hits|Splitting wins", taken["answer"])
        assert question == "split" or not taken["offer"]
    elif question == "roofline":
        assert steps_past_the_ridge(compare(state.scenario).runs["continuous"])
    else:
        studies.finish(study.run(only=question))
        assert shows_effect(question, study.studies[question], Settings(**settings))


def test_the_first_answer_counts_the_seeds_that_gain():
    scenario = Scenario(requests=4, rate=8)
    wins = sum(compare(scenario.replace(seed=seed)).speedup > 1 for seed in range(50))
    assert 0 < wins < 50
    assert f"continuous batching on {wins} of 50 seeds" in answered(scenario, "seeds")["answer"]


def test_the_heat_maps_columns_rise_from_left_to_right():
    cells = answered(Scenario(requests=6), "seeds")["charts"]["heat"]["sources"]["cells"]
    sums = Counter()
    for left, heat in zip(cells["left"], cells["heat"], strict=True):
        sums[left] += heat
    in_order = [sums[left] for left in sorted(sums)]
    assert in_order == pytest.approx(sorted(in_order), abs=16 * 0.001)  # Each shade is rounded.
    assert in_order[0] < in_order[-1]


@pytest.mark.parametrize("sides", [{}, {"a": "chunk:0", "b": "chunk:64,slots:3"}])
@pytest.mark.parametrize(
    ("question", "chart", "figure"),
    [
        ("knee", "latency", lambda run: words.duration(run.b.latency_ms.p99)),
        ("chunk", "chunk", lambda run: words.duration(run.b.ttft_ms.mean)),
        ("rate", "rate", lambda run: words.duration(run.b.latency_ms.mean)),
    ],
)
def test_a_point_opens_the_run_that_it_stands_for(question, chart, figure, sides):
    scenario = Scenario(requests=6, **sides)
    drawn = answered(scenario, question)["charts"][chart]
    for spot in drawn["spots"][len(drawn["spots"]) // 2 :]:
        state = state_after(scenario, drawn["go"] | spot["go"])
        assert state.view == "compare"
        assert f": {figure(compare(state.scenario))}\n" in spot["tip"]


def test_a_cell_opens_the_run_that_it_stands_for():
    scenario = Scenario(requests=6)
    heat = answered(scenario, "seeds")["charts"]["heat"]
    grid = heat["grid"]
    for column, texts in list(zip(grid["columns"], grid["texts"], strict=True))[::9]:
        for row, text in list(zip(grid["rows"], texts, strict=True))[::3]:
            opened = state_after(scenario, heat["go"] | row["go"] | column["go"]).scenario
            assert words.round_times(compare(opened).speedup) == text


@pytest.mark.parametrize("seed", [500, 501])
def test_the_heat_map_can_be_drawn_at_any_moment_while_an_own_seed_is_refused(seed):
    async def run(job):
        inquiry.picture()
        if job.scenario.seed == seed and 3 in job.values:
            raise TooLargeError("This run is too large.")
        return await studies.run_here(job)

    inquiry = explore.Inquiry(Scenario(requests=2, seed=seed), Settings(question="seeds"), run)
    studies.finish(inquiry.run())
    heat = inquiry.picture()["charts"]["heat"]
    assert [row[0] for row in heat["table"]["rows"]] == [*map(str, range(49)), str(seed)]
    assert heat["table"]["head"][1:4] == ["1 slot", "2 slots", "4 slots"]
    assert heat["warning"].endswith("Slots at 3.")


@pytest.mark.parametrize("has_times", [True, False])
def test_a_capacity_point_of_a_short_trace_opens_the_run_that_was_plotted(has_times):
    arrivals = tuple(n * n * 10**7 for n in range(20)) if has_times else None
    trace = Trace("t", (8, 300) * 10, (30, 2) * 10, arrivals)
    chart = answered(Scenario(trace=trace, ttft_target=200), "capacity")["charts"]["capacity"]
    points = [spot for spot in chart["spots"] if spot["tip"].startswith("Continuous")]
    told = [re.search(r"[\d.]+%", spot["tip"])[0] for spot in points]
    opened = [resolve([], chart["go"] | spot["go"], {}, trace).scenario for spot in points]
    assert [words.goodput(compare(each).b.goodput) for each in opened] == told
    assert len(set(told)) > 1


@pytest.mark.parametrize(
    "trace", [None, Trace("t", (50,) * 80, (9,) * 80, tuple(range(0, 80 * 10**9, 10**9)))]
)
def test_a_point_of_the_clients_chart_opens_its_run(trace):
    scenario = Scenario(trace=trace, gpus=2, output_mean=4, spread=0)
    chart = answered(scenario, "clients")["charts"]["clients"]
    spot = next(spot for spot in chart["spots"] if "Continuous, 16 clients" in spot["tip"])
    state = resolve([], chart["go"] | spot["go"], {}, trace)
    result = compare(state.scenario).continuous
    assert (state.alerts, state.scenario.slots, state.scenario.concurrency) == ((), 16, 16)
    user, gpu = spot["box"][::2]
    assert user == pytest.approx(1000 / result.tpot_ms.mean)
    assert 0.7 * gpu < result.throughput_tok_s / 2 <= gpu
