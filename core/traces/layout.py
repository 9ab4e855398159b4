"""Which columns to read: the user's choice, or a known format's, or those whose names fit best."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.traces import names, numbers
from batchlab.core.traces.arrivals import Clock, epoch_unit
from batchlab.core.traces.choice import NO_ARRIVAL, Choice, find, option
from batchlab.core.traces.columns import MOST_JUDGED_COLUMNS, Source
from batchlab.core.traces.dates import is_date
from batchlab.core.traces.names import MILLISECONDS, SECONDS, STEPS
from batchlab.core.traces.tables import column_key, position
from batchlab.core.traces.text import FileError
from batchlab.core.words import listed

_SIDES = ("prompt", "output")
_OWN_TIMES = {"arrival_ms": MILLISECONDS, "arrival_s": SECONDS, "arrival_step": STEPS}
_SUMMARY_ONLY = ", or run the benchmark with --save-detailed (vLLM) or --output-details (SGLang)"
_TIME_OF_DAY = re.compile(r"(.{6,30}[T ])?\d\d?:\d\d")


class Format(NamedTuple):
    """A published trace. It is listed for what its names leave unsaid, the unit above all."""

    name: str
    prompt: str
    output: str
    arrival: str = ""
    unit: str = ""
    marker: str = ""  # A column that tells it from a later format of the same names.


_FORMATS = (
    Format("batchlab table", "prompt_tokens", "output_tokens"),
    Format("Azure", "ContextTokens", "GeneratedTokens", "TIMESTAMP"),
    Format("BurstGPT", "Request tokens", "Response tokens", "Timestamp", SECONDS),
    Format("Bailian", "input_length", "output_length", "timestamp", SECONDS, marker="chat_id"),
    Format("Mooncake", "input_length", "output_length", "timestamp", MILLISECONDS),
    Format("Vidur", "num_prefill_tokens", "num_decode_tokens", "arrived_at", SECONDS),
    Format("LLMServingSim", "input_toks", "output_toks", "queued_ts", SECONDS),
    Format("vllm bench serve", "input_lens", "output_lens", "start_times", SECONDS),
)


class Layout(NamedTuple):
    """How to read one file."""

    format: str  # Empty if it is none of the published ones.
    positions: list[int]  # Of the prompt, the output and, if there is one, the arrival.
    clock: Clock
    notes: list[str]


def has_lengths(header: Sequence[str], choice: Choice) -> bool:
    """Whether these could be a trace's columns, going by the names alone."""
    return bool(_formats(header)) or all(
        find(header, chosen) is not None if chosen else _named_like(header, side)
        for side, chosen in zip(_SIDES, choice[:2], strict=True)
    )


def layout_of(source: Source, choice: Choice) -> Layout:
    header, formats = source.header, _formats(source.header)
    notes: list[str] = []
    positions = _lengths(source, choice, formats, notes)
    keys = [column_key(header[at]) for at in positions]
    known = next((each for each in formats if keys == _keys(each)[:2]), None)
    units = _OWN_TIMES | {each.arrival: each.unit for each in formats[:1] if each.arrival}
    standard = {column_key(name): unit for name, unit in units.items()}
    name, unit = choice.arrival_in(header)
    if choice.arrival.lower() == NO_ARRIVAL:
        arrival = None
        notes.append("Any times in the file were left unused, as chosen.")
    else:
        arrival = _chosen(header, name) if name else _arrival(source, [*units], positions, notes)

    roles = [] if known else [*zip(("prompts", "outputs"), positions, strict=True)]
    delay = _delay(header)
    clock = Clock()
    if arrival is not None:
        positions.append(arrival)
        usual = standard.get(column_key(header[arrival]))
        named = STEPS if usual == STEPS else names.time_meaning(header[arrival]).unit
        clock = Clock(unit, named, usual or "", _duration(source, arrival), bool(delay))
        roles += [("arrivals", arrival)] if usual is None or name else []
    if roles:
        taken = [f"{role} from {quoted(header[at], 80)}" for role, at in roles]
        notes.insert(0, f"Took {listed(taken)}.")
    if delay:
        notes.append(f"{quoted(delay)} was ignored, as multi-turn delays are not supported.")
    return Layout(known.name if known else "", positions, clock, notes)


def _formats(header: Sequence[str]) -> list[Format]:
    keys = {"", *map(column_key, header)}
    return [each for each in _FORMATS if keys.issuperset(_keys(each))]


def _keys(known: Format) -> list[str]:
    return [column_key(name) for name in (known.prompt, known.output, known.marker)]


def _chosen(header: Sequence[str], name: str) -> int:
    found = find(header, name)
    if found is None:
        raise FileError(f"it has no column {quoted(name, 80)}; it has {_some(header, 12)}")
    return found


