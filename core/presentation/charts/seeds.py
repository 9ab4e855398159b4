"""Seeds against slots: the heat map, its median and spread, and where one seed stands."""

from collections.abc import Callable
from functools import lru_cache
from statistics import fmean, median

from batchlab.core import words
from batchlab.core.presentation.charts import omissions
from batchlab.core.presentation.charts.chart import Chart, doubling, linear
from batchlab.core.presentation.charts.opening import at_value, to_compare
from batchlab.core.presentation.drawing import Drawing, axis, plain
from batchlab.core.presentation.messages import Changes, ChartPlot, GridLine, HeatPlot, KeyEntry
from batchlab.core.presentation.settings import MEASURES
from batchlab.core.results.metrics import padding_share
from batchlab.core.results.studies import Study, slot_counts
from batchlab.core.results.sweeps import SweepRow
from batchlab.core.scenarios.names import names_of
from batchlab.core.scenarios.scenario import Scenario

Measure = tuple[Callable[[SweepRow], float], Callable[[float], str]]

_times = lru_cache(maxsize=2048)(words.round_times)  # A class shares nearly all its cells.
_MEASURES: dict[str, Measure] = {
    "speedup": (lambda row: row.speedup or 1, _times),
    "latency": (
        lambda row: (row.a.latency_ms.mean or 1) / (row.b.latency_ms.mean or 1),
        _times,
    ),
    "padding": (lambda row: padding_share(row.a) or 0, words.percent),
    "busy": (lambda row: row.b.slot_utilization or 0, words.percent),
}


def measure_names(scenario: Scenario) -> dict[str, str]:
    if not scenario.has_own_sides:
        return MEASURES
    upper, lower = names_of(scenario)
    return MEASURES | {"padding": f"Padding ({upper.label})", "busy": f"Slot use ({lower.label})"}


