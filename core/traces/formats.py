"""The trace formats, and how a file's column names tell which one it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from batchlab.core.errors import quoted
from batchlab.core.traces.tables import column_key, position
from batchlab.core.traces.text import FileError

DATES, STEPS = "dates", "base steps"
SECONDS, MILLISECONDS = "seconds", "milliseconds"

_OWN_TIMES = {"arrival_ms": MILLISECONDS, "arrival_s": SECONDS, "arrival_step": STEPS}
_TIME_NAMES = ("time", "date", "datetime", "ts")
_TIME_PREFIXES = ("arriv", "timestamp", "starttime")


@dataclass(frozen=True)
class Format:
    name: str
    prompt: str
    output: str
    times: dict[str, str]  # The columns that may hold the arrival, each with its unit.
    marker: str = ""  # A column that tells it from a later format of the same names.


FORMATS = (
    Format("batchlab table", "prompt_tokens", "output_tokens", {}),
    Format("Azure", "ContextTokens", "GeneratedTokens", {"TIMESTAMP": DATES}),
    Format("BurstGPT", "Request tokens", "Response tokens", {"Timestamp": SECONDS}),
    Format("Bailian", "input_length", "output_length", {"timestamp": SECONDS}, marker="chat_id"),
    Format("Mooncake", "input_length", "output_length", {"timestamp": MILLISECONDS}),
    Format("Vidur", "num_prefill_tokens", "num_decode_tokens", {"arrived_at": SECONDS}),
    Format("LLMServingSim", "input_toks", "output_toks", {"queued_ts": SECONDS}),
    Format("vllm bench serve", "input_lens", "output_lens", {"start_times": SECONDS}),
)


class Layout(NamedTuple):
    """How to read one file."""

    format: str
    positions: list[int]  # Of the prompt, the output and, if there is one, the arrival.
    time_unit: str


def format_of(header: Sequence[str]) -> Format | None:
    return next(iter(_fitting(header)), None)


def layout_of(header: Sequence[str]) -> Layout:
    fitting = _fitting(header)
    if not fitting:
        raise no_known_columns(header)
    chosen = fitting[0]
    if rival := next((other for other in fitting if other.prompt != chosen.prompt), None):
        raise FileError(
            f"it has both {chosen.prompt} and {rival.prompt}, so remove the one that is not meant"
        )
    units = chosen.times | _OWN_TIMES
    times = [name for name in units if position(header, name) is not None]
    if len(times) > 1:
        raise FileError(f"it has both {times[0]} and {times[1]}, so keep only one arrival column")
    if not times:
        _refuse_unknown_times(header)
    found = [position(header, name) for name in (chosen.prompt, chosen.output, *times)]
    positions = [index for index in found if index is not None]
    return Layout(chosen.name, positions, units[times[0]] if times else "")


def no_known_columns(header: Sequence[str]) -> FileError:
    keys = set(map(column_key, header))
    for known in FORMATS:
        for present, absent in ((known.prompt, known.output), (known.output, known.prompt)):
            if column_key(present) in keys:
                return FileError(f"it has a column {present}, but none named {absent}")
    seen = f" (it starts with {quoted(', '.join(header), 60)})" if header else ""
    return FileError(
        f"it has no header with prompt_tokens and output_tokens, nor with the columns of "
        f"{', '.join(known.name for known in FORMATS[1:-1])} or vllm bench serve --save-detailed"
        f"{seen}"
    )


def _fitting(header: Sequence[str]) -> list[Format]:
    keys = {"", *map(column_key, header)}
    return [
        known
        for known in FORMATS
        if keys.issuperset(map(column_key, (known.prompt, known.output, known.marker)))
    ]


def _refuse_unknown_times(header: Sequence[str]) -> None:
    """Generating arrivals for a file that has its own would be a silent misreading."""
    for name in header:
        key = column_key(name)
        if key in _TIME_NAMES or key.startswith(_TIME_PREFIXES):
            raise FileError(
                f"the unit of its column {quoted(name)} is unknown, so name it arrival_ms, "
                f"arrival_s or arrival_step, or remove it to have arrivals generated"
            )
