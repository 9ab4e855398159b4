"""From a file to a `Trace`, within limits."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.limits import COMMAND_LIMITS, PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.traces import numbers, results, tables, text
from batchlab.core.traces.arrivals import read_arrivals
from batchlab.core.traces.choice import Choice, parse_choice
from batchlab.core.traces.columns import SAMPLE_ROWS, Column, Result, Source
from batchlab.core.traces.dates import is_date
from batchlab.core.traces.layout import Layout, layout_of
from batchlab.core.traces.names import DATES, STEPS
from batchlab.core.traces.prefixes import prefix_columns, read_prefixes
from batchlab.core.traces.sources import source_of
from batchlab.core.traces.text import MB, FileError
from batchlab.core.traces.token_times import TokenTimes, read_token_times, time_columns
from batchlab.core.words import counted

MOST_UPLOAD_BYTES = 32 * MB
MOST_FILE_BYTES = 2_000 * MB
_MOST_MADE_UP = 500_000  # Requests, over all the summaries in a file.
_MOST_OFFERED = 200  # Column names.


def read_trace(
    path: str | os.PathLike[str], *, rows: int | None = None, columns: str | None = None
) -> Trace:
    """The trace in a file or a pipe; with `rows`, only so many of its first rows.

    `columns` is the option of that name: `prompt=NAME,output=NAME,arrival=NAME:UNIT`, or a part.
    """
    name = os.fspath(path)
    with text.naming(name), text.open_file(name) as stream:
        return _read(*_open(stream, name, rows, columns, on_page=False))


def read_upload(
    data: bytes, name: str, *, rows: int | None = None, columns: str | None = None
) -> Trace:
    """The same for a visitor's file, under the page's tighter limits and in its words."""
    with text.naming(name):
        return _read(*_open(io.BufferedReader(io.BytesIO(data)), name, rows, columns, on_page=True))


def read_runs(
    path: str | os.PathLike[str], *, rows: int | None = None, columns: str | None = None
) -> list[Trace]:
    """A trace for each run in a benchmark's results. `rows` limits the requests read of each.

    A run that left only its means has a `summary`, and requests that are made up to match.
    """
    name = os.fspath(path)
    with text.naming(name), text.open_file(name) as stream:
        return _runs(*_open(stream, name, rows, columns, on_page=False))


def read_uploaded_runs(
    data: bytes, name: str, *, rows: int | None = None, columns: str | None = None
) -> list[Trace]:
    """The same for a visitor's file."""
    with text.naming(name):
        return _runs(*_open(io.BufferedReader(io.BytesIO(data)), name, rows, columns, on_page=True))


def describe(trace: Trace) -> str:
    """One sentence on what was read, and then whatever the user should check."""
    times = f"times in {trace.time_unit}"
    if trace.time_unit == DATES:
        times = "times from its dates"
    elif not trace.has_times:
        times = "arrivals generated" if trace.notes else "arrivals generated, as it has none"
    known = f" in the {trace.format} format" if trace.format else ""
    sentence = f"Read {counted(len(trace.prompt_tokens), 'request')}{known}, with {times}"
    if trace.summary:
        made_up = counted(trace.rows, "request")
        sentence = f"Read a run's summary{known}, and made up {made_up} of its mean lengths"
    if skipped := len(trace.skipped_rows):
        sentence += f"; skipped {counted(skipped, 'row')} with no prompt or no output tokens"
    others = [f"It is the last of {len(trace.others) + 1} runs."] if trace.others else []
    return " ".join((f"{sentence}.", *others, *trace.notes))


class _Reading(NamedTuple):
    """What the user asked for, and where."""

    name: str
    choice: Choice
    most_rows: int
    wanted: int
    on_page: bool


def _open(
    stream: io.BufferedReader, name: str, rows: int | None, columns: str | None, on_page: bool
) -> tuple[Source, _Reading]:
    most_rows = (PAGE_LIMITS if on_page else COMMAND_LIMITS).requests
    most_bytes = MOST_UPLOAD_BYTES if on_page else MOST_FILE_BYTES
    choice = parse_choice(columns)
    # One row past the limit is enough to know that the file is over it.
    wanted = most_rows + 1
    if rows is not None:
        wanted = min(wanted, int(OPTIONS["requests"].parse(rows)))
    # A JSON document is parsed whole here, so asking for fewer rows would not make it fit.
    source = source_of(text.lines(text.streamed(text.unpacked(stream)), most_bytes), choice, wanted)
    return source, _Reading(name, choice, most_rows, wanted, on_page)


def _runs(source: Source, reading: _Reading) -> list[Trace]:
    if not source.results:
        return [_read(source, reading)]
    if len(source.results) > results.MOST_RUNS:
        raise TooLargeError(f"it is over the limit of {results.MOST_RUNS:,} runs")
    runs, made_up = [], 0
    for result in source.results:
        place = f"{result.noun} {result.place:,}" * (len(source.results) > 1)
        try:
            runs.append(
                _run(result, reading._replace(name=", ".join(filter(None, (reading.name, place)))))
            )
        except FileError as error:
            raise FileError(
                f"in {place}, {error}" if place else str(error), header=error.header
            ) from None
        made_up += runs[-1].rows * bool(runs[-1].summary)
        if made_up > _MOST_MADE_UP:
            raise TooLargeError(f"its runs need over {_MOST_MADE_UP:,} requests, so keep fewer")
    return runs


