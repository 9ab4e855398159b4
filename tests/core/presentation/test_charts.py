"""What each chart plots, held to runs that are made apart from it with `compare` and `sweep`."""

from operator import attrgetter
from statistics import median

import numpy as np
import pytest

from batchlab.core import Scenario, compare, sweep
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation.settings import MEASURES
from batchlab.core.results.saturation import Saturation
from tests.core.presentation.reading import (
    close_to,
    curve,
    horizontal_rules,
    marks,
    point_at,
    rows,
    value_at,
    vertical_rules,
)
from tests.core.presentation.test_explore import answered
from tests.core.presentation.test_pictures import picture

SMALL = Scenario(requests=6, seed=7, slots=3)
SLOTS = range(1, 17)
SIDES = {"upper": "a", "lower": "b"}
MEASURED = {
    "speedup": lambda row: row.a.duration_ms / row.b.duration_ms,
    "latency": lambda row: row.a.latency_ms.mean / row.b.latency_ms.mean,
    "padding": lambda row: row.a.slot_steps["padding"] / (row.a.steps * row.value),
    "busy": lambda row: row.b.slot_utilization,
}
KNEE_FIGURES = {
    "itl": "itl_ms.p99",
    "throughput": "throughput_tok_s",
    "latency": "latency_ms.p99",
}


@pytest.fixture(scope="module")
def seeds_by_slots():
    return sweep(SMALL.replace(seed=0), "slots", SLOTS, seeds=50)


def swept(runs, side, figure):
    return [(row.value, attrgetter(f"{side}.{figure}")(row)) for row in runs]


def assert_shows_the_spread(chart, runs, figure, own):
    """The median, the band that leaves out a tenth of the seeds at each end, and the ring."""
    values = {row.value: [] for row in runs}
    for row in sorted(runs, key=figure):
        values[row.value].append(figure(row))
    assert curve(chart, "lower") == close_to((x, median(found)) for x, found in values.items())
    band = rows(chart, "band", "x", "low", "high")
    assert [(*point_at(chart, x, low), value_at(chart["y"], high)) for x, low, high in band] == (
        close_to((x, found[5], found[44]) for x, found in values.items())
    )
    ringed = [(row.value, figure(row)) for row in runs if (row.value, row.seed) == own]
    assert marks(chart, "rings") == close_to(ringed)


@pytest.mark.parametrize("measure", MEASURES)
def test_each_cell_of_the_heat_map_has_its_runs_figure(seeds_by_slots, measure):
    heat = answered(SMALL, "seeds", measure=measure)["charts"]["heat"]
    figures = {(row.seed, row.value): MEASURED[measure](row) for row in seeds_by_slots}
    low, high = min(figures.values()), max(figures.values())
    run_in = {
        (x["at"], x["at"] + 1, y["at"], y["at"] + 1): (int(x["go"]["seed"]), int(y["go"]["slots"]))
        for x in heat["grid"]["columns"]
        for y in heat["grid"]["rows"]
    }
    edges = ("left", "right", "bottom", "top")
    drawn = {run_in[cell[:4]]: cell[4] for cell in rows(heat, "cells", *edges, "heat")}
    shades = {run: (figure - low) / (high - low) for run, figure in figures.items()}
    assert drawn == pytest.approx(shades, abs=0.001)
    assert [run_in[box] for box in rows(heat, "chosen", *edges)] == [(7, 3)]
    for at, text in heat["y"]["ticks"]:
        assert {slots for box, (_, slots) in run_in.items() if box[2] < at < box[3]} == {int(text)}
    ((at, text),) = heat["x"]["ticks"]
    assert {f"seed {seed}" for box, (seed, _) in run_in.items() if box[0] < at < box[1]} == {text}


@pytest.mark.parametrize("measure", MEASURES)
def test_the_median_chart_sums_up_the_seeds(seeds_by_slots, measure):
    chart = answered(SMALL, "seeds", measure=measure)["charts"]["median"]
    assert_shows_the_spread(chart, seeds_by_slots, MEASURED[measure], own=(3, 7))


