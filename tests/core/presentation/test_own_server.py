"""The pictures of the prefix cache, and of a real run."""

import csv
import json
from dataclasses import replace
from itertools import chain

import pytest

from batchlab.core import Scenario, compare
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.standalone import Standalone, pack
from batchlab.core.presentation.state import resolve
from batchlab.core.presentation.views.real_run import fitted
from batchlab.core.results.replay import together
from batchlab.core.traces import read_upload, read_uploaded_runs
from tests.core.presentation.reading import close_to, curve, rows, value_at
from tests.core.presentation.test_pictures import picture
from tests.made_up_benchmarks import summary

STATED = (("model", "llama-3-70b"),)


def recording(**options):
    """A trace whose measured times are those of a simulated server."""
    scenario = Scenario(
        requests=30, rate=20, engine="vllm", slots=256, timing="calibrated", **options
    )
    requests = compare(scenario).to_dict(detail=True)["continuous"]["requests"]
    rows = [
        f"{r['arrival_ms']},{r['prompt_tokens']},{r['output_tokens']},{r['first_token_ms']},{r['finish_ms']}"
        for r in requests
    ]
    return "\n".join(["arrival_ms,prompt_tokens,output_tokens,first_token_ms,last_token_ms", *rows])


def shown(trace, *changes):
    state = resolve([("measured", "1")], changes, {}, trace)
    assert not state.alerts
    return state, json.loads(draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS))


def test_the_pool_shows_each_block_as_the_cache_has_it():
    scenario, seen = Scenario(preset="system-prompt"), set()
    run = compare(scenario).runs["continuous"]
    for index in range(run.steps):
        blocks = picture(scenario, "batch", step=index)["pool"]["blocks"]
        step = run.step(index)
        state = run.pool_state(step, len(blocks))
        marked = {
            kind: {n for n, block in enumerate(blocks) if kind in block.get("cache", "")}
            for kind in ("shared", "cached", "evicted")
        }
        shared = {block for block, holders in state.holders.items() if holders[1:]}
        assert marked == {"shared": shared, "cached": {*state.cached}, "evicted": {*state.evicted}}
        assert sum("name" in block for block in blocks) == step.blocks
        seen |= {kind for kind in marked if marked[kind]}
    assert len(seen) == 3


def test_a_run_that_the_simulator_made_is_shown_with_no_error():
    state, drawn = shown(read_upload(recording().encode(), "run.csv"))
    real, simulated = (
        drawn["charts"][name]["sources"]["lines"]["xs"] for name in ("real", "simulated")
    )
    assert len(real) == 2 * 30
    assert [*chain(*real)] == pytest.approx([*chain(*simulated)], abs=0.2)
    assert {row[3][1:] for row in drawn["errors"]["rows"]} == {"0.0%"}
    assert state.for_controls()["values"]["slots"] == 256
    assert "Assumed" in drawn["replayed"][0]


def test_the_real_and_the_simulated_charts_each_have_their_own_times():
    slower = recording(overhead_ms=8)
    _, drawn = shown(read_upload(slower.encode(), "run.csv"))
    charts, columns = drawn["charts"], ("arrival_ms", "first_token_ms", "last_token_ms")
    for name, series, text in (("real", "upper", slower), ("simulated", "lower", recording())):
        lives = [[float(row[c]) for c in columns] for row in csv.DictReader(text.splitlines())]
        lives = [[time - lives[0][0] for time in life] for life in lives]
        bars = sorted(rows(charts[name], "lines", "ys", "xs"), key=lambda b: (-b[0][0], b[1]))
        assert [[value_at(charts[name]["x"], x) for x in xs] for _, xs in bars] == close_to(
            (span for life in lives for span in (life[:2], life[1:])), 0.2
        )
        in_flight = curve(charts["in_flight"], series)
        assert max(count for _, count in in_flight) > 3
        assert in_flight == [
            (at, sum(arrival <= at < last for arrival, _, last in lives)) for at, _ in in_flight
        ]


