"""Prefill apart from decode, beside the same GPUs together."""

from batchlab.core import words
from batchlab.core.presentation.charts import surveys
from batchlab.core.presentation.charts.chart import SIDE_SERIES, Chart, Scale, linear, shares
from batchlab.core.presentation.messages import Changes, ChartPlot, Charts
from batchlab.core.results.capacity import LEAST_GOODPUT, a_second
from batchlab.core.results.surveys.split import CHUNKS, PRECISION, Layout, SplitSurvey

PER_GPU = "Requests a second for each GPU"


def split_charts(survey: SplitSurvey) -> Charts:
    if not survey.layouts:
        return {}
    return {"split": _rates(survey), "goodput": _goodputs(survey)}


def split_verdict(survey: SplitSurvey) -> str:
    """Rates that the search cannot tell apart are a draw. It is empty if they do not compare."""
    together, apart = survey.best(apart=False), survey.best(apart=True)
    if not (together and apart and (together.sustained or apart.sustained)):
        return ""
    if apart.sustained > PRECISION * together.sustained:
        return "wins"
    return "loses" if together.sustained > PRECISION * apart.sustained else "changes little"


def split_answer(survey: SplitSurvey) -> str:
    together, apart = survey.best(apart=False), survey.best(apart=True)
    if not (together and apart):
        few = "requests run" if survey.unsettled else "runs could be made"
        return f"Too few {few} to tell what these GPUs sustain, both together and apart."
    if not (verdict := split_verdict(survey)):
        return "Together or apart, these GPUs keep the targets at no rate."
    rate = a_second(survey.per_gpu(apart.sustained))
    best = f"The best split, {_label(survey, apart)}, sustains {rate} for each GPU"
    if not apart.sustained:
        best = "No split keeps the targets"
    rival = f"together, with chunk {together.chunk:,}, a GPU sustains {_rate(survey, together)}"
    if not together.sustained:
        rival = "together, no chunk that was tried keeps the targets"
    return f"Splitting {verdict} here. {best}; {rival}."


def _rates(survey: SplitSurvey) -> ChartPlot:
    replicas, layouts = survey.scenario.replicas, survey.layouts
    counts = range(1, replicas, 1 + replicas // 10)
    ticks = [(0, "none"), *((count, str(count)) for count in counts)]
    rates = [survey.per_gpu(layout.sustained) for layout in layouts]
    chart = Chart(
        Scale(f"Prefill replicas, of {replicas}", -0.1, replicas - 0.9, ticks),
        linear(PER_GPU, [1.06 * rate for rate in rates], words.rate),
    )
    points = sorted(zip(layouts, rates, strict=True), key=lambda point: point[0].prefill_replicas)
    apart = [(each.prefill_replicas, rate) for each, rate in points if each.prefill_replicas]
    chart.line("Apart", "lower", apart, dots=False)
    chart.key.append({"name": "Together, for each chunk", "look": "dot upper"})
    for layout, rate in points:
        value = layout.sustained or min(layout.tried)
        tip = f"{_label(survey, layout)}\nRequests a second for each GPU: {_rate(survey, layout)}"
        series, go = SIDE_SERIES[bool(layout.prefill_replicas)], _pair(survey, layout, value)
        surveys.dot(chart, (layout.prefill_replicas, rate), series, tip, go, layout.tried[value])
    if (together := survey.best(apart=False)) and (level := survey.per_gpu(together.sustained)):
        chart.horizontal(level, "The best together")
        for text, anchor in (("splitting wins", "bottom_right"), ("loses", "top_right")):
            chart.drawing.add("notes", x=chart.x.high, y=level, text=text, anchor=anchor)
    figure = surveys.finished(chart, survey, split_answer(survey))
    if survey.unsettled:
        points_lost = words.counted(survey.unsettled, "point")
        left_out = f"Too few requests run for the server to settle at {points_lost}."
        figure["warning"] = f"{figure['warning']} {left_out}".strip()
    rows = [[_label(survey, layout), _rate(survey, layout)] for layout, _ in points]
    return {**figure, "table": {"head": ["GPUs", PER_GPU], "rows": rows}}


def _goodputs(survey: SplitSurvey) -> ChartPlot:
    rivals = [each for each in map(survey.best, (False, True)) if each]
    # The search may have begun far above what the targets allow.
    most = 1.6 * max(layout.sustained for layout in rivals) or float("inf")
    values = [sorted(value for value in layout.tried if value <= most) for layout in rivals]
    rates = [survey.per_gpu(value) for each in values for value in each]
    chart = Chart(linear(PER_GPU, rates, words.rate), shares("Goodput", words.goodput))
    for layout, shown in zip(rivals, values, strict=True):
        label, series = _label(survey, layout), SIDE_SERIES[bool(layout.prefill_replicas)]
        line = [(survey.per_gpu(value), layout.goodput(value)) for value in shown]
        chart.line(label, series, line, dots=False)
        for value, (rate, goodput) in zip(shown, line, strict=True):
            tip = f"{label}\nGoodput: {words.goodput(goodput)}\n{PER_GPU}: {words.rate(rate)}"
            go = _pair(survey, layout, value)
            surveys.dot(chart, (rate, goodput), series, tip, go, layout.tried[value])
            if value == layout.sustained:
                chart.drawing.add("rings", x=rate, y=goodput)
    chart.horizontal(LEAST_GOODPUT, f"{LEAST_GOODPUT:.0%}")
    requests = words.counted(survey.scenario.requests_in_all, "request")
    caption = f"Each point is {requests}. A ring is the most that is sustained."
    return surveys.finished(chart, survey, caption, warns=False)


def _pair(survey: SplitSurvey, layout: Layout, value: float) -> Changes:
    """It opens beside the best of the other kind."""
    is_apart = bool(layout.prefill_replicas)
    rival = survey.best(apart=not is_apart) or Layout(int(not is_apart), CHUNKS[-1])
    together, apart = (rival, layout) if is_apart else (layout, rival)
    return surveys.pair(survey, together.options, apart.options, {survey.load: value})


def _label(survey: SplitSurvey, layout: Layout) -> str:
    if prefills := layout.prefill_replicas:
        return f"{prefills} to prefill and {survey.scenario.replicas - prefills} to decode"
    return f"Together, chunk {layout.chunk:,}"


def _rate(survey: SplitSurvey, layout: Layout) -> str:
    return words.rate(survey.per_gpu(layout.sustained))
