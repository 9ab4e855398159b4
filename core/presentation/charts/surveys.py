"""What the charts of drafts, routers and the split share."""

from batchlab.core import words
from batchlab.core.inputs.overrides import overrides_text
from batchlab.core.presentation.charts.chart import Chart
from batchlab.core.presentation.charts.omissions import KEY_NAME
from batchlab.core.presentation.charts.opening import to_compare
from batchlab.core.presentation.messages import Changes, ChartPlot
from batchlab.core.results.surveys.survey import Found, Options, Survey


def pair(survey: Survey, upper: Options, lower: Options, shared: Options) -> Changes:
    """The changes that open two of its runs, one above the other."""
    static = {"batching": "static"} if survey.batching == "static" else {}
    changes = {name: f"{value:.12g}" for name, value in shared.items()}
    for key, own in (("a", upper), ("b", lower)):
        texts = {name: str(value).replace(",", " ") for name, value in own.items()}
        changes[key] = overrides_text({**static, **texts})
    return changes


def dot(
    chart: Chart, at: tuple[float, float], series: str, tip: str, go: Changes, of: Found
) -> None:
    """With a cross on it, if its run rejects requests."""
    if rejected := of.result.rejected:
        tip += f"\nRejected: {rejected:,} of {rejected + of.result.completed:,}"
        chart.drawing.add("crosses", x=chart.x(at[0]), y=chart.y(at[1]))
        if all(entry["name"] != KEY_NAME for entry in chart.key):
            chart.key.append({"name": KEY_NAME, "look": "cross"})
    chart.dot(*at, series, tip, go)


def finished(chart: Chart, survey: Survey, caption: str, warns: bool = True) -> ChartPlot:
    figure = chart.figure(caption, warning(survey) if warns else "")
    go = {n: text for n, text in to_compare(survey.scenario).items() if n not in survey.of_sides}
    return {**figure, "go": go}


def warning(survey: Survey) -> str:
    sentences = []
    if rejecting := sum(found.result.rejected > 0 for _, found in survey.runs):
        runs = words.counted(len(survey.runs), "run")
        sentences.append(f"Requests are rejected in {rejecting:,} of {runs}.")
    if survey.failures:
        why = ", as too large for the page or at odds with another option."
        sentences.append(
            f"{words.counted(len(survey.failures), 'run')} could not be made"
            + (f". {survey.mistake.with_place}" if survey.mistake else why)
        )
    return " ".join(sentences)
