"""For the lesson: the measures of speed, on one request and then on all of them."""

from itertools import pairwise
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.charts.chart import Chart, linear, time_tick, times_scale
from batchlab.core.presentation.drawing import plain
from batchlab.core.presentation.messages import BarGroup, Picture
from batchlab.core.presentation.views.bars import piece, row, to_one_scale
from batchlab.core.results.metrics import targets_met
from batchlab.core.results.sides import Side
from batchlab.core.simulator.run import Run, Served

MOST_DOTS = 400
TOKENS_OF_AN_EXAMPLE = range(6, 13)
EXAMPLES_AMONG = 100  # The first so many requests, since their steps are run again.


class Dot(NamedTuple):
    request: int
    ttft: float
    tpot: float
    is_good: bool


def goodput_picture(side: Side, with_example: bool) -> Picture:
    run, scenario = side.run, side.scenario
    if not (dots := _dots(run)):
        return {"headline": "Nothing can run with these settings.", "nothing": True}
    good, shown = sum(dot.is_good for dot in dots), dots[:: -(-len(dots) // MOST_DOTS)]
    ttfts = [scenario.ttft_target, *(dot.ttft for dot in dots)]
    tpots = [1.1 * scenario.tpot_target, *(dot.tpot for dot in dots)]
    x = linear("TTFT", ttfts, words.duration, time_tick)
    chart = Chart(
        x if with_example else times_scale("TTFT", ttfts),
        linear("TPOT", tpots, words.duration, time_tick),
    )
    for dot in shown:
        times = f"TTFT {words.duration(dot.ttft)}\nTPOT {words.duration(dot.tpot)}"
        chart.dot(dot.ttft, dot.tpot, "lower" if dot.is_good else "warm", times)
    chart.key += [
        {"name": f"{good:,} meet both targets", "look": "dot lower"},
        {"name": f"{len(dots) - good:,} miss one or both", "look": "dot warm"},
    ]
    chart.vertical(scenario.ttft_target, f"TTFT target: {plain(scenario.ttft_target)} ms", "right")
    chart.horizontal(scenario.tpot_target, f"TPOT target: {plain(scenario.tpot_target)} ms")
    picture: Picture = {
        "headline": f"Goodput is {words.goodput(side.result.goodput)}: both targets are met for "
        f"{good:,} of {words.counted(len(run.traffic), 'request')}."
    }
    if with_example and isinstance(run, Run) and (example := _example(run, dots)):
        dot, times_ms = example
        chart.ring("the request above", dot.ttft, dot.tpot)
        picture["bars"] = _pointed_out(run, dot, times_ms)
    figure = chart.figure("")
    counts = [["Both met", f"{good:,}"], ["One or both missed", f"{len(dots) - good:,}"]]
    figure["table"] = {"head": ["Targets", "Requests"], "rows": counts}
    return {**picture, "charts": {"crowd": figure}}


def _dots(run: Served) -> list[Dot]:
    """An answer of one token has no TPOT, and lies on the axis."""
    served, dots = (r for r in range(len(run.traffic)) if r not in run.rejected), []
    for request, met in zip(served, targets_met(run), strict=True):
        first, last = run.first_token_ns[request] or 0, run.finish_ns[request] or 0
        tpot_ns = (last - first) / max(1, run.traffic.output_tokens[request] - 1)
        ttft_ns = first - run.sent_ns[request]
        dots.append(Dot(request, ttft_ns / NS_PER_MS, tpot_ns / NS_PER_MS, all(met)))
    return dots


def _example(run: Run, dots: list[Dot]) -> tuple[Dot, list[float]] | None:
    """A short answer that shows the most: it has waited, and its tokens come unevenly. With it,
    when each token comes after its arrival."""

    def tells(dot: Dot) -> float:
        return min(_wait_ms(run, dot), 2 * dot.tpot) + 8 * dot.tpot - dot.ttft / 10

    lengths = run.traffic.output_tokens
    fitting = (d for d in dots[:EXAMPLES_AMONG] if lengths[d.request] in TOKENS_OF_AN_EXAMPLE)
    if not (dot := max(fitting, key=tells, default=None)):
        return None
    steps = [n for s in run.stays if s.request == dot.request for n in range(s.admitted, s.left)]
    return dot, [
        (step.end_ns - run.sent_ns[dot.request]) / NS_PER_MS
        for step in run.replay(steps)
        for seat in step.seats
        if seat.request == dot.request and seat.emits
    ]


def _wait_ms(run: Run, dot: Dot) -> float:
    return ((run.start_ns[dot.request] or 0) - run.sent_ns[dot.request]) / NS_PER_MS


def _pointed_out(run: Run, dot: Dot, times_ms: list[float]) -> list[BarGroup]:
    wait, (first, *_, last) = _wait_ms(run, dot), [times_ms[0], *times_ms]
    gaps = [(end - start, start) for start, end in pairwise(times_ms)]
    longest, since = max(gaps, default=(0, first))
    life = (piece("wait", wait, "queue"), piece("prefill", first - wait, "prefill ●"))
    tokens = (piece("token", gap, "●") for gap, _ in gaps)
    even = [piece("span", dot.tpot)] * (run.traffic.output_tokens[dot.request] - 1)
    spans = {
        "TTFT": (first, [piece("span", first)]),
        "Longest gap": (longest, [piece("space", since), piece("span", longest)]),
        "TPOT: the mean gap": (dot.tpot, [piece("space", first), *even]),
        "Latency": (last, [piece("span", last)]),
    }
    rows = [row(name, *parts, value=words.duration(ms)) for name, (ms, parts) in spans.items()]
    title = "One request, from its arrival to its last token. Each dot is a token."
    return to_one_scale({title: [row("The request", *life, *tokens), *rows]})
