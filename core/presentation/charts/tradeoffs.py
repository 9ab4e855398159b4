"""The charts in which one thing is bought with another: slots, chunk size and arrival rate."""

from collections.abc import Callable
from functools import partial

from batchlab.core import words
from batchlab.core.presentation.charts.chart import (
    SIDE_SERIES,
    Chart,
    Scale,
    doubling,
    linear,
    times_scale,
)
from batchlab.core.presentation.charts.omissions import finished
from batchlab.core.presentation.charts.opening import at_value
from batchlab.core.presentation.drawing import plain
from batchlab.core.presentation.messages import ChartPlot, Charts, Picture
from batchlab.core.results.knee import knee_of, p99_itl, serving_most
from batchlab.core.results.metrics import Result
from batchlab.core.results.studies import Study
from batchlab.core.scenarios.names import differences, names_of

Curves = list[dict[float, float | None]]  # The upper side's, then the lower's.

FALLING_BEHIND = 10  # Times the best mean TTFT.

_OF_THE_LESSON: dict[str, tuple[str, Callable[[Result], float | None]]] = {
    "ttft": ("Mean TTFT", lambda result: result.ttft_ms.mean),
    "itl": ("P99 ITL", lambda result: result.itl_ms.p99),
}


def knee_picture(study: Study, target_ms: float) -> Picture:
    """For the lesson: only the lower side, with a ring on the slots that the headline names."""
    charts, most = Charts(), knee_of(study, target_ms)[0]
    for name in ("ttft", "itl") if study.results else ():
        label, figure = _OF_THE_LESSON[name]
        curve, targets = _curves(study, figure)[1], [target_ms] * (name == "itl")
        y = times_scale(label, [*curve.values(), *targets])
        chart = Chart(doubling("Slots (log scale)", curve), y)
        chart.line(label, "lower", curve.items(), go=partial(at_value, study))
        for target in targets:
            chart.horizontal(target, f"Target: {plain(target)} ms")
        if most:
            chart.ring(words.counted(most, "slot"), most, curve[most])
        charts[name] = finished(chart, study, "")
    return {
        "headline": knee_sentence(study, target_ms),
        "price": knee_price(study, target_ms),
        "charts": charts,
    }


def knee_sentence(study: Study, target_ms: float) -> str:
    under, over = knee_of(study, target_ms)
    target = f"P99 ITL under {plain(target_ms)} ms"
    if not study.done:
        return f"Looking for the most slots that keep {target}…"
    if not (fair := {slots: p99_itl(study.results[slots][0]) for slots in serving_most(study)}):
        return "Nothing can run with these settings, whatever the slots."
    if len(fair) < len(study.rows):
        target += (
            " (with no more rejections)"
            if study.results[min(fair)][0].b.rejected
            else " (with no rejections)"
        )
    if not under:
        best = words.beside(min(fair.values()), target_ms, decimals=1)
        return f"No slot count keeps {target}: the best is {best} ms."
    most = words.counted(under, "slot")
    if over:
        verb = "is the most that keeps" if under == 1 else "are the most that keep"
        return f"{most} {verb} {target}{_whose(study)}."
    if failing := [f"{slots:,}" for slots, itl in fair.items() if itl >= target_ms]:
        return f"Even {most} keep {target}, though it is missed with {words.listed(failing)}."
    return f"All slot counts, up to {under:,}, keep {target}{_whose(study)}."


def knee_price(study: Study, target_ms: float) -> str:
    """What keeping to the knee costs: a request that finds no slot has to wait for one."""
    under, over = knee_of(study, target_ms)
    if not (under and over and study.done):
        return ""
    ttfts = {slots: study.results[slots][0].b.ttft_ms.mean or 0 for slots in serving_most(study)}
    time = words.in_unit_of(max(ttfts.values()))
    price = f"With {under:,}, the first token takes {time(ttfts[under])} on average"
    if ttfts[under] <= FALLING_BEHIND * min(ttfts.values()):
        return f"{price}."
    return f"{price}: so few cannot keep up. A smaller prefill chunk may let more keep the target."


