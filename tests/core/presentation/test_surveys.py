"""Explore's questions about drafts, routers and the split, held to the runs behind them."""

import csv
import re

import pytest

from batchlab.core import Scenario, compare, words
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.inputs.traffic import Trace
from batchlab.core.presentation.own_values import query_for
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.state import resolve
from batchlab.core.presentation.views import explore
from batchlab.core.presentation.views.suggested_traffic import SPLITS
from batchlab.core.results.studies import finish, run_here
from batchlab.core.results.surveys.split import SplitSurvey
from batchlab.core.results.surveys.survey import imbalance
from tests.core.presentation.reading import horizontal_rules, marks
from tests.core.presentation.test_explore import answered

pytestmark = pytest.mark.slow

SHORT = {"prompt_mean": 4, "output_mean": 12, "spread": 0.3}
TWO = {"replicas": 2, "output_mean": 3, "prompt_mean": 16}
CACHED = TWO | {"shared_prefix": 64, "prefix_groups": 2, "prefix_caching": "yes", "kv_blocks": 9}
TIMED = Trace("t", (8, 90) * 10, (4, 2) * 10, tuple(n * n * 10**7 for n in range(20)))


def opened(scenario, chart, spot):
    query, own = query_for(scenario)
    state = resolve(query.items(), chart["go"] | spot["go"], {}, scenario.trace, own)
    assert not state.alerts
    return compare(state.scenario)


@pytest.mark.parametrize("options", [{}, {"replicas": 2, "a": "chunk:0", "b": "draft_tokens:2"}])
def test_a_point_of_the_drafts_chart_opens_its_pair(options):
    scenario = Scenario(**SHORT, **options)
    chart = answered(scenario, "drafts")["charts"]["drafts"]
    for spot in chart["spots"][::7]:
        pair = opened(scenario, chart, spot)
        assert pair.a.drafts_checked == 0 < pair.b.drafts_checked
        assert spot["box"][2] == pytest.approx(pair.a.tpot_ms.mean / pair.b.tpot_ms.mean)


def test_drafts_stop_paying_past_the_ridge_where_the_answer_says():
    picture = answered(Scenario(**SHORT), "drafts")
    chart = picture["charts"]["drafts"]
    assert [round(clients) for clients, _ in marks(chart, "rings")] == [78, 39, 19]  # Of 156.
    assert horizontal_rules(chart) == [1]
    told = re.match(r"3 drafts a step stop paying between (\d+) and (\d+)", picture["answer"])
    gains = {row[0]: float(row[2].rstrip("×")) for row in chart["table"]["rows"]}
    assert gains[told[1]] >= 1 >= gains[told[2]]
    assert int(told[2]) > 39
    assert "estimates" in picture["comparing"]


@pytest.mark.parametrize(
    ("question", "options", "answer"),
    [
        ("drafts", SHORT | {"acceptance": 0}, "3 drafts a step never pay here"),
        ("drafts", SHORT | {"timing": "flat", "draft_tokens": 1}, "1 draft a step still pays"),
        ("drafts", {"output_mean": 3}, "a step decodes only about .: the others wait"),
        ("drafts", {"output_mean": 1, "spread": 0}, "No run has a TPOT"),
        ("drafts", {"engine": "sglang"}, "^Drafts must be 0, since SGLang"),
        ("drafts", {"kv_blocks": 1, "spread": 0}, "Requests are rejected in"),
        ("router", {"preset": "system-prompt"}, "needs two or more replicas to choose from\\.$"),
        ("router", CACHED | {"engine": "orca"}, "Orca reserves"),
        ("router", CACHED | {"kv_blocks": 1}, "nothing to draw. Requests are rejected"),
        ("split", {}, "needs two or more replicas"),
        ("split", TWO | {"b": "batching:static"}, "cannot be split: static"),
        ("split", TWO | {"ttft_target": 1}, "keep the targets at no rate"),
        ("split", TWO | {"kv_blocks": 1, "spread": 0}, "Too few requests run"),
    ],
)
def test_an_answer_suits_its_scenario(question, options, answer):
    assert re.search(answer, answered(Scenario(**options), question)["answer"])


def test_imbalance_by_hand():
    """B is gone before C and D come. The loads are 1:0, 1:1, 2:0 and 2:1."""
    run = compare(Scenario(listed="0:4:30,0:4:2,5:4:30,6:4:30", replicas=2)).sides[1].run
    assert imbalance(run) == (1 + 0 + 2 + 1) / 4


def test_routing_by_prefix_trades_balance_for_hits():
    picture = answered(Scenario(preset="fleet"), "router")
    turns, least, prefix = marks(picture["charts"]["router"], "dots")
    assert prefix[1] > 0.9 > 0.5 > max(turns[1], least[1])
    assert least[0] < 1 < min(turns[0], prefix[0])
    assert re.match(r"Most cache hits: By prefix .* Least imbalance: Least", picture["answer"])