def _lengths(source: Source, choice: Choice, formats: list[Format], notes: list[str]) -> list[int]:
    header = source.header
    positions, missing = [], []
    for side, chosen in zip(_SIDES, choice[:2], strict=True):
        standard = [*dict.fromkeys(getattr(each, side) for each in formats)]
        if chosen:
            positions.append(_chosen(header, chosen))
        elif len(standard) > 1:
            cure = option(prompt=formats[0].prompt, output=formats[0].output)
            raise FileError(f"it has both {standard[0]} and {standard[1]}, so choose one ({cure})")
        elif standard and (found := position(header, standard[0])) is not None:
            positions.append(found)
        elif fitting := [at for at in _named_like(header, side) if _counts(source.sample(at))]:
            best = source.sample(fitting[0])
            positions.append(fitting[0])
            if rivals := [header[at] for at in fitting if source.sample(at) != best]:
                notes.append(f"Other {side} lengths were left unused: {_some(rivals)}.")
        else:
            missing.append(side)
    if missing:
        hint = _SUMMARY_ONLY if "completed" in header else ""
        raise FileError(
            f"none of its columns ({_some(header, 8)}) is known to count {' or '.join(missing)} "
            f"tokens, so choose which does ({option(**dict.fromkeys(missing, 'NAME'))}){hint}"
        )
    return positions


def _named_like(header: Sequence[str], side: str) -> list[int]:
    ranks = [names.length_rank(name, side) for name in header[:MOST_JUDGED_COLUMNS]]
    return [at for _, at in sorted((rank, at) for at, rank in enumerate(ranks) if rank)]


def _counts(cells: list[str]) -> bool:
    """Whether these are numbers, since `prompt` may as well hold the prompt itself."""
    filled = [cell for cell in cells if not numbers.is_missing(cell)]
    return not cells or 2 * len(_values(filled)) > len(filled)


def _arrival(source: Source, standard: list[str], taken: list[int], notes: list[str]) -> int | None:
    header = source.header
    found = [name for name in standard if position(header, name) is not None]
    if len(found) > 1:
        one, other, *_ = found
        raise FileError(f"it has both {one} and {other}, so choose one ({option(arrival=one)})")
    if found:
        return position(header, found[0])
    ranked, time_like = [], []
    for at, name in enumerate(header[:MOST_JUDGED_COLUMNS]):
        meaning, cells = names.time_meaning(name), [*filter(None, source.sample(at))]
        if at in taken or not cells:
            continue
        if _holds_arrivals(meaning, cells):
            ranked.append((len(set(cells)) == 1, meaning.rank, at))
        elif meaning.looks_like_time or _are_unix_times(cells) or _TIME_OF_DAY.match(cells[0]):
            time_like.append(name)
    if unused := [header[at] for *_, at in sorted(ranked)[1:]]:
        notes.append(f"Other times were left unused: {_some(unused)}.")
    elif not ranked and (unused := [name for name in time_like if name != _delay(header)]):
        notes.append(
            f"No column is clearly the arrival, so {_some(unused)} went unused; to use one, "
            f"choose it ({option(arrival='NAME:UNIT')})."
        )
    return min(ranked)[-1] if ranked else None


def _holds_arrivals(meaning: names.Time, cells: list[str]) -> bool:
    if meaning.surely_arrival:
        return any(map(str.isdigit, "".join(cells)))
    if meaning.never_arrival or len(set(cells)) == 1:
        return False
    if any(map(is_date, cells)) or (meaning.looks_like_time and _are_unix_times(cells)):
        return True
    # Arrivals mostly rise from row to row, where durations go up and down.
    values = _values(cells)
    rises = sum(before <= after for before, after in pairwise(values))
    return meaning.maybe_arrival and len(values) > 1 and rises >= 0.8 * (len(values) - 1)


def _are_unix_times(cells: list[str]) -> bool:
    values = _values(cells)
    return bool(values and epoch_unit(min(values), max(values)))


def _values(cells: list[str]) -> list[float]:
    return [value for value in map(numbers.rough, cells) if value is not None]


def _duration(source: Source, arrival: int) -> float:
    """How long a typical request took, in the arrivals' unit; 0 if no column of ends tells."""
    for at, name in enumerate(source.header[:MOST_JUDGED_COLUMNS]):
        meaning = names.time_meaning(name)
        if meaning.is_end and not meaning.unit:
            starts, ends = (map(numbers.rough, source.sample(each)) for each in (arrival, at))
            spans = [end - start for start, end in zip(starts, ends, strict=True) if start and end]
            if spans and min(spans) >= 0:
                return median(spans)
    return 0


def _delay(header: Sequence[str]) -> str:
    """The column of pauses between the turns of a session, if there is one."""
    if not any(re.search("session|conversation|turn", name, re.IGNORECASE) for name in header):
        return ""
    judged = header[:MOST_JUDGED_COLUMNS]
    return next((name for name in judged if names.time_meaning(name).is_delay), "")


def _some(columns: Sequence[str], most: int = 3) -> str:
    return listed([quoted(name, 60) for name in columns], most)