def knee_charts(study: Study, target_ms: float) -> Charts:
    under, over = knee_of(study, target_ms)
    first, last = min(study.results), max(study.results)

    def chart_of(curves: Curves, y: Scale) -> Chart:
        chart = _both_sides(study, doubling("Slots", study.results), y, curves)
        own = study.scenario.slots
        chart.ring("This scenario", own, curves[1].get(own))
        if under and over and study.done:
            chart.vertical(under, words.counted(under, "slot"))
        return chart

    def trend(what: str, curves: Curves, text: Callable[[float | None], str]) -> str:
        curve = curves[1]
        knee = f", {text(curve[under])} with {under:,}" if under and over and study.done else ""
        return (
            f"{what}{_whose(study, 'for')} is {text(curve[first])} with "
            f"{words.counted(int(first), 'slot')}{knee} and {text(curve[last])} with {last:,}."
        )

    throughput = _curves(study, lambda result: result.throughput_tok_s)
    itl = _curves(study, lambda result: result.itl_ms.p99)
    latency = _curves(study, lambda result: result.latency_ms.p99)
    itl_chart = chart_of(itl, times_scale("P99 ITL", [*_values(itl), target_ms]))
    itl_caption = f"{knee_sentence(study, target_ms)} {knee_price(study, target_ms)}".strip()
    itl_chart.horizontal(target_ms, "Target")
    rate = chart_of(throughput, linear("Tokens a second", _values(throughput), words.number))
    slowest = chart_of(latency, times_scale("P99 latency", _values(latency)))
    return {
        "throughput": finished(rate, study, trend("Throughput", throughput, words.pace)),
        "itl": finished(itl_chart, study, itl_caption),
        "latency": finished(slowest, study, trend("P99 latency", latency, words.duration)),
    }


def chunk_chart(study: Study) -> ChartPlot:
    off = 2 * max(*study.rows, 1024)  # "Off" is drawn as the largest chunk of all.
    results = {
        c or off: study.results[c][0].b for c in sorted(study.results, key=lambda c: c or off)
    }
    gaps = {chunk: result.itl_ms.max for chunk, result in results.items()}
    ttfts = {chunk: result.ttft_ms.mean for chunk, result in results.items()}

    def name(chunk: float) -> str:
        return "off" if chunk == off else plain(chunk)

    chart = Chart(
        doubling("Prefill chunk, tokens", results, name),
        times_scale("Time", [*gaps.values(), *ttfts.values()]),
    )
    for label, series, curve in (
        ("Longest token gap", "lower", gaps),
        ("Mean TTFT", "warm", ttfts),
    ):
        chart.line(label, series, curve.items(), go=lambda chunk: at_value(study, chunk % off))
    own = study.scenario.chunk or off
    chart.ring("This scenario", own, gaps.get(own))
    small, large = min(results), max(results)
    gap, ttft = ({c: words.duration(curve[c]) for c in (small, large)} for curve in (gaps, ttfts))
    caption = (
        f"With chunk {name(small)}, the longest gap{_whose(study, 'for')} is {gap[small]} and "
        f"mean TTFT {ttft[small]}; with chunk {name(large)}, {gap[large]} and {ttft[large]}."
    )
    if gaps[small] is None or gaps[large] is None:  # No answer has a second token.
        caption = (
            f"With chunk {name(small)}, mean TTFT{_whose(study, 'for')} is {ttft[small]}; "
            f"with chunk {name(large)}, {ttft[large]}."
        )
    return finished(chart, study, caption, lambda chunk: chunk or off)


def rate_chart(study: Study) -> ChartPlot:
    curves = _curves(study, lambda result: result.latency_ms.mean)
    x = linear("Arrivals a second", study.results)
    chart = _both_sides(study, x, times_scale("Mean latency", _values(curves)), curves)
    named = zip(study.saturation, names_of(study.scenario), strict=True)
    *slower, (highest, fastest) = sorted((rate, name) for rate, name in named if rate)
    caption = (
        f"With {fastest.phrase} the queue grows above about {words.rate(highest, digits=2)} "
        "requests a second"
    )
    label = fastest.label
    for rate, name in slower:
        is_close = highest - rate < x.high / 8
        chart.vertical(rate, "" if is_close else name.label, side="left")
        label = "Both" if is_close else label
        caption += f", and with {name.phrase} above {words.rate(rate, digits=2)}"
    chart.vertical(highest, label, side="right")
    if study.rejecting:
        caption += ", counting those that are rejected"
    measured = words.counted(study.scenario.requests, "request")
    return finished(chart, study, f"{caption}. Each point is {measured}.")


def _whose(study: Study, preposition: str = "with") -> str:
    """Names the lower side, unless the sides differed only in the option that is swept."""
    if not differences(study.scenario):
        return ""
    return f" {preposition} {names_of(study.scenario)[1].phrase}"


def _curves(study: Study, figure: Callable[[Result], float | None]) -> Curves:
    firsts = {x: rows[0] for x, rows in study.results.items()}
    upper = {x: figure(row.a) for x, row in firsts.items()}
    return [upper, {x: figure(row.b) for x, row in firsts.items()}]


def _values(curves: Curves) -> list[float | None]:
    return [value for curve in curves for value in curve.values()]


def _both_sides(study: Study, x: Scale, y: Scale, curves: Curves) -> Chart:
    chart, go = Chart(x, y), partial(at_value, study)
    if not differences(study.scenario):
        chart.line("Both sides", "lower", curves[1].items(), go=go)
        return chart
    for name, series, curve in zip(names_of(study.scenario), SIDE_SERIES, curves, strict=True):
        chart.line(name.label, series, curve.items(), go=go)
    return chart
