"""The head-to-head table: every row, and which few of them tell."""

from batchlab.core import words
from batchlab.core.presentation.messages import Cell, VersusRow
from batchlab.core.presentation.timeline.track import Timeline
from batchlab.core.results.figures import FIGURES, verdict
from batchlab.core.results.headlines import figures_named
from batchlab.core.results.sides import Sides, serve_alike

TELLING_ROWS = 5

_OF_BATCHING = ("duration", "steps", "slots", "padding", "latency")
_OF_OTHER_SIDES = ("duration", "latency", "tpot", "ttft", "gap", "slots")
_SINCE_ARRIVAL = {"wait": "start_ns", "latency": "finish_ns", "ttft": "first_token_ns"}


def rows_of(sides: Sides, tracks: list[Timeline]) -> list[VersusRow]:
    rows: list[VersusRow] = []
    unfit = _unfit(sides)
    for key, figure in FIGURES.items():
        values = [figure.value(side.result) for side in sides]
        name, text = figure.name, figure.text
        if tracks[0].in_steps and key in _SINCE_ARRIVAL:
            values = [t.mean_since_arrival(getattr(t.run, _SINCE_ARRIVAL[key])) for t in tracks]
            name, text = f"{name}, steps", words.number
        if text is words.duration:
            text = words.like(values)
        full = 1 if text is words.percent else max(filter(None, values), default=1)
        a, b = (
            Cell(side=side.label, text=text(value), bar=round((value or 0) / full, 3))
            for side, value in zip(sides, values, strict=True)
        )
        merit = figure.merit_of_more(sides)
        ratio, outcome = verdict(values[0], values[1], merit, words.round_times)
        if outcome == "better" and not values[1]:
            ratio, outcome = "none", "at all"
        if key != "rejected" and not serve_alike(sides):
            ratio = outcome = ""
        rows.append(
            {
                "key": key,
                "applies": key not in unfit,
                "name": name,
                "help": figure.help,
                "a": a,
                "b": b,
                "ratio": ratio,
                "outcome": outcome,
            }
        )
    return rows


def telling_rows(sides: Sides) -> list[str]:
    """Preemptions and unequal rejections always tell, since the other figures depend on them."""
    unfit = _unfit(sides)
    chosen = [key for key in ("preemptions", "rejected", "drafts", "hits") if key not in unfit]
    if sides[0].run.batching != sides[1].run.batching:
        chosen += [*_OF_BATCHING, *figures_named(sides)]
    else:
        wanted = dict.fromkeys([*chosen, *figures_named(sides), *_OF_OTHER_SIDES])
        chosen = [key for key in wanted if key not in unfit][:TELLING_ROWS]
    return [key for key in FIGURES if key in chosen]


def _unfit(sides: Sides) -> set[str]:
    """The rows that say nothing of these sides."""
    applies = {
        "padding": any(side.run.batching == "static" for side in sides),
        "preemptions": any(side.result.preemptions for side in sides),
        "client_wait": any(side.scenario.concurrency for side in sides),
        "rejected": not serve_alike(sides),
        "hits": any(side.run.caches and side.scenario.replicas > 1 for side in sides),
        **dict.fromkeys(("drafts", "tpot"), any(side.scenario.draft_tokens for side in sides)),
    }
    return {key for key, holds in applies.items() if not holds}
