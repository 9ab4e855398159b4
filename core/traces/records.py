"""Finds the requests in JSON: a line each, a list however deep, or a list for each column."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any

from batchlab.core.errors import TooLargeError, quoted
from batchlab.core.traces import names, numbers, results, tables
from batchlab.core.traces.choice import NO_ARRIVAL, Choice
from batchlab.core.traces.columns import SAMPLE_ROWS, Result, Row, Source, without_rows
from batchlab.core.traces.layout import has_lengths, is_surely_arrival
from batchlab.core.traces.text import LONGEST_LINE, MB, FileError
from batchlab.core.words import counted

_MOST_LINES = 10_000_000
_DEEPEST = 10
_MOST_STATED = 10_000
_BUNCHED = 1.3  # Tokens in a piece of an answer. A busy server joins a few by chance.
_FAILURE_WORDS = ("err", "fail", "incomplete", "status", "success")

# A fraction stays text, since a float cannot hold a date to the nanosecond.
_JSON = json.JSONDecoder(parse_float=str)
_NOT_SPACE = re.compile(r"\S")

Path = tuple[str, ...]  # The keys that lead to a value.
Entry = tuple[int, Any]  # A line's number or a position in a list, and the value there.


def json_source(lines: Iterator[str], above: list[str], choice: Choice, most_rows: int) -> Source:
    noun, entries = _entries(lines, len(above))
    head = list(islice(entries, min(most_rows, SAMPLE_ROWS)))
    if not head:
        raise FileError("it has no requests")
    title = sum(not line.isspace() for line in above)
    notes = [f"Skipped {counted(title, 'line')} above the JSON."] if title else []
    if not all(_runs_in(value, choice) for _, value in head[:2]):
        return _requests_source(head, entries, noun, choice, most_rows, notes)

    head += islice(entries, results.MOST_RUNS)
    runs: list[Result] = []
    seen: set[str] = set()
    for place, value in head:
        around = {name: text for name, text in _stated(value).items() if results.meaning_of(name)}
        for run in _runs_in(value, choice)[: results.MOST_RUNS + 1 - len(runs)] or [value]:
            requests = None
            if _has_columns(run, choice) or _has_records(run, choice):
                requests = _requests_source([(1, run)], iter(()), noun, choice, most_rows, [*notes])
            where = (noun, place) if run is value else ("run", len(runs) + 1)
            runs.append(Result(*where, around | _stated(run), requests))
            seen.update(runs[-1].stated)
            if len(seen) > 2 * _MOST_STATED:  # Each new name is slow to judge.
                raise TooLargeError(f"its runs have over {2 * _MOST_STATED:,} different names")
    source = without_rows()._replace(results=runs)
    if not any(run.requests for run in runs):
        only = "only a benchmark's settings and totals"
        return source._replace(
            refusal=f"it holds no requests, but {only}, so give it to batchlab fit"
        )
    if len(runs) == 1 and runs[0].requests:
        return runs[0].requests._replace(results=runs, stated=runs[0].stated)
    if any(_has_columns(run, choice) for _, value in head for run in _runs_in(value, choice)):
        cure = "keep only one of them, or give it to batchlab fit"
        return source._replace(refusal=f"it holds the results of several runs, so {cure}")
    return _requests_source(head, entries, noun, choice, most_rows, notes)._replace(results=runs)


def _runs_in(value: Any, choice: Choice) -> list[Any]:
    """The value if it is a benchmark's result, or else its list of those."""

    def is_run(run: Any) -> bool:
        is_guidellm = "successful" in _fields(_fields(run).get("requests"))
        return is_guidellm or _has_columns(run, choice) or results.has_means([*_stated(run)])

    if is_run(value):
        return [value]
    lists = (inner for inner in _fields(value).values() if isinstance(inner, list) and inner)
    return next((inner for inner in lists if is_run(inner[0])), [])


def _columns(value: Any) -> dict[Path, list[Any]]:
    return {path: inner for path, inner in _leaves(value) if _is_column(inner)}


def _has_columns(value: Any, choice: Choice) -> bool:
    has_lists = has_lengths([*map(".".join, _columns(value))], choice)
    # A request may list its tokens beside their numbers.
    return has_lists and ("input_lens" in value or not _are_requests([value], choice))


def _has_records(value: Any, choice: Choice) -> bool:
    lists = (records for path, records in _lists_of_records(value) if not _holds_failures(path))
    return any(_are_requests(records, choice) for records in lists)


