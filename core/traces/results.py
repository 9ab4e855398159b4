"""What a benchmark's result says of its run: its load, its server and its means."""

import re
import tomllib
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.traffic import Trace, made_up
from batchlab.core.traces import names, numbers, tables
from batchlab.core.traces.arrivals import DECIMALS
from batchlab.core.traces.choice import Choice, find
from batchlab.core.traces.columns import Column, Result
from batchlab.core.traces.layout import is_surely_arrival
from batchlab.core.traces.text import FileError, printable
from batchlab.core.words import listed

MOST_RUNS = 1_000
MOST_CLIENTS = 4_096
_LARGEST = 10**9  # Of any other number in a summary.

_KNOWN = tomllib.loads(files("batchlab.core.traces").joinpath("results.toml").read_text("utf-8"))
_PARTS = {name: f"(?:{part})" for name, part in (names.PARTS | _KNOWN["parts"]).items()}
_PATTERNS = [(meaning, each) for meaning, patterns in _KNOWN["facts"].items() for each in patterns]
_ANY = "|".join(f"(?P<n{at}>{each.format(**_PARTS)})" for at, (_, each) in enumerate(_PATTERNS))
_OFF = re.compile(
    r"0([.,]0*)?|false|no|off|auto|openai([-_](chat|http))?|-"
)  # Or it tells nothing.
_IN_SECONDS = re.compile(r"duration|metrics\.request_latency\..*")
_NEEDED = {
    "prompt": "mean prompt length, such as isl or prompt_tokens",
    "output": "mean output length, such as osl or output_tokens",
    "ttft": "mean TTFT, such as mean_ttft_ms",
    "tpot": "mean TPOT, such as mean_tpot_ms",
}


class Fact(NamedTuple):
    name: str
    text: str


Facts = dict[str, Fact]  # By their meaning in results.toml.


@lru_cache(maxsize=32_768)
def _rank(name: str) -> int:
    """Which of the patterns it fits first, or -1."""
    key = ".".join(map(tables.column_key, re.split(r"\.(?=\w)", name[: tables.LONGEST_NAME])))
    match = re.fullmatch(_ANY, key)
    return int(match.lastgroup[1:]) if match and match.lastgroup else -1


def meaning_of(name: str) -> str:
    return _PATTERNS[_rank(name)][0] if _rank(name) >= 0 else ""


def facts_in(stated: Mapping[str, str]) -> Facts:
    facts: Facts = {}
    known = sorted(filter(meaning_of, stated), key=_rank)
    has_limit = "maxconcurrency" in map(tables.column_key, known)
    for name in known:
        is_measured = has_limit and tables.column_key(name) == "concurrency"
        if not (is_measured or numbers.is_missing(text := stated[name].strip())):
            facts.setdefault(meaning_of(name), Fact(name, text))
    return facts


def has_means(header: Sequence[str]) -> bool:
    return any(meaning_of(name) in ("ttft", "median_ttft") for name in header)


