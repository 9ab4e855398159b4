"""What a study's chart leaves out: rejected requests, and values that could not be run."""

from collections.abc import Callable

from batchlab.core import words
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.presentation.charts.chart import Chart
from batchlab.core.presentation.charts.opening import to_compare
from batchlab.core.presentation.messages import ChartPlot
from batchlab.core.results.studies import Study

KEY_NAME = "Rejects requests"


def finished(
    chart: Chart, study: Study, caption: str, place: Callable[[float], float] = float
) -> ChartPlot:
    """The chart, with a cross on each point that rejects requests and a warning under it.

    `place` says where a swept value lies on the chart's x axis.
    """
    rejecting = {place(value): rejected_text(study, value) for value in study.rejecting}
    chart.crosses(KEY_NAME, "Rejected", rejecting)
    return {**chart.figure(caption, warning(study)), "go": to_compare(study.scenario)}


def rejected_text(study: Study, value: float) -> str:
    rows = study.rows[value]
    most = "up to " if len({row.rejected for row in rows}) > 1 else ""
    return f"{most}{study.rejecting.get(value, 0):,} of {rows[0].requests:,}"


def warning(study: Study) -> str:
    option, sentences = OPTIONS[study.option], []
    if study.rejecting:
        rows = [row for of_value in study.rows.values() for row in of_value]
        worst = max(study.rejecting, key=study.rejecting.__getitem__)
        runs = f"{sum(row.rejected > 0 for row in rows):,} of these {len(rows):,} runs"
        sentences.append(
            f"Requests are rejected in {runs if rows[1:] else 'this run'}, and left out of the "
            f"figures: {rejected_text(study, worst)} with {option.label} at {option.shown(worst)}."
        )
        if not all(row.is_comparable for row in rows):
            sentences.append("Where the sides reject different requests, they cannot be compared.")
    if study.refused:
        values = words.listed([option.shown(value) for value in sorted(study.refused)])
        why = "Not run, as too large for the page or at odds with another option"
        sentences.append(f"{'Not finished' if study.mistake else why}: {option.label} at {values}.")
    if study.mistake:
        sentences.append(study.mistake.with_place)
    return " ".join(sentences)