def _requests_source(
    head: list[Entry],
    rest: Iterator[Entry],
    noun: str,
    choice: Choice,
    most_rows: int,
    notes: list[str],
) -> Source:
    values, entries = [value for _, value in head], chain(head, rest)
    if len(head) > 1 and _are_requests(values, choice):
        return _records_source(entries, noun, choice, most_rows, notes)

    lists = _columns(values[0])
    if has_lengths([*map(".".join, lists)], choice):
        if len(head) > 1:
            raise FileError("it holds the results of several runs, so keep only one of them")
        return _lists_source(lists, values[0], notes)

    groups: dict[Path, list[list[Any]]] = defaultdict(list, {(): [values]})
    for path, records in chain.from_iterable(map(_lists_of_records, values)):
        groups[path].append(records)
    sizes = {path: sum(map(len, group)) for path, group in groups.items()}
    fitting = [path for path in groups if _are_requests(chain(*groups[path]), choice)]
    best = max(fitting or groups, key=lambda path: (not _holds_failures(path), sizes[path]))
    if not best:
        if not fitting and len(head) == 1 and len(lists) > 1:
            return _lists_source(lists, values[0], notes)  # Its names are the ones to choose from.
        return _records_source(entries, noun, choice, most_rows, notes)
    if len(groups[best]) > 1:
        notes.append(f"Joined its lists {quoted('.'.join(best))}, as if they shared one clock.")
    notes += [
        f"Left out {counted(sizes[path], 'record')} under {quoted('.'.join(path), 60)}."
        for path in groups
        if path not in ((), best) and (path in fitting or _holds_failures(path))
    ][:3]
    found = chain.from_iterable(_lists_of_records(value) for _, value in entries)
    chosen = chain.from_iterable(records for path, records in found if path == best)
    source = _records_source(enumerate(chosen, 1), "entry", choice, most_rows, notes)
    stated = _stated(values[0]) | ({"joined": "yes"} if len(groups[best]) > 1 else {})
    return source._replace(stated=stated)


def _records_source(
    entries: Iterator[Entry], noun: str, choice: Choice, most_rows: int, notes: list[str]
) -> Source:
    head = list(islice(entries, min(most_rows, SAMPLE_ROWS)))
    paths = _paths(record for _, record in head)
    header = [*map(".".join, paths)]
    leaves = chain.from_iterable(_leaves(record) for _, record in head)
    lists = {".".join(path): path for path, value in leaves if isinstance(value, list)}
    named = lists | dict(zip(header, paths, strict=True))

    def rows(positions: Sequence[int], extras: Sequence[str]) -> Iterator[Row]:
        wanted = [paths[position] for position in positions]
        others = [named.get(name, (name,)) for name in extras]
        seen = {key for _, record in head for key in _fields(record)}
        for place, record in chain(head, entries):
            if not isinstance(record, dict):
                raise FileError(f"{noun} {place:,} is not a JSON object")
            # The first records set the layout, so times that begin later would go unseen.
            if len(wanted) == 2 and not choice.arrival and not seen.issuperset(record):
                if any(map(is_surely_arrival, record.keys() - seen)):
                    raise FileError(
                        f"{noun} {place:,} has an arrival time, but the first has none, "
                        "so choose to generate them all",
                        f"arrival={NO_ARRIVAL}",
                    )
                seen.update(record)
            cells = [_cell(record, path) for path in wanted]
            if not (cells[0] and cells[1]):
                # A failed request may lack a length. In any other, the key may be misspelt.
                lacking = [key for key, *inner in wanted[:2] if not inner and key not in record]
                if len(lacking) == 1 and not _tells_of_failure(record):
                    raise FileError(f"{noun} {place:,} has no {lacking[0]}; null would skip it")
            yield place, cells + [_extra(record, path) for path in others]

    def sample(position: int) -> list[str]:
        return [_cell(record, paths[position]) for _, record in head]

    # Most requests may have no prefix, so the first records cannot rule one out.
    return Source(header, sample, rows, noun, notes=notes, lists=[*lists, "prefix"])


def _lists_source(lists: dict[Path, list[Any]], document: Any, notes: list[str]) -> Source:
    """A list for each column, as the benchmarks of vLLM and SGLang write."""
    header, columns = [*map(".".join, lists)], [*lists.values()]
    every_list = {".".join(path): v for path, v in _leaves(document) if isinstance(v, list)}

    def rows(positions: Sequence[int], extras: Sequence[str]) -> Iterator[Row]:
        for at in positions:
            if len(columns[at]) != len(columns[positions[0]]):
                raise FileError(f"its {header[at]} is not a list as long as {header[positions[0]]}")
        cells: list[Iterable[str]] = [map(_cell, columns[at]) for at in positions]
        cells += [chain(map(_extra, every_list[name]), repeat("")) for name in extras]
        return enumerate(zip(*cells, strict=False), 1)

    def sample(position: int) -> list[str]:
        return [*map(_cell, columns[position][:SAMPLE_ROWS])]

    stated = _stated(document)
    return Source(header, sample, rows, "entry", notes=notes, stated=stated, lists=[*every_list])