def are_runs(header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Where the names could be a request's, the rows are runs if the load seldom repeats."""
    meanings = [meaning_of(name) for name in header]
    if "plain_ttft" not in meanings:
        return has_means(header)
    if not rows or "plain_tpot" not in meanings or "request_id" in meanings:
        return False
    loads = [at for at, meaning in enumerate(meanings) if meaning in ("clients", "rate")]
    distinct = {tuple(row[at] for at in loads if at < len(row)) for row in rows}
    return (
        bool(loads) and len(rows) <= len(distinct) ** 2 and not any(map(is_surely_arrival, header))
    )


def is_summary(facts: Facts, requests: Trace) -> bool:
    """Whether the means tell more than the requests, which may be a sample or have no times."""
    is_lacking = _is_sample(facts, requests) or not requests.measured_note
    return is_lacking and {"ttft", "tpot"} <= facts.keys()


def _is_sample(facts: Facts, trace: Trace) -> bool:
    """GuideLLM may keep only some of its requests."""
    is_fewer = trace.rows < (numbers.rough(_text(facts, "requests")) or 0)
    return is_fewer and "strategy" in facts and not (trace.is_cut or trace.summary)


def summary_of(name: str, result: Result, choice: Choice) -> Trace:
    """Requests that are made up to match the run's means."""
    facts, header = facts_in(result.stated), [*result.stated]
    for side, chosen in (("prompt", choice.prompt), ("output", choice.output)):
        if chosen:
            if (at := find(header, chosen)) is None:
                raise FileError(f"it has no column {quoted(chosen, 80)}")
            facts[side] = Fact(header[at], result.stated[header[at]].strip())
            facts.pop(f"{side}_total", None)
    for figure in ("ttft", "tpot", "latency"):
        if found := facts.get(f"plain_{figure}") or facts.get(f"median_{figure}"):
            facts.setdefault(figure, found)
    figures = [facts[figure] for figure in ("ttft", "tpot", "latency") if figure in facts]

    def number(meaning: str, least: float = 0, most: int = _LARGEST) -> float:
        if meaning not in facts:
            if meaning in _NEEDED:
                raise FileError(f"it gives no {_NEEDED[meaning]}")
            return 0
        column, *others = (
            Column(fact.name, [fact.text], [result.place], result.noun)
            for fact in (facts[meaning], *figures)
        )
        is_count = meaning in ("prompt", "output", "requests", "clients")
        mark = numbers.decimal_mark(column, others, result.delimiter, is_count)
        value = numbers.number(column.cells[0], mark)
        if value is None or not least <= value <= most:
            rule = f"must be a number from {least:,} to {most:,}"
            raise FileError(f"its {column.name} is {quoted(column.cells[0])}, but {rule}")
        return float(value)

    def milliseconds(meaning: str) -> float | None:
        if not (value := number(meaning, 0.0001 if meaning in _NEEDED else 0)):
            return None
        named = facts[meaning].name
        unit = names.parsed(named.replace(".", " ")).unit
        if not (unit or _IN_SECONDS.fullmatch(named.lower())):
            raise FileError(f"its {named} has no unit, so end that name in _ms or _s")
        return value * 10.0 ** (DECIMALS[unit or names.SECONDS] - 6)

    requests = round(number("requests", 1))

    def length(side: str) -> float:
        if not (requests and f"{side}_total" in facts):
            return number(side, 1, 1_000_000)
        return number(f"{side}_total", requests, requests * 1_000_000) / requests

    clients = round(number("clients", 0, MOST_CLIENTS)) or _clients(facts)
    rate = _rate(facts)
    if rate is None and "rate" in facts:
        rule = f"must be inf or {OPTIONS['rate'].allowed}"
        raise FileError(f"its {facts['rate'].name} is {quoted(facts['rate'].text)}, but {rule}")
    # Where all are sent at once, each waits for the others, so fewer could not stand for them.
    at_once = clients or (None if rate else min(requests, MOST_CLIENTS))
    trace = made_up(name, length("prompt"), length("output"), requests, at_once, bool(rate))
    duration, *means = map(milliseconds, ("duration", "ttft", "tpot", "latency"))
    if rate is None and not clients:
        raise FileError("it gives neither a request_rate nor a concurrency, so its load is unknown")
    if not (rate or at_once):
        raise FileError("it sent all its requests at once, but gives no number of them (completed)")
    # A duration is that of all the run's requests, and GuideLLM's also of those that it cut off.
    is_whole = trace.rows == requests and "strategy" not in facts
    taken = listed([quoted(fact.name, 80) for fact in figures])
    medians = [fact.name for fact in figures if meaning_of(fact.name).startswith("median")]
    return replace(
        trace,
        summary=(duration if is_whole else None, *means),
        rate_per_s=rate or 0.0,
        concurrency=clients,
        format=_format(facts, result),
        measured_note=f"The measured times are from {taken}.",
        notes=(f"It has no mean, so the median in {listed(medians)} stands in.",) * bool(medians),
    )


def with_facts(trace: Trace, facts: Facts) -> Trace:
    """The trace with what its file says of the client and of the server."""
    stated, notes = _server(facts)
    if _is_sample(facts, trace):
        notes.append("It lists only a sample of its requests, so the real load was higher.")
    is_paced = not trace.has_times and _rate(facts) != 0
    ignored = {
        rule["says"].format(printable(text[:20])): None
        for meaning, rule in _KNOWN["ignored"].items()
        if (text := _told(facts, meaning)) and re.search(rule["fits"], text)
        if is_paced or not rule.get("untimed")
        if meaning != "tokens_at_a_time" or not _told(facts, "drafts")
    }
    return replace(
        trace,
        model_id=printable(_text(facts, "model")[-tables.LONGEST_NAME :]),
        concurrency=trace.concurrency or _clients(facts),
        rate_per_s=trace.rate_per_s if (rate := _rate(facts)) is None else rate,
        stated=tuple(stated.items()),
        ignored=tuple(ignored),
        notes=(*trace.notes, *notes),
    )


def _text(facts: Facts, meaning: str) -> str:
    return facts[meaning].text if meaning in facts else ""


def _told(facts: Facts, meaning: str) -> str:
    text = unicodedata.normalize("NFKC", _text(facts, meaning)[-1_000:]).lower()
    return "" if _OFF.fullmatch(text) else text


def _parsed(option: str, text: object) -> float | str | None:
    try:
        return OPTIONS[option].parse(text)
    except OptionError:
        return None


def _clients(facts: Facts) -> int | None:
    is_one = _text(facts, "strategy") == "synchronous"
    return int(is_one or _parsed("concurrency", _text(facts, "clients")) or 0) or None


def _rate(facts: Facts) -> float | None:
    """As the option has it, so 0 is all at once."""
    text = _text(facts, "rate").lower()
    requests, seconds = (numbers.rough(_text(facts, each)) for each in ("requests", "duration"))
    if _told(facts, "ramp") in ("linear", "exponential") and requests and seconds:
        text = f"{requests / seconds:.3g}"  # vLLM then writes inf, whatever the rates were.
    is_closed = _text(facts, "strategy") in ("synchronous", "concurrent", "throughput", "users")
    rate = 0 if is_closed or text in ("inf", "infinity") else _parsed("rate", text)
    return None if rate is None else float(rate)


def note_on_rate(facts: Facts) -> str:
    if (rate := _rate(facts)) is None:
        return ""
    what = facts["rate"].name if "rate" in facts and not _told(facts, "ramp") else "mean rate"
    sent = f"{rate:g} a second" if rate else "inf, all at once"
    return f"Its {what} is {sent}, which is rate={rate:g} here."


def _server(facts: Facts) -> tuple[dict[str, str | int], list[str]]:
    """The options that the file states, and a note on each value that no option takes."""
    stated: dict[str, str | int] = {}
    notes, model = [], _told(facts, "model")
    for option, spellings in _KNOWN["options"].items():
        text = _told(facts, option)
        texts = {
            "model": [text, _told(facts, "tokenizer")],
            "weight_bits": [text] if text.isdecimal() else [text, model],
        }
        known = (
            value
            for each in texts.get(option, [text])
            for value, pattern in spellings.items()
            if re.search(pattern, each)
        )
        value = _parsed(option, next(known, text))
        if isinstance(value, str | int):
            stated[option] = value
        elif text and option != "model":  # The fit says what to do about an unknown model.
            notes.append(
                f"Its {facts[option].name}, {quoted(facts[option].text)}, went unused, "
                f"since {option} must be {OPTIONS[option].allowed}."
            )
    return stated, notes


def _format(facts: Facts, result: Result) -> str:
    if "strategy" in facts:
        return "GuideLLM"
    if result.is_row or "prompt_total" not in facts:
        return "table of runs"
    return "SGLang" if "random_input_len" in result.stated else "vllm bench serve"
