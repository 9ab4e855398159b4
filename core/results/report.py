"""A comparison as text: a table for a terminal or a notebook, small timelines, and CSV."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.figures import FIGURES, verdict
from batchlab.core.results.footnotes import notes
from batchlab.core.results.headlines import headline
from batchlab.core.results.metrics import accepted_share
from batchlab.core.results.sides import Side, Sides, serve_alike
from batchlab.core.simulator.run import Fleet, Served

MOST_TEXT_STEPS = 240
MOST_TEXT_SLOTS = 16
_TEXT_KEY = "a prefill   A generating   - stalled   / padding   . idle   (a column is a step)"

_TOTALS = ("duration", "steps", "throughput", "slots", "compute", "padding", "preemptions")
_SPREADS = {
    "Latency": ("latency_ms", "mean", "p50", "p90", "p99"),
    "TTFT": ("ttft_ms", "mean", "p50", "p99"),
    "Wait": ("wait_ms", "mean", "p99"),
    "TPOT": ("tpot_ms", "mean"),
    "ITL": ("itl_ms", "p50", "p99", "max"),
}


def table_rows(sides: Sides) -> list[tuple[str, ...]]:
    """The first row is the head."""
    results, is_fair = [side.result for side in sides], serve_alike(sides)
    names = [side.key if side.label == side.key.title() else side.label for side in sides]
    rows: list[tuple[str, ...]] = [("", *names, f"{names[1]} is" if is_fair else "")]

    def add(name: str, values: list[Any], text: Callable[..., str], merit: bool | None) -> None:
        ratio = " ".join(verdict(values[0], values[1], merit)).strip()
        rows.append((name, *map(text, values), ratio if is_fair else ""))

    for figure in (FIGURES[key] for key in (*_TOTALS, *["rejected"] * (not is_fair))):
        add(figure.name, [*map(figure.value, results)], figure.text, figure.merit_of_more(sides))
    scenario = sides[0].scenario
    if scenario.given.keys() & {"ttft_target", "tpot_target"}:
        add("Goodput", [result.goodput for result in results], words.goodput, True)
    if any(side.run.caches for side in sides):
        rows.append(("Cached tokens", *(words.whole(r.cached_tokens) for r in results), ""))
    if any(side.scenario.draft_tokens for side in sides):
        rows.append(("Drafts accepted", *(words.percent(accepted_share(r)) for r in results), ""))
    if any(side.scenario.concurrency for side in sides):
        waits = [result.client_wait_ms.mean for result in results]
        add("Client wait, mean", waits, words.like(waits), False)
    for label, (attribute, *statistics) in _SPREADS.items():
        for statistic in statistics:
            values = [getattr(getattr(result, attribute), statistic) for result in results]
            add(f"{label}, {statistic.replace('p', 'P')}", values, words.like(values), False)
    return rows


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the head. The first column is set left and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
    return "\n".join([lines[0], "─" * (sum(widths) + 3 * len(widths) - 3), *lines[1:]])


def markdown(sides: Sides) -> str:
    head, *rows = table_rows(sides)
    lines = (f"| {' | '.join(row)} |" for row in (head, (":--", "--:", "--:", "--:"), *rows))
    # The notes hold the requests' names, which must stay text.
    as_text = (
        re.sub(r"[][\\`*_<>&$~]", lambda mark: f"&#{ord(mark[0])};", n) for n in notes(sides)
    )
    return "\n\n".join([str(headline(sides)), *as_text, "\n".join(lines)])


def fits_as_text(sides: Sides) -> bool:
    return (
        words.request_name(0, len(sides[0].run.traffic)).isalpha()
        and 0 < max(side.result.steps for side in sides) <= MOST_TEXT_STEPS
        and max(side.scenario.slots for side in sides) <= MOST_TEXT_SLOTS
        and all(side.scenario.replicas == 1 for side in sides)  # Replicas share no steps.
    )


def text_key(sides: Sides) -> str:
    """A timeline has room for one letter a request, so this also says whose letter is whose."""
    names = sides[0].run.traffic.names
    own = [f"{words.request_name(n, len(names))} {name}" for n, name in enumerate(names) if name]
    return "\n".join(filter(None, (_TEXT_KEY, "   ".join(own))))


def text_timeline(side: Side, width: int) -> str:
    """A row a slot and a column a step, folded to `width` characters."""
    (run,) = side.run.replicas
    grid = [["."] * run.steps for _ in range(run.scenario.slots)]
    for step in run.all_steps():
        for seat in step.seats:
            letter = words.request_name(seat.request, len(run.traffic))
            marks = {"prefill": letter.lower(), "generating": letter, "stalled": "-"}
            grid[seat.slot][step.index] = marks.get(seat.state, "/")
    columns = max(20, (width - 9) // 10 * 10)
    lines = [f"{side.label}: {words.counted(run.steps, 'step')}"]
    for first in range(0, run.steps, columns):
        ruler = "".join(f"{step:<10}" for step in range(first, min(first + columns, run.steps), 10))
        lines.append(f"{'step':<9}{ruler}".rstrip())
        for slot, row in enumerate(grid):
            lines.append(f"slot {slot:<4}{''.join(row[first : first + columns])}")
    return "\n".join(lines)


def csv_text(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(csv_lines(rows))


def csv_lines(rows: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """The head, which is the first row's keys, and then a row at a time. No text is a formula."""
    rows = iter(rows)
    first = list(islice(rows, 1))
    # A writer gives back what its file's `write` does, and this one's is the line itself.
    file = SimpleNamespace(write=str)
    writer = csv.DictWriter(file, list(first[0]) if first else [], lineterminator="\n")
    yield writer.writeheader()
    for row in chain(first, rows):
        texts = {key: words.without_formula(v) for key, v in row.items() if isinstance(v, str)}
        yield writer.writerow({**row, **texts})