def _stated(document: Any) -> dict[str, str]:
    """Its values but for lists. GuideLLM's `data` is a list of settings."""
    stated = {
        ".".join(path): _cell(value)
        for path, value in islice(_leaves(document), _MOST_STATED)
        if not isinstance(value, list) or (path[-1] == "data" and _is_setting(path))
    }
    with suppress(KeyError, TypeError, ArithmeticError):
        gaps = [*map(len, document["itls"])]
        tokens = sum(max(0, length - 1) for length in document["output_lens"]) / sum(gaps)
        if max(gaps) > 1 and tokens > _BUNCHED:  # A single gap may be the sum of them all.
            stated["tokens_at_a_time"] = f"{tokens:.1f}"
    return stated


def _is_setting(path: Path) -> bool:
    return any(names.means(key, "settings") for key in path[:-1])


def _are_requests(records: Iterable[Any], choice: Choice) -> bool:
    """Text does not count, or an `input` and an `output` in words would hide the lengths below."""
    leaves = chain.from_iterable(map(_leaves, islice(records, SAMPLE_ROWS)))
    numeric = {path for path, value in leaves if numbers.rough(_cell(value)) is not None}
    return has_lengths([*map(".".join, numeric)], choice)


def _tells_of_failure(keys: Iterable[str]) -> bool:
    return any(word in key.lower() for key in keys for word in _FAILURE_WORDS)


def _holds_failures(path: Path) -> bool:
    return _tells_of_failure(key for key in path[-1:] if not key.lower().startswith("success"))


def _is_column(value: Any) -> bool:
    return isinstance(value, list) and not (value and isinstance(value[0], dict | list))


def _paths(records: Iterable[Any]) -> list[Path]:
    leaves = chain.from_iterable(map(_leaves, records))
    return [*{path: None for path, value in leaves if not isinstance(value, list | None)}]


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    # OpenTelemetry writes an object as a list of keys and values.
    if isinstance(value, list) and all(isinstance(each, dict) and "key" in each for each in value):
        return {str(each["key"]): each["value"] for each in value if "value" in each}
    return {}


def _leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, inner in _fields(value).items():
        if len(key) <= tables.LONGEST_NAME and len(path) < _DEEPEST:
            if _fields(inner):
                yield from _leaves(inner, (*path, key))
            else:
                yield (*path, key), inner


def _lists_of_records(value: Any, path: Path = ()) -> Iterator[tuple[Path, list[Any]]]:
    for inner_path, inner in _leaves(value, path):
        is_records = isinstance(inner, list) and inner and isinstance(inner[0], dict)
        if is_records and not _is_setting(inner_path):
            yield inner_path, inner
            for record in inner:
                yield from _lists_of_records(record, inner_path)


def _cell(value: Any, path: Path = ()) -> str:
    for key in path:
        value = (value if isinstance(value, dict) else _fields(value)).get(key)
    return "" if value is None else str(value)


def _extra(value: Any, path: Path = ()) -> str:
    """Like a cell, but a list stays JSON, as it would be in a table's cell."""
    for key in path:
        value = _fields(value).get(key)
    return json.dumps(value) if isinstance(value, list) else _cell(value)


def _entries(lines: Iterator[str], lines_before: int) -> tuple[str, Iterator[Entry]]:
    """The file's lines or else its entries, and which of the two they are."""
    filled = _filled(lines, lines_before)
    number, first = next(filled)
    if first.lstrip().startswith("{") and first.rstrip().endswith("}"):
        return "line", ((at, _parsed(line, at)) for at, line in chain([(number, first)], filled))
    values = _parsed(_joined(chain([first], lines)), number, _one_after_another)
    is_one_list = len(values) == 1 and isinstance(values[0], list)
    return "entry", enumerate(values[0] if is_one_list else values, 1)


def _one_after_another(document: str) -> list[Any]:
    """Usually there is one value, but `jq` writes JSON Lines with each spread over many lines."""
    values, end = [], 0
    while start := _NOT_SPACE.search(document, end):
        value, end = _JSON.raw_decode(document, start.start())
        values.append(value)
    return values


def _filled(lines: Iterable[str], lines_before: int) -> Iterator[tuple[int, str]]:
    blanks = 0
    for number, line in enumerate(lines, lines_before + 1):
        if line.isspace():
            blanks += 1
            tables.check_blank_rows(blanks)
        else:
            yield number, line


def _joined(lines: Iterable[str]) -> str:
    document = bytearray()
    for number, line in enumerate(lines, 1):
        document += line.encode()
        if len(document) > LONGEST_LINE or number > _MOST_LINES:
            raise TooLargeError(
                f"it is one JSON document of over {LONGEST_LINE // MB} MB or "
                f"{_MOST_LINES:,} lines; a CSV or JSON Lines file may be larger"
            )
    return document.decode()


def _parsed(document: str, first_line: int, decode: Callable[[str], Any] = _JSON.decode) -> Any:
    try:
        return decode(document.rstrip())
    except json.JSONDecodeError as error:
        raise FileError(
            f"line {first_line + error.lineno - 1:,}, column {error.colno:,}, is not valid JSON "
            f"({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
        ) from None
    except (ValueError, RecursionError):
        raise FileError(
            f"the JSON from line {first_line:,} has a huge number or is nested too deeply"
        ) from None