def test_the_spread_chart_has_the_speed_ups_of_a_backlog():
    scenario = SMALL.replace(slots=2, spread=0.4)
    chart = answered(scenario, "spread")["charts"]["spread"]
    assert "16 requests queued at once" in chart["caption"]
    spreads = (0, 0.15, 0.3, 0.4, 0.5, 0.7, 0.9, 1.2, 1.5)
    runs = sweep(scenario.replace(seed=0, rate=0, requests=16), "spread", spreads, seeds=50)
    assert_shows_the_spread(chart, runs, MEASURED["speedup"], own=(0.4, 7))


def test_the_knee_charts_have_each_sides_figures_and_the_knee():
    scenario = Scenario(requests=16, rate=60, slots=5, prompt_mean=400, output_mean=30, chunk=0)
    runs = sweep(scenario, "slots", SLOTS)
    target = 48
    knee = max(row.value for row in runs if row.b.itl_ms.p99 < target)
    assert 1 < knee < 16
    of_the_lesson = picture(scenario, "knee", target=target)["charts"]
    for name, figure in (("itl", "itl_ms.p99"), ("ttft", "ttft_ms.mean")):
        points = swept(runs, "b", figure)
        assert curve(of_the_lesson[name], "lower") == close_to(points)
        assert marks(of_the_lesson[name], "rings") == close_to([points[knee - 1]])
    charts = answered(scenario, "knee", target=target)["charts"]
    assert charts.keys() == KNEE_FIGURES.keys()
    for name, figure in KNEE_FIGURES.items():
        for series, side in SIDES.items():
            assert curve(charts[name], series) == close_to(swept(runs, side, figure))
        assert marks(charts[name], "rings") == close_to([swept(runs, "b", figure)[5 - 1]])
        assert vertical_rules(charts[name]) == close_to([knee])
    assert horizontal_rules(charts["itl"]) == close_to([target])


def test_crosses_lie_on_the_runs_that_reject():
    scenario = Scenario(engine="llama.cpp", kv_blocks=160)
    runs = [row for row in sweep(scenario, "slots", SLOTS) if row.rejected and row.b.completed]
    assert 0 < len(runs) < 16
    crosses = marks(answered(scenario, "knee")["charts"]["throughput"], "crosses")
    assert crosses == close_to(p for side in "ab" for p in swept(runs, side, "throughput_tok_s"))


@pytest.mark.parametrize("own", [0, 100])
def test_the_chunk_chart_has_the_gap_and_the_first_token_with_off_as_the_largest(own):
    scenario = Scenario(requests=8, prompt_mean=1500, chunk=own)
    chart = answered(scenario, "chunk")["charts"]["chunk"]
    chunks = [*sorted({16, 32, 64, 128, 256, 512, 1024, 2048, own} - {0}), 0]
    runs = sweep(scenario, "chunk", chunks)
    off = value_at(chart["x"], {text: at for at, text in chart["x"]["ticks"]}["off"])
    assert off > 2048
    gaps, ttfts = (
        [(chunk or off, ms) for chunk, ms in swept(runs, "b", figure)]
        for figure in ("itl_ms.max", "ttft_ms.mean")
    )
    assert curve(chart, "lower") == close_to(gaps)
    assert curve(chart, "warm") == close_to(ttfts)
    assert marks(chart, "rings") == close_to([gaps[chunks.index(own)]])


def test_the_rate_chart_has_the_latency_around_the_saturation_rates():
    chart = answered(SMALL, "rate")["charts"]["rate"]
    assert "Each point is 400 requests" in chart["caption"]
    rates = [rate for rate, _ in curve(chart, "lower")]
    runs = sweep(SMALL.replace(requests=400), "rate", rates)
    for series, side in SIDES.items():
        assert curve(chart, series) == close_to(swept(runs, side, "latency_ms.mean"))
    saturation = sorted(Saturation.of(SMALL)(PAGE_LIMITS))
    assert vertical_rules(chart) == close_to(saturation)
    assert rates[0] < saturation[0] < saturation[1] < rates[-1]


