"""The charts in which one thing is bought with another: slots, chunk size and arrival rate."""

from collections.abc import Callable

from batchlab.core import words
from batchlab.core.pictures.chart import Chart, Scale, doubling, linear, times_scale
from batchlab.core.pictures.drawing import Json, plain
from batchlab.core.results.metrics import Result
from batchlab.core.results.studies import Study, knee_of, p99_itl
from batchlab.core.simulator.run import POLICIES

Curves = dict[str, dict[float, float | None]]

FALLING_BEHIND = 10  # Times the best latency.


def knee_sentence(study: Study, target_ms: float) -> str:
    under, over = knee_of(study, target_ms)
    target = f"P99 ITL under {plain(target_ms)} ms"
    if not study.done:
        return f"Looking for the most slots that keep {target}…"
    if not under:
        best = min((p99_itl(rows[0]) for rows in study.results.values()), default=None)
        return f"No slot count keeps {target}: the best is {words.duration(best)}."
    if over:
        verb = "is the most that keeps" if under == 1 else "are the most that keep"
        return f"{words.counted(under, 'slot')} {verb} {target} with continuous batching."
    if failing := [s for s, rows in study.results.items() if p99_itl(rows[0]) >= target_ms]:
        names = words.listed([f"{slots:,}" for slots in failing])
        return f"Even {under:,} slots keep {target}, though {names} do not."
    return f"All slot counts, up to {under:,}, keep {target} with continuous batching."


def knee_charts(study: Study, target_ms: float) -> dict[str, Json]:
    under, over = knee_of(study, target_ms)
    first, last = min(study.results), max(study.results)

    def chart_of(curves: Curves, y: Scale) -> Chart:
        chart = _both_policies(doubling("Slots", study.results), y, curves)
        own = study.scenario.slots
        chart.ring("This scenario", own, curves["continuous"].get(own))
        if under and over and study.done:
            chart.vertical(under, words.counted(under, "slot"))
        return chart

    def trend(what: str, curves: Curves, text: Callable[[float | None], str]) -> str:
        curve = curves["continuous"]
        knee = f", {text(curve[under])} at the knee" if under and over and study.done else ""
        return (
            f"Continuous batching's {what} is {text(curve[first])} with "
            f"{words.counted(int(first), 'slot')}{knee} and {text(curve[last])} with {last:,}."
        )

    throughput = _curves(study, lambda result: result.throughput_tok_s)
    itl = _curves(study, lambda result: result.itl_ms.p99)
    latency = _curves(study, lambda result: result.latency_ms.p99)
    itl_chart = chart_of(itl, times_scale("P99 ITL", [*_values(itl), target_ms]))
    itl_caption = knee_sentence(study, target_ms)
    if under and over and study.done:
        at_knee, best = latency["continuous"][under] or 0, min(filter(None, _values(latency)))
        if at_knee > FALLING_BEHIND * best:
            itl_caption += (
                f" But so few fall behind: P99 latency is {words.duration(at_knee)}. "
                "A smaller prefill chunk may let more slots keep the target."
            )
    itl_chart.horizontal(target_ms, "Target")
    rate = chart_of(throughput, linear("Tokens a second", _values(throughput), words.number))
    slowest = chart_of(latency, times_scale("P99 latency", _values(latency)))
    return {
        "throughput": rate.to_json(trend("throughput", throughput, words.pace)),
        "itl": itl_chart.to_json(itl_caption),
        "latency": slowest.to_json(trend("P99 latency", latency, words.duration)),
    }


def chunk_chart(study: Study) -> Json:
    off = 2 * max(*study.results, 1024)  # "Off" is drawn as the largest chunk of all.
    results = {
        c or off: study.results[c][0].continuous
        for c in sorted(study.results, key=lambda c: c or off)
    }
    gaps = {chunk: result.itl_ms.max for chunk, result in results.items()}
    ttfts = {chunk: result.ttft_ms.mean for chunk, result in results.items()}

    def name(chunk: float) -> str:
        return "off" if chunk == off else plain(chunk)

    chart = Chart(
        doubling("Prefill chunk, tokens", results, name),
        times_scale("Time", [*gaps.values(), *ttfts.values()]),
    )
    chart.line("Longest token gap", "continuous", gaps.items())
    chart.line("Mean TTFT", "warm", ttfts.items())
    own = study.scenario.chunk or off
    chart.ring("This scenario", own, gaps.get(own))
    small, large = min(results), max(results)
    gap, ttft = ({c: words.duration(curve[c]) for c in (small, large)} for curve in (gaps, ttfts))
    return chart.to_json(
        f"With continuous batching and chunk {name(small)}, the longest gap is {gap[small]} and "
        f"mean TTFT {ttft[small]}; with chunk {name(large)}, {gap[large]} and {ttft[large]}."
    )


def rate_chart(study: Study) -> Json | None:
    curves = _curves(study, lambda result: result.latency_ms.mean)
    curves = {policy: {x: y for x, y in curve.items() if x} for policy, curve in curves.items()}
    if not curves["static"]:
        return None
    x = linear("Arrivals a second", curves["static"])
    chart = _both_policies(x, times_scale("Mean latency", _values(curves)), curves)
    capacity = {}
    for policy in POLICIES:
        backlog: Result = getattr(study.results[0][0], policy)
        capacity[policy] = backlog.completed / backlog.duration_ms * 1000
    apart = abs(capacity["continuous"] - capacity["static"]) > x.high / 8
    chart.vertical(capacity["static"], "static" if apart else "", side="left")
    chart.vertical(capacity["continuous"], "continuous" if apart else "both", side="right")
    return chart.to_json(
        f"Static batching saturates near {words.number(capacity['static'])} requests a second and "
        f"continuous near {words.number(capacity['continuous'])}; past that, the queue only grows. "
        f"Measured on {study.scenario.requests:,} requests."
    )


def _curves(study: Study, figure: Callable[[Result], float | None]) -> Curves:
    return {
        policy: {x: figure(getattr(rows[0], policy)) for x, rows in study.results.items()}
        for policy in POLICIES
    }


def _values(curves: Curves) -> list[float | None]:
    return [value for curve in curves.values() for value in curve.values()]


def _both_policies(x: Scale, y: Scale, curves: Curves) -> Chart:
    chart = Chart(x, y)
    for policy, curve in curves.items():
        chart.line(policy.title(), policy, curve.items())
    return chart
