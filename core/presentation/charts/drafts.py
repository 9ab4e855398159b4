"""What drafts gain, as the clients grow."""

from batchlab.core import words
from batchlab.core.presentation.charts import surveys
from batchlab.core.presentation.charts.chart import Chart, doubling, linear
from batchlab.core.presentation.drawing import plain
from batchlab.core.presentation.messages import Charts
from batchlab.core.results.studies import decoding_replicas
from batchlab.core.results.surveys.drafts import DraftSurvey


def drafts_charts(survey: DraftSurvey) -> Charts:
    curves = {drafts: gains for drafts in survey.drafts if (gains := survey.gains(drafts))}
    if not curves:
        return {}
    points = [point for gains in curves.values() for point in gains.items()]
    chart = Chart(
        doubling("Clients (log scale)", (clients for clients, _ in points)),
        linear("Gain in TPOT", [1, *(g for _, g in points)], words.round_times, _tick),
    )
    others, ridges = iter(("upper", "warm")), []
    for drafts, gains in curves.items():
        name, series = words.counted(drafts, "draft"), "lower"
        if drafts != survey.own:
            series = next(others)
        chart.line(name, series, gains.items(), dots=False)
        for clients, gain in gains.items():
            without, found = (survey.found[k][clients] for k in (0, drafts))
            times = (words.duration(each.result.tpot_ms.mean) for each in (without, found))
            tip = (
                f"{name}, {words.counted(clients, 'client')}: {words.round_times(gain)}\n"
                "Mean TPOT goes from {} to {}".format(*times)
            )
            upper, lower = ({survey.option: k} for k in (0, drafts))
            go = surveys.pair(survey, upper, lower, survey.point(clients))
            surveys.dot(chart, (clients, gain), series, tip, go, found)
        if (ridge := survey.at_the_ridge(drafts)) in gains:
            ridges.append((ridge, gains[ridge]))
    chart.horizontal(1, "No gain")
    for ridge, gain in ridges:
        each = " on each replica" * (survey.scenario.replicas > 1)
        tokens = int(survey.scenario.deployment.ridge_tokens)
        chart.ring(f"The ridge: clients × (1 + drafts) = {tokens:,} tokens{each}", ridge, gain)
    return {"drafts": surveys.finished(chart, survey, drafts_answer(survey))}


def drafts_answer(survey: DraftSurvey) -> str:
    if not (gains := survey.gains(survey.own)):
        return "No run has a TPOT to compare, with drafts and without."
    subject = f"{words.counted(survey.own, 'draft')} a step"
    pay, stop = ("pays", "stops") if survey.own == 1 else ("pay", "stop")
    few, many = min(gains), max(gains)

    def at(clients: int) -> str:
        return f"{words.round_times(gains[clients])} with {words.counted(clients, 'client')}"

    ends = f"The gain is {words.listed([*map(at, dict.fromkeys((few, many)))])}."
    if not (paying := [clients for clients, gain in gains.items() if gain > 1]):
        return f"{subject} never {pay} here. {ends}"
    if paying[-1] < many:
        after = min(clients for clients in gains if clients > paying[-1])
        return f"{subject} {stop} paying between {paying[-1]:,} and {after:,} clients. {ends}"
    still = "still " * (gains[few] > 1)  # With experts, drafts may lose at first.
    answer = f"{subject} {still}{pay} with {words.counted(many, 'client')}. {ends}"
    batch = survey.found[survey.own][many].batch
    if 2 * batch * decoding_replicas(survey.scenario) < many - 1:
        answer += f" But a step decodes only about {max(1, batch):,.0f}: the others wait."
    return answer


def stops_paying(survey: DraftSurvey) -> bool:
    gains = [gain for drafts in survey.drafts for gain in survey.gains(drafts).values()] or [1]
    return min(gains) <= 1 < max(gains)


def _tick(gain: float) -> str:
    return f"{plain(gain)}×"
