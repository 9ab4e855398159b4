"""Why batch at all: what one step costs, against the tokens in it."""

from collections import Counter

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.charts.chart import Chart, linear, time_tick
from batchlab.core.presentation.messages import Bound, Charts, Picture
from batchlab.core.presentation.timeline.samples import Sample, samples_of
from batchlab.core.presentation.timeline.track import Column
from batchlab.core.results.sides import Side
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Run

MOST_DOTS = 300
WIDE_SLOTS = (1, 2, 4, *range(8, 513, 8))  # A slider that goes well past every GPU's ridge.


def why_batch(scenario: Scenario) -> Picture:
    """For the lesson: the two bars of a step in which every slot generates a token."""
    served = scenario.deployment
    tokens, ridge = scenario.slots, served.ridge_tokens
    read_ms, ms, most = (
        _ideal_ms(scenario, 1),
        _ideal_ms(scenario, tokens),
        max(tokens, *WIDE_SLOTS),
    )
    compute_ms, scale_ms = read_ms * tokens / ridge, _ideal_ms(scenario, most)
    sums = (
        ("Memory", f"read {served.weight_bytes / 1e9:.0f} GB of weights, once", read_ms),
        ("Compute", f"do the arithmetic for {words.counted(tokens, 'token')}", compute_ms),
    )
    bounds = [
        Bound(name=name, sum=text, time=_fine(time), bar=time / scale_ms, bounds=is_longer)
        for (name, text, time), is_longer in zip(
            sums, (tokens <= ridge, tokens > ridge), strict=True
        )
    ]
    time, _ = _charts(scenario, most, [])
    time.ring("This step", tokens, ms)
    headline = f"A step for {words.counted(tokens, 'request')} takes {words.duration(ms)}"
    if tokens > ridge:
        headline += ": past the ridge, the arithmetic is the slower."
    else:
        headline += ", just as for one." if tokens > 1 else ", nearly all of it spent reading."
    each = f"{_fine(ms / tokens)} for each token: {words.whole(tokens / ms * 1000)} tokens a second"
    return {
        "headline": headline,
        "mechanism": {
            "bounds": bounds,
            "step": ms / scale_ms,
            "step_time": _fine(ms),
            "each": each,
        },
        "charts": {"step_time": time.figure(_time_caption(scenario))},
    }


def roofline(side: Side) -> Charts:
    """For Explore: the roofline, and the run's steps on it."""
    run, scenario = side.run, side.scenario
    shown = range(0, run.steps, -(-run.steps // MOST_DOTS) or 1)
    samples = samples_of(run, [Column(step, step + 1, step, step) for step in shown])
    distinct = list({(s.tokens, round(s.ms, 1)): s for s in reversed(samples)}.values())
    ridge, base_ms = scenario.deployment.ridge_tokens, _ideal_ms(scenario, 1)
    most = max([round(2.5 * ridge), *(sample.tokens for sample in distinct)])
    time, pace = _charts(scenario, most, distinct)
    dots = "This run's steps" if len(shown) == run.steps else "A sample of this run's steps"
    for chart in (time, pace):
        chart.key.append({"name": dots, "look": "dot warm"})
    past = steps_past_the_ridge(run)
    how_many = {0: "none lies", 1: "one lies"}.get(past, f"{past:,} lie")
    remark = f"Of this run's {words.counted(run.steps, 'step')}, {how_many} past the ridge."
    pace_caption = (
        f"Ideally one token a step gives {words.whole(1000 / base_ms)} tokens a second, a "
        f"batch at the ridge {words.whole(ridge / base_ms * 1000)}, and a larger one no more."
    )
    go = {"view": "inspect", "policy": side.key}
    return {
        "step_time": {**time.figure(f"{_time_caption(scenario)} {remark}"), "go": go},
        "pace": {**pace.figure(pace_caption), "go": go},
    }


def steps_past_the_ridge(run: Run) -> int:
    prefilled: Counter[int] = Counter()
    for piece in run.pieces:
        prefilled[piece.step] += piece.tokens
    ridge = run.scenario.deployment.ridge_tokens
    return sum(s.steps for s in run.stretches if s.decodes + prefilled[s.step] > ridge)


def _fine(ms: float) -> str:
    """One token's share of a step is some hundredths of a millisecond."""
    return f"{ms:.2g} ms" if ms < 1 else words.duration(ms)


def _ideal_ms(scenario: Scenario, tokens: float) -> float:
    base_ms = scenario.deployment.base_step_ns / NS_PER_MS
    return base_ms * max(1, tokens / scenario.deployment.ridge_tokens)


def _time_caption(scenario: Scenario) -> str:
    return (
        f"Ideally a step takes {words.duration(_ideal_ms(scenario, 1))} for up to "
        f"{int(scenario.deployment.ridge_tokens)} tokens, and then grows with them."
    )


def _charts(scenario: Scenario, most: int, steps: list[Sample]) -> tuple[Chart, Chart]:
    """Step time and tokens a second. The axis is linear, so that a straight line looks straight."""
    ridge = scenario.deployment.ridge_tokens
    ideal = [(size, _ideal_ms(scenario, size)) for size in (1, round(ridge), most)]
    points = ideal + [(step.tokens, step.ms) for step in steps]
    x = linear("Tokens in the step", [most])
    time = Chart(x, linear("Step time", (ms for _, ms in points), words.duration, time_tick))
    pace = Chart(x, linear("Tokens a second", (n / ms * 1000 for n, ms in points), words.whole))
    time.line("Ideal roofline", "lower", ideal, dots=False)
    pace.line("Ideal roofline", "lower", ((n, n / ms * 1000) for n, ms in ideal), dots=False)
    for chart in (time, pace):
        chart.vertical(ridge, f"ridge: {int(ridge)} tokens", side="right")
    for step in steps:
        tip = f"{words.counted(step.tokens, 'token')} in {words.duration(step.ms)}"
        go = {"step": str(step.step)}
        time.dot(step.tokens, step.ms, "warm", tip, go)
        pace.dot(step.tokens, step.tokens / step.ms * 1000, "warm", tip, go)
    return time, pace