def test_a_slower_server_shows_as_an_error_and_a_given_option_is_no_longer_assumed():
    trace = read_upload(recording(overhead_ms=8).encode(), "run.csv")
    state, drawn = shown(trace, {"slots": "4"}, {"gpu": "a100"})
    assert state.scenario.slots == 4
    assert drawn["replayed"][0].endswith("does not say: engine=vllm and model=llama-3-8b.")
    _, drawn = shown(trace)
    assert all(row[3].startswith("−") for row in drawn["errors"]["rows"])
    what_if = resolve([("measured", "1")], drawn["what_if"], {}, trace)
    assert (what_if.layout, what_if.scenario.engine, what_if.scenario.slots) == (
        "compare",
        "vllm",
        256,
    )


def test_a_link_to_a_real_run_with_no_trace_opens_compare():
    assert resolve([("measured", "1")], (), {}).layout == "compare"


def test_a_files_model_that_does_not_fit_is_refused_with_the_cure():
    trace = replace(read_upload(recording().encode(), "run.csv"), stated=STATED)
    state = resolve([("measured", "1")], (), {}, trace)
    assert state.layout == "compare"
    assert "gpus=2" in state.alerts[0]
    assert resolve([("measured", "1"), ("gpus", "4")], (), {}, trace).layout == "measured"


def test_a_value_that_equals_the_default_outlasts_a_what_if():
    trace = read_upload(recording().encode(), "run.csv")
    state, drawn = shown(trace, {"slots": "4"})
    again = resolve(state.query.items(), [drawn["what_if"], {"measured": "1"}], {}, trace)
    assert (again.layout, again.scenario.slots) == ("measured", 4)


def benchmark(*clients, **options):
    files = (json.dumps(summary(each, **options)).encode() for each in clients)
    return together([run for data in files for run in read_uploaded_runs(data, "r.json")])


def test_several_loads_are_drawn_in_order_and_a_fit_brings_the_curves_together():
    trace = benchmark(16, 1, 4)
    state, drawn = shown(trace)
    real = curve(drawn["charts"]["tpot"], "upper")
    assert real == close_to([(n, summary(n)["mean_tpot_ms"]) for n in (1, 4, 16)], 0.01)
    assert [row[0].split()[0] for row in drawn["errors"]["rows"]] == ["1", "4", "16"]
    assert all(row[1].startswith("−") for row in drawn["errors"]["rows"])
    assert drawn["headline"].startswith("At the median of 3 runs")
    found = fitted(state.scenario, PAGE_LIMITS)
    assert "predicted from the others" in found["told"]
    _, after = shown(trace, found["go"])
    assert curve(after["charts"]["tpot"], "lower") == close_to(real, 0.5)
    assert Standalone(pack(state)).trace == state.scenario.trace


def test_a_fit_starts_afresh_and_its_constants_go_with_the_server_that_they_made_up_for():
    trace = benchmark(2)
    state, _ = shown(trace)
    found = fitted(state.scenario, PAGE_LIMITS)
    after, _ = shown(trace, found["go"])
    assert fitted(after.scenario, PAGE_LIMITS) == found
    assert shown(trace, found["go"], {"gpu": "h100"})[0].query == {"measured": "1", "gpu": "h100"}
    second = benchmark(2, model_id="Qwen/Qwen3-32B")
    state, _ = shown(second, found["go"], {"model": "llama-3-8b"}, {"trace": None})
    assert (state.query, state.scenario.model) == ({"measured": "1"}, "qwen3-32b")


def test_a_what_if_on_a_summary_keeps_its_clients():
    state, drawn = shown(trace := benchmark(2, 8))
    what_if = resolve(state.query.items(), drawn["what_if"], {}, trace)
    assert (what_if.layout, what_if.scenario.concurrency, what_if.alerts) == ("compare", 8, ())
