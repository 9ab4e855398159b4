"""Why batch at all: what one step costs, against the tokens in it."""

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.charts.chart import Chart, doubling, linear, linear_times
from batchlab.core.presentation.messages import Bound, Changes, Charts, Picture
from batchlab.core.presentation.timeline.samples import Sample, samples_of
from batchlab.core.presentation.timeline.track import Column
from batchlab.core.results.sides import Side
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Served

Dot = tuple[Sample, Changes]  # A step, and what opens it.

MOST_DOTS = 300
CURVE_POINTS = 40
WIDE_SLOTS = (1, 2, 4, *range(8, 513, 8))  # A slider that goes well past every GPU's ridge.


def why_batch(scenario: Scenario) -> Picture:
    """For the lesson: the two bars of a step in which every slot generates a token."""
    served = scenario.deployment
    tokens, ridge = scenario.slots, served.ridge_tokens
    read_ms, compute_ms = _bounds_ms(scenario, tokens)
    ms, most = max(read_ms, compute_ms), max(tokens, *WIDE_SLOTS)
    scale_ms, reading = _ideal_ms(scenario, most), f"{served.bytes_read(tokens) / 1e9:.0f} GB"
    sums = (
        ("Memory", f"read {reading} of weights, once{_experts(scenario, tokens)}", read_ms),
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
    elif served.model.experts:
        headline += f", and reads about {served.model.experts_read(tokens)} in each layer."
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
    stride, found = -(-run.steps // MOST_DOTS) or 1, dict[tuple[int, float], Dot]()
    for replica in run.replicas:
        shown = [Column(step, step + 1, step, step) for step in range(0, replica.steps, stride)]
        where = {"replica": str(replica.index)} if scenario.replicas > 1 else {}
        for sample in samples_of(replica, shown):
            go: Changes = {**where, "step": str(sample.step)}
            found.setdefault((sample.tokens, round(sample.ms, 1)), (sample, go))
    distinct = [*found.values()]
    ridge, base_ms = scenario.deployment.ridge_tokens, _ideal_ms(scenario, 1)
    most = max([2, round(2.5 * ridge), *(sample.tokens for sample, _ in distinct)])
    time, pace = _charts(scenario, most, distinct)
    dots = "This run's steps" if stride == 1 else "A sample of this run's steps"
    for chart in (time, pace):
        chart.key.append({"name": dots, "look": "dot warm"})
    past = steps_past_the_ridge(run)
    how_many = {0: "none lies", 1: "one lies"}.get(past, f"{past:,} lie")
    remark = f"Of this run's {words.counted(run.steps, 'step')}, {how_many} past the ridge."
    most_a_second = ridge / _ideal_ms(scenario, ridge) * 1000
    pace_caption = (
        f"Ideally one token a step gives {words.whole(1000 / base_ms)} tokens a second, a "
        f"batch at the ridge {words.whole(most_a_second)}, and a larger one no more."
    )
    if scenario.replicas > 1:
        pace_caption += " That is for each replica."
    if scenario.draft_tokens:
        pace_caption += " Every draft that is checked counts here, kept or not."
    go = {"view": "inspect", "policy": side.key}
    return {
        "step_time": {**time.figure(f"{_time_caption(scenario)} {remark}"), "go": go},
        "pace": {**pace.figure(pace_caption), "go": go},
    }


def steps_past_the_ridge(run: Served) -> int:
    ridge = run.scenario.deployment.ridge_tokens
    sizes = (size for replica in run.replicas for size in replica.step_sizes.items())
    return sum(steps for tokens, steps in sizes if tokens > ridge)


def _fine(ms: float) -> str:
    """One token's share of a step is some hundredths of a millisecond."""
    return f"{ms:.2g} ms" if ms < 1 else words.duration(ms)


def _bounds_ms(scenario: Scenario, tokens: float) -> tuple[float, float]:
    """Ideally: the time to read the weights, and that of the arithmetic."""
    served = scenario.deployment
    compute_ns = 2 * served.model.active_parameters * tokens / served.flops_per_ns
    return served.bytes_read(tokens) / served.bytes_per_ns / NS_PER_MS, compute_ns / NS_PER_MS


def _ideal_ms(scenario: Scenario, tokens: float) -> float:
    return max(_bounds_ms(scenario, tokens))


def _experts(scenario: Scenario, tokens: int) -> str:
    model = scenario.deployment.model
    return f": about {model.experts_read(tokens)} in a layer" if model.experts else ""


def _time_caption(scenario: Scenario) -> str:
    model, ridge = scenario.deployment.model, scenario.deployment.ridge_tokens
    one, at_ridge = (words.duration(_ideal_ms(scenario, tokens)) for tokens in (1, ridge))
    if ridge < 1:
        return f"Ideally a step takes {one} for each token: even one is past the ridge."
    if model.experts:
        return (
            f"Ideally one token reads {model.experts_read(1)} in each layer, in {one}. More tokens "
            f"read more, in up to {at_ridge}. Past {int(ridge):,}, the arithmetic is the slower."
        )
    return f"Ideally a step takes {one} for up to {int(ridge)} tokens, and then grows with them."


def _charts(scenario: Scenario, most: int, steps: list[Dot]) -> tuple[Chart, Chart]:
    """Step time and tokens a second. The axis is linear, so that a straight line looks straight,
    unless there are experts: their curve lies far to the left of the ridge."""
    model, ridge = scenario.deployment.model, scenario.deployment.ridge_tokens
    sizes, x = {1, min(max(1, round(ridge)), most), most}, linear("Tokens in the step", [most])
    if model.experts:
        sizes |= {round(most ** (n / CURVE_POINTS)) for n in range(CURVE_POINTS)}
        x = doubling("Tokens in the step (log scale)", (1, 14 * most))  # The labels need room.
    ideal = [(size, _ideal_ms(scenario, size)) for size in sorted(sizes)]
    points = ideal + [(step.tokens, step.ms) for step, _ in steps]
    time = Chart(x, linear_times("Step time", (ms for _, ms in points)))
    pace = Chart(x, linear("Tokens a second", (n / ms * 1000 for n, ms in points), words.whole))
    time.line("Ideal roofline", "lower", ideal, dots=False)
    pace.line("Ideal roofline", "lower", ((n, n / ms * 1000) for n, ms in ideal), dots=False)
    for chart in (time, pace) if 1 <= ridge <= most else ():
        has_room = chart.vertical(ridge, "compute-bound", side="right", other="memory-bound")
        text = f"ridge: {int(ridge):,} tokens{'' if has_room else '; memory-bound below that'}"
        chart.drawing.add("notes", x=x(ridge), y=0, text=text, anchor="bottom_left")
    for size in (size for size in (8, 64) if model.experts and size <= most):
        y, text = _ideal_ms(scenario, size), model.experts_read(size)
        time.drawing.add("notes", x=x(size), y=y, text=text, anchor="top_left")
    for step, go in steps:
        tip = f"{words.counted(step.tokens, 'token')} in {words.duration(step.ms)}"
        tip += _experts(scenario, step.tokens)
        time.dot(step.tokens, step.ms, "warm", tip, go)
        pace.dot(step.tokens, step.tokens / step.ms * 1000, "warm", tip, go)
    return time, pace