def heat_map(study: Study, measure: str) -> HeatPlot:
    scenario, (value_of, text) = study.scenario, _MEASURES[measure]
    name, counts = measure_names(scenario)[measure], slot_counts(scenario)
    cells = {(r.seed, n): value_of(r) for n, rows in study.comparable.items() for r in rows}
    rejected = {
        (r.seed, n): r.rejected for n in study.rejecting for r in study.rows[n] if r.rejected
    }
    seeds = [row.seed for row in next(iter(study.rows.values()))]
    low, high = min(cells.values()), max(cells.values())
    of_seed: dict[int, list[float]] = {seed: [] for seed in seeds}
    for (seed, _), figure in cells.items():
        of_seed[seed].append(figure)

    # A seed's number means nothing, so the columns go by their figures.
    by_figure = sorted(seeds, key=lambda seed: fmean(of_seed[seed] or [low]))
    x_of = {seed: x for x, seed in enumerate(by_figure)}
    y_of = {slots: counts.index(int(slots)) for slots in study.rows}
    xs, ys = [x_of[seed] for seed, _ in cells], [y_of[slots] for _, slots in cells]
    drawing = Drawing()
    drawing.set(
        "cells",
        left=xs,
        right=[x + 1 for x in xs],
        bottom=ys,
        top=[y + 1 for y in ys],
        heat=[round(1000 * (figure - low) / (high - low or 1)) / 1000 for figure in cells.values()],
    )
    for seed, slots in rejected:
        drawing.add("crosses", x=x_of[seed] + 0.5, y=y_of[slots] + 0.5)
    if scenario.seed in x_of and scenario.slots in y_of:
        x, y = x_of[scenario.seed], y_of[scenario.slots]
        drawing.box("chosen", x, x + 1, y, y + 1)

    columns = [_line(scenario, "seed", seed, x_of[seed], f"Seed {seed}") for seed in seeds]
    rows = [
        _line(scenario, "slots", int(slots), y, words.counted(int(slots), "slot"))
        for slots, y in y_of.items()
    ]
    told = dict(zip(cells, map(text, cells.values()), strict=True))
    for cell, count in rejected.items():
        told[cell] = f"{told.get(cell, words.NO_VALUE)}, {count:,} rejected"
    texts = [[told.get((seed, slots), words.NO_VALUE) for slots in study.rows] for seed in seeds]
    best_seed, best_slots = max(cells, key=cells.__getitem__)
    own = [(x + 0.5, f"seed {seed}") for seed, x in x_of.items() if seed == scenario.seed]
    x_axis = axis(0, len(seeds), own, f"{len(seeds)} traffic seeds, sorted by this figure")
    ticks = [(y + 0.5, str(slots)) for y, slots in enumerate(counts)]
    y_axis = axis(0, len(counts), ticks[:: 1 + len(ticks) // 12], "Slots")
    key: list[KeyEntry] = [
        {"name": f"{name}: {text(low)} to {text(high)}", "look": "heat"},
        {"name": "This scenario", "look": "chosen"},
    ]
    if study.rejecting:
        key.append({"name": omissions.KEY_NAME, "look": "cross"})
    return {
        **drawing.figure(x_axis, y_axis),
        "caption": f"Over these {words.counted(len(cells), 'run')}, {name.lower()} goes from "
        f"{text(low)} to {text(high)}, the most at seed {best_seed} with "
        f"{words.counted(int(best_slots), 'slot')}. Choose a cell to open it.",
        "warning": omissions.warning(study),
        "key": key,
        "go": to_compare(scenario),
        "grid": {"columns": columns, "rows": rows, "name": name, "texts": texts},
        "table": {
            "head": ["Seed", *(row["name"] for row in rows)],
            "rows": [[str(seed), *column] for seed, column in zip(seeds, texts, strict=True)],
        },
    }


def _line(scenario: Scenario, option: str, value: int, at: int, name: str) -> GridLine:
    is_own = getattr(scenario, option) == value
    return {"at": at, "name": name, "go": {option: str(value)}, "chosen": is_own}


def median_chart(study: Study, measure: str) -> ChartPlot:
    chart, medians = _spread_over_seeds(study, measure, "Slots")
    text, peak = _MEASURES[measure][1], max(medians, key=medians.__getitem__)
    first, last = min(medians), max(medians)
    subject = "The median" if study.seeds > 1 else measure_names(study.scenario)[measure]
    caption = (
        f"{subject} is {text(medians[first])} with "
        f"{words.counted(int(first), 'slot')}, highest with {peak:,} ({text(medians[peak])}), and "
        f"{text(medians[last])} with {last:,}."
    )
    return omissions.finished(chart, study, caption)


def spread_chart(study: Study) -> ChartPlot:
    chart, medians = _spread_over_seeds(study, "speedup", "Length spread (σ)")
    first, last = min(medians), max(medians)
    lengths = "equal lengths" if first == 0 else f"a spread of {first}"
    low, high = (words.round_times(medians[spread]) for spread in (first, last))
    caption = (
        f"With {lengths} the {'median ' * (study.seeds > 1)}speed-up is {low}; at a spread of "
        f"{last} it is {high}. "
        f"Measured on {words.counted(study.scenario.requests, 'request')} queued at once."
    )
    return omissions.finished(chart, study, caption)


def always_sentence(study: Study) -> str:
    """Whether the lower side wins on other traffic too, with the scenario's own slots."""
    slots, phrase = study.scenario.sides[1].scenario.slots, names_of(study.scenario)[1].phrase
    opening = f"With {words.counted(slots, 'slot')}"
    if not (rows := study.comparable.get(slots)):
        return f"{opening}, the sides have no run to compare." if study.done else ""
    gains = [row.speedup or 1 for row in rows]
    low, middle, high = map(words.round_times, (min(gains), median(gains), max(gains)))
    if study.seeds == 1:
        return f"{opening}, the speed-up on this traffic is {middle}."
    wins = sum(gain > 1 for gain in gains)
    on = f"all {wins}" if wins == len(gains) > 1 else f"{wins or 'none'} of {len(gains)}"
    span = f"is always {low}" if low == high else f"goes from {low} to {high}, median {middle}"
    return f"{opening}, the run ends sooner with {phrase} on {on} seeds. The speed-up {span}."


def standing(study: Study) -> str:
    """Where the scenario's own seed stands among the others."""
    own = study.own_row(study.scenario.slots)
    if own is None or not own.speedup:
        return ""
    rows = study.comparable[study.scenario.slots]
    gains = [row.speedup or 1 for row in rows]
    among = f"Among {words.counted(len(gains), 'seed')}"
    if rejecting := sum(row.rejected > 0 for row in rows):
        among += f" ({rejecting} with rejected requests)"
    low, middle, high = map(words.round_times, (min(gains), median(gains), max(gains)))
    if low == high:
        return f"{among}, all give the same speed-up, {low}."
    larger = sum(gain > (own.speedup or 1) for gain in gains)
    others = {0: "none gives", 1: "one gives"}.get(larger, f"{larger} give")
    return f"{among}, {others} a larger speed-up. They span {low} to {high}, median {middle}."


def _spread_over_seeds(study: Study, measure: str, label: str) -> tuple[Chart, dict[float, float]]:
    value_of, text = _MEASURES[measure]
    runs = {x: sorted(rows, key=value_of) for x, rows in study.comparable.items()}
    values = {x: list(map(value_of, rows)) for x, rows in runs.items()}
    medians = {x: median(found) for x, found in values.items()}
    band = [
        (x, found[len(found) // 10], found[-1 - len(found) // 10]) for x, found in values.items()
    ]
    own_x = getattr(study.scenario, study.option)
    own_row = study.own_row(own_x)
    own = value_of(own_row) if own_row and own_row.speedup else None
    tick = (lambda at: f"{plain(at)}×") if text is _times else (lambda at: f"{at:.0%}")
    chart = Chart(
        doubling(label, values) if study.option == "slots" else linear(label, values),
        linear(
            measure_names(study.scenario)[measure], [*(row[2] for row in band), own], text, tick
        ),
    )
    name = f"Median of {study.seeds} seeds" if study.seeds > 1 else "This traffic"

    def to_middle_run(x: float) -> Changes:
        seed = {"seed": str(runs[x][len(runs[x]) // 2].seed)} if study.seeds > 1 else {}
        return {**at_value(study, x), **seed}

    chart.line(name, "lower", medians.items(), go=to_middle_run)
    if study.seeds > 1:
        chart.band("Middle 80%" if study.seeds >= 10 else "Range", band)
    chart.ring("This scenario" if study.option == "slots" else "This seed", own_x, own)
    return chart, medians