@pytest.mark.slow
def test_the_capacity_chart_has_the_goodput_at_each_rate():
    chart = answered(SMALL, "capacity")["charts"]["capacity"]
    assert "Each point is 4,000 requests" in chart["caption"]
    for (series, side), ring in zip(SIDES.items(), marks(chart, "rings"), strict=True):
        points = curve(chart, series)
        assert len(points) >= 8
        busiest = max(point for point in points if point[1] >= 0.9)
        assert ring == busiest
        some = [points[0], busiest, points[-1]]  # A run of this length takes a while.
        runs = sweep(SMALL.replace(requests=4000), "rate", [round(rate, 6) for rate, _ in some])
        assert some == close_to(swept(runs, side, "goodput"))
    assert horizontal_rules(chart) == [0.9]


def ideal_ms(tokens):
    """A step with no KV cache to read, on an A100 with Llama 3 8B."""
    served = Scenario().deployment
    return served.base_step_ns / 1e6 * max(1, tokens / served.ridge_tokens)


def test_the_roofline_has_a_dot_for_each_kind_of_step():
    scenario = Scenario(preset="long-prompt", chunk=0)
    run, charts = compare(scenario).runs["continuous"], answered(scenario, "roofline")["charts"]
    steps = [(s.load.tokens, (s.end_ns - s.start_ns) / 1e6) for s in run.replay(range(run.steps))]
    opened = [steps[int(spot["go"]["step"])] for spot in charts["step_time"]["spots"]]
    assert {(n, round(ms, 1)) for n, ms in opened} == {(n, round(ms, 1)) for n, ms in steps}
    assert marks(charts["step_time"], "dots") == close_to(opened)
    assert marks(charts["pace"], "dots") == close_to((n, 1000 * n / ms) for n, ms in opened)
    ridge = scenario.deployment.ridge_tokens
    ideal = curve(charts["step_time"], "lower")
    assert [n for n, _ in ideal] == [1, round(ridge), max(n for n, _ in steps)]
    assert ideal == close_to(((n, ideal_ms(n)) for n, _ in ideal), 1e-6)
    assert curve(charts["pace"], "lower") == close_to((n, 1000 * n / ms) for n, ms in ideal)
    assert vertical_rules(charts["step_time"]) == vertical_rules(charts["pace"]) == [ridge]


@pytest.mark.parametrize("slots", [1, 156, 400])
def test_the_lessons_roofline_rings_a_real_step(slots):
    scenario = Scenario(slots=slots, requests=slots, rate=0, spread=0, prompt_mean=1, chunk=0)
    step = compare(scenario).runs["continuous"].step(1)
    chart = picture(scenario, "roofline")["charts"]["step_time"]
    assert marks(chart, "rings") == close_to([(slots, (step.end_ns - step.start_ns) / 1e6)], 0.01)


def test_the_distributions_have_each_sides_percentiles():
    scenario = Scenario(requests=60)
    charts = picture(scenario)["charts"]
    for series, side in zip(SIDES, compare(scenario).sides, strict=True):
        run, emitted = side.run, [[] for _ in range(60)]
        for step in run.replay(range(run.steps)):
            for seat in step.seats:
                emitted[seat.request] += [step.end_ns] * seat.emits
        lives = list(zip(run.traffic.arrival_ns, emitted, strict=True))
        samples_ns = {
            "latency_ms": [times[-1] - arrival for arrival, times in lives],
            "ttft_ms": [times[0] - arrival for arrival, times in lives],
            "itl_ms": np.concatenate([np.diff(times) for times in emitted]),
        }
        for name, sample_ns in samples_ns.items():
            chart = {**charts[name], "x": {**charts[name]["x"], "ticks": [(50, "50")]}}
            assert [50, "P50"] in charts[name]["x"]["ticks"]
            points = curve(chart, series)
            assert {0, 50, 99, 100} <= {percent for percent, _ in points}
            assert points == close_to((p, np.percentile(sample_ns, p) / 1e6) for p, _ in points)