def test_a_router_of_ones_own_gets_a_point_that_opens_its_run():
    source = "def route(request, replicas):\n    return replicas[0]\n"
    scenario = Scenario(**CACHED, router=SchedulerSource("mine/first.py", source))
    for chart in answered(scenario, "router")["charts"].values():
        spot = chart["spots"][-1]
        assert spot["tip"].startswith("first.py")
        pair = opened(scenario, chart, spot)
        assert set(pair.sides[1].run.replica_of) - {None} == {0}
        assert f"Mean TTFT: {words.duration(pair.b.ttft_ms.mean)}" in spot["tip"]


def test_a_mistake_in_a_router_is_told():
    source = "def route(request, replicas):\n    return replicas[request.id // 150]\n"
    scenario = Scenario(**CACHED, router=SchedulerSource("r.py", source))
    inquiry = explore.Inquiry(scenario.replace(requests=400), Settings(question="router"), run_here)
    finish(inquiry.run())
    assert "IndexError" in inquiry.picture()["charts"]["router"]["warning"]


@pytest.mark.parametrize("trace", [None, TIMED])
def test_a_point_of_the_split_opens_it_below_the_same_gpus_together(trace):
    scenario = Scenario(**TWO, trace=trace, gpus=2, ttft_target=60)
    charts = answered(scenario, "split")["charts"]
    for spot in charts["goodput"]["spots"][::3]:
        pair = opened(scenario, charts["goodput"], spot)
        assert [side.scenario.prefill_replicas for side in pair.sides] == [0, 1]
        goodput = pair.a.goodput if spot["tip"].startswith("Together") else pair.b.goodput
        assert spot["box"][2] == goodput
    spot = charts["split"]["spots"][-1]
    pair = opened(scenario, charts["split"], spot)
    per_s = len(pair.traffic) / max(pair.traffic.arrival_ns) * 1e9
    assert pair.b.goodput >= 0.9
    assert spot["box"][2] == pytest.approx(per_s / 4, rel=0.001)


def test_the_other_offer_is_traffic_on_which_splitting_loses():
    picture = answered(Scenario(**SPLITS["loses"]), "split")
    assert picture["answer"].startswith("Splitting loses here")
    assert [each["label"][-4:] for each in picture["offer"]["choices"]] == ["wins"]


def test_of_many_splits_the_best_ones_neighbours_are_tried():
    survey = SplitSurvey(Scenario(**TWO | {"replicas": 11, "slots": 1}), run_here)
    finish(survey.run())
    tried, best = {each.prefill_replicas for each in survey.layouts}, survey.best(apart=True)
    assert {best.prefill_replicas - 1, best.prefill_replicas + 1} <= tried
    assert len(tried) < 11


@pytest.mark.parametrize("question", ["seeds", "knee", "spread", "chunk", "router", "roofline"])
def test_questions_are_answered_with_all_mechanisms_at_once(question):
    options = CACHED | {"replicas": 3, "prefill_replicas": 2, "kv_blocks": 30, "draft_tokens": 2}
    picture = answered(Scenario(**options, router="prefix", requests=3, slots=2), question)
    assert picture["answer"]
    assert not any("empty" in chart for chart in picture["charts"].values())


def test_a_gpus_pace_counts_all_replicas():
    one, four = (
        answered(Scenario(**SHORT, replicas=count), "clients")["charts"]["clients"]["spots"][-1]
        for count in (1, 4)
    )
    assert "1,024 clients" in four["tip"]
    assert four["go"]["slots"] == one["go"]["slots"] == "256"
    assert four["box"] == pytest.approx(one["box"], rel=0.1)


def test_a_dot_of_the_roofline_opens_its_replicas_step():
    scenario = Scenario(preset="split")
    replicas = compare(scenario).sides[1].run.replicas
    spots = answered(scenario, "roofline")["charts"]["step_time"]["spots"]
    assert {spot["go"]["replica"] for spot in spots} == {"0", "1"}
    for spot in spots:
        step = replicas[int(spot["go"]["replica"])].step(int(spot["go"]["step"]))
        assert step.load.tokens == spot["box"][0]


def test_the_csv_has_each_run_with_its_options():
    scenario = Scenario(**CACHED, listed="0:9:3,1:9:3,2:9:3")
    text = finish(explore.sweeps_csv(scenario, Settings(), run_here))
    last = {row["study"]: row for row in csv.DictReader(text.splitlines())}
    assert list(last) == ["seeds", "knee", "chunk", "router"]  # The others need more requests.
    assert last["router"]["run_options"] == "prefix_groups:64,router:prefix"
    again = compare(scenario.replace(prefix_groups=64, router="prefix")).b
    assert float(last["router"]["continuous_ttft_ms_mean"]) == again.ttft_ms.mean