def request_rows(run: Served) -> Iterator[dict[str, Any]]:
    def ms(time_ns: int | None) -> float | None:
        return None if time_ns is None else time_ns / NS_PER_MS

    traffic, fleet = run.traffic, run if isinstance(run, Fleet) else None
    decoded_on = {each.request: each.target for each in fleet.transfers} if fleet else {}
    return (
        {
            "id": request,
            **({"name": traffic.name(request)} if traffic.names else {}),
            "arrival_ms": ms(traffic.arrival_ns[request]),
            "prompt_tokens": traffic.prompt_tokens[request],
            "output_tokens": traffic.output_tokens[request],
            "sent_ms": None if request in run.rejected else ms(run.sent_ns[request]),
            "start_ms": ms(run.start_ns[request]),
            "first_token_ms": ms(run.first_token_ns[request]),
            "finish_ms": ms(run.finish_ns[request]),
            "replica": fleet.replica_of[request]
            if fleet
            else None
            if request in run.rejected
            else 0,
            "decode_replica": decoded_on.get(request),
        }
        for request in range(len(traffic))
    )


def requests_csv(sides: Sides) -> str:
    """The requests with their times on both sides. It reads back as a trace."""
    return csv_text(_rows_of_both(sides))


def _rows_of_both(sides: Sides) -> Iterator[dict[str, Any]]:
    times, traffic = ("sent_ms", "start_ms", "first_token_ms", "finish_ms"), sides[0].run.traffic
    shown = times if any(side.scenario.concurrency for side in sides) else times[1:]
    for request, of_sides in enumerate(zip(*(request_rows(s.run) for s in sides), strict=True)):
        row = {name: value for name, value in of_sides[0].items() if name not in times}
        if "name" in row:
            row["name"] = words.spreadsheet_text(row["name"])
        if traffic.prefixes:
            # The letter keeps a spreadsheet from taking a piece for a time of day.
            row["prefix"] = " ".join(f"s{name}:{n}" for name, n in traffic.prefix(request))
        for side, own in zip(sides, of_sides, strict=True):
            row |= {f"{side.key}_{name}": own[name] for name in shown}
        reasons = {f"{side.key}_rejected": side.run.rejected.get(request, "") for side in sides}
        yield row | reasons