def _run(result: Result, reading: _Reading) -> Trace:
    facts = results.facts_in(result.stated)
    if result.requests:
        trace = _read(result.requests._replace(stated=result.stated), reading)
        if not results.is_summary(facts, trace):
            return trace
    return results.with_facts(results.summary_of(reading.name, result, reading.choice), facts)


def _read(source: Source, reading: _Reading) -> Trace:
    name, choice, most_rows, wanted, on_page = reading
    if source.refusal:
        raise FileError(source.refusal)
    try:
        layout = layout_of(source, choice)
        extras = [*prefix_columns(source), *time_columns(source, choice)]
        cells = source.columns(layout.positions, extras, wanted)
        if len(cells[0].cells) > most_rows:
            raise TooLargeError(f"it is over the limit of {most_rows:,} rows")
        trace = _trace(name, source, choice, layout, cells)
        trace = replace(trace, is_cut=len(cells[0].cells) == wanted)
        return results.with_facts(trace, results.facts_in(source.stated))
    except FileError as error:
        way_out = "press Choose the columns" if on_page else _flag(error.choice)
        message = f"{error} ({way_out})" if error.choice else str(error)
        raise FileError(message, header=_offered(source.header)) from None
    except TooLargeError as error:
        way_out = "setting Requests to N, under More," if on_page else "requests=N"
        raise TooLargeError(f"{error}; {way_out} reads just the first N rows") from None


def _flag(choice: str) -> str:
    """Ready to be typed in a shell."""
    return (
        f"--columns {choice}" if re.fullmatch(r"[\w=,.:@-]+", choice) else f'--columns "{choice}"'
    )


def _trace(name: str, source: Source, choice: Choice, layout: Layout, cells: list[Column]) -> Trace:
    columns, extras = cells[: len(layout.positions)], cells[len(layout.positions) :]
    numeric = columns[:2] if any(map(is_date, columns[-1].cells[:SAMPLE_ROWS])) else columns
    marks = [
        numbers.decimal_mark(column, numeric, source.delimiter, counts=index < 2)
        for index, column in enumerate(numeric)
    ]
    prompts, outputs = map(numbers.token_counts, columns[:2], marks)
    usable = [prompt > 0 and output > 0 for prompt, output in zip(prompts, outputs, strict=True)]
    if not usable:
        raise FileError("it has a header but no requests")
    if not any(usable):
        raise FileError(
            f"of the {counted(len(usable), 'row')} read, none has prompt and output tokens"
        )
    taken = [source.header[position] for position in layout.positions]
    times: tuple[int, ...] = ()
    unit, arrivals = "", None
    if len(columns) > 2:
        arrivals = read_arrivals(columns[2], layout.clock, marks[-1], usable)
        times, unit, note, _ = arrivals
    else:
        note = results.note_on_rate(results.facts_in(source.stated))
    trace = Trace(
        name=name,
        prompt_tokens=tuple(compress(prompts, usable)),
        output_tokens=tuple(compress(outputs, usable)),
        arrival_ns=times if times and unit != STEPS else None,
        arrival_step=tuple(time / 10**9 for time in times) if unit == STEPS else None,
        skipped_rows=tuple(row for row, kept in enumerate(usable) if not kept),
        format=layout.format,
        time_unit=unit,
        header=_offered(source.header, taken),
        columns=(taken[0], taken[1], "".join(taken[2:])),
        notes=tuple(filter(None, (*layout.notes, note, *source.notes))),
    )
    rows = list(compress(range(len(usable)), usable))
    of_prefixes = len(prefix_columns(source))
    trace = _with_prefixes(trace, source, extras[:of_prefixes], rows)
    try:
        measured = read_token_times(source, choice, extras[of_prefixes:], rows, arrivals)
    except FileError as error:  # It is kept too, since the requests can be simulated without them.
        measured = TokenTimes(note=text.printable(f"The measured times cannot be used: {error}."))
    ttft_ns, latency_ns, note = measured
    return replace(trace, ttft_ns=ttft_ns, latency_ns=latency_ns, measured_note=note)


def _with_prefixes(trace: Trace, source: Source, columns: list[Column], rows: list[int]) -> Trace:
    """A fault in them is kept for later, since only a run that caches needs them."""
    if not columns:
        return trace
    try:
        with text.naming(trace.name):
            prompts = dict(zip(rows, trace.prompt_tokens, strict=True))
            prefixes, segment_tokens = read_prefixes(source, columns, prompts, trace.format)
    except FileError as error:
        return replace(trace, prefix_fault=str(error))
    return replace(trace, prefixes=prefixes, segment_tokens=segment_tokens)


def _offered(header: Sequence[str], taken: Sequence[str] = ()) -> tuple[str, ...]:
    """The names that a user may choose from, in the file's order. Those taken are among them."""
    names = [name for name in dict.fromkeys(header) if 0 < len(name) <= tables.LONGEST_NAME]
    kept = set([*dict.fromkeys([*taken, *names])][:_MOST_OFFERED])
    return tuple(name for name in names if name in kept)
