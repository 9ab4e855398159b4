"""What each user gets against what each GPU gives, as the clients grow."""

from batchlab.core import words
from batchlab.core.presentation.charts import omissions
from batchlab.core.presentation.charts.chart import SIDE_SERIES, Chart, linear
from batchlab.core.presentation.charts.opening import at_value, to_compare
from batchlab.core.presentation.messages import ChartPlot, NoChart
from batchlab.core.results.capacity import gpus_in_all
from batchlab.core.results.studies import Study
from batchlab.core.scenarios.names import differences, names_of

Curve = dict[float, tuple[float, float]]  # By clients: tokens a second for a user, and for a GPU.

FOR_A_USER, FOR_A_GPU = "Tokens a second for each user", "Tokens a second for each GPU"


def clients_chart(study: Study) -> ChartPlot | NoChart:
    scenario, names = study.scenario, names_of(study.scenario)
    shown = (0, 1) if differences(scenario) else (1,)
    curves = {side: _curve(study, side) for side in shown}
    if not (lower := curves[1]):
        return {"empty": "No answer has a second token, so users have no pace to compare."}
    points = [point for curve in curves.values() for point in curve.values()]
    chart = Chart(
        linear(FOR_A_USER, (user for user, _ in points), words.number),
        linear(FOR_A_GPU, (gpu for _, gpu in points), words.number),
    )
    rows = []
    for side, curve in curves.items():
        label = names[side].label if len(curves) > 1 else "Both sides"
        chart.line(label, SIDE_SERIES[side], curve.values(), dots=False)
        for clients, (user, gpu) in curve.items():
            count, told = words.counted(int(clients), "client"), [*map(words.pace, (user, gpu))]
            tip = f"{label}, {count}\n{told[0]} for each user\n{told[1]} for each GPU"
            if clients in study.rejecting:
                chart.drawing.add("crosses", x=user, y=gpu)
                tip += f"\nRejected: {omissions.rejected_text(study, clients)}"
            chart.dot(user, gpu, SIDE_SERIES[side], tip, at_value(study, clients))
            rejected = [omissions.rejected_text(study, clients)] if study.rejecting else []
            rows.append([f"{label}, {count}", *told, *rejected])
    if study.rejecting:
        chart.key.append({"name": omissions.KEY_NAME, "look": "cross"})
    few, many = min(lower), max(lower)
    for clients in {few, many}:
        (x, y), text = lower[clients], words.counted(int(clients), "client")
        chart.drawing.add("notes", x=x, y=y, text=text, anchor="bottom_left")
    whose = f"With {names[1].phrase}, " if len(curves) > 1 else "Here "
    paces = ["{} each and a GPU gives {}".format(*map(words.pace, lower[n])) for n in (few, many)]
    caption = f"{whose}{words.counted(int(few), 'client')} get{'s' * (few == 1)} "
    caption += paces[0].replace(" each", "" if few == 1 else " each")
    if many > few:
        caption += f"; {many:,} get {paces[1]}"
    return {
        **chart.figure(f"{caption}.", omissions.warning(study)),
        "table": {"head": ["Run", FOR_A_USER, FOR_A_GPU, "Rejected"][: len(rows[0])], "rows": rows},
        "go": to_compare(scenario),
    }


def _curve(study: Study, side: int) -> Curve:
    gpus = gpus_in_all(study.scenario.sides[side].scenario)
    results = {clients: (rows[0].a, rows[0].b)[side] for clients, rows in study.results.items()}
    curve = {}
    for clients, result in results.items():
        if result.tpot_ms.mean and result.latency_ms.mean:
            # By Little's law. The run's own throughput would count the end, when few are left.
            requests_per_s = clients / result.latency_ms.mean * 1000
            tokens_per_s = requests_per_s * result.output_tokens / result.completed
            curve[clients] = (1000 / result.tpot_ms.mean, tokens_per_s / gpus)
    return curve
