"""A comparison in one sentence, and where a gain has a price, in a second."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.results.figures import FIGURES
from batchlab.core.results.metrics import padding_share
from batchlab.core.results.sides import Sides, serve_alike

Times = Callable[[float], str]  # How a ratio is written.

NOTABLE = 1.05  # A smaller ratio is called a near tie.

_USUAL_SIDES = ("Static", "Continuous")

# The times that a headline may be about.
_TIMES = {
    "duration": "the whole run",
    "latency": "mean latency",
    "gap": "the longest gap between tokens",
    "ttft": "the mean time to first token",
    "worst_ttft": "the longest time to first token",
}
# The time that an option is mostly about. For any other it is mean latency.
_TIME_OF_OPTION = {
    **dict.fromkeys(
        ("chunk", "token_budget", "split_prompts", "engine", "prefill_replicas"), "gap"
    ),
    **dict.fromkeys(("batching", "kv_blocks", "kv_tokens", "block_size", "max_output"), "duration"),
    **dict.fromkeys(("prefix_caching", "router"), "ttft"),
}


class Headline(NamedTuple):
    text: str
    price: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.price}".strip()


class _Change(NamedTuple):
    """One of the times, on the lower side against the upper."""

    key: str
    ratio: float  # The longer over the shorter.
    way: str  # "shorter" or "longer"; empty for a near tie.
    both: str

    @property
    def what(self) -> str:
        return _TIMES[self.key]


def headline(sides: Sides, times: Times = words.times) -> Headline:
    upper, lower = sides
    if not upper.result.completed and not lower.result.completed:
        return Headline("Nothing can run with these settings: every request is rejected.")
    if not serve_alike(sides):
        return _who_serves(sides)
    if (upper.label, lower.label) == _USUAL_SIDES:
        return Headline(_which_finishes_sooner(sides, times))
    if upper.scenario == lower.scenario and upper.run.batching == lower.run.batching:
        return Headline("Both sides are the same so far.", "Change a setting to set them apart.")
    return _against_the_upper(sides, times)


def _who_serves(sides: Sides) -> Headline:
    more, fewer = sorted(sides, key=lambda side: side.result.rejected)
    requests = words.counted(len(more.run.traffic), "request")
    others = f"{more.result.rejected:,}" if more.result.rejected else "none"
    return Headline(
        f"Of {requests}, the server rejects {fewer.result.rejected:,} with {fewer.phrase}, and "
        f"{others} with {more.phrase}.",
        "The sides serve different requests, so their figures cannot be compared.",
    )


def _which_finishes_sooner(sides: Sides, times: Times) -> str:
    static, continuous = (side.result for side in sides)
    ratio = static.duration_ms / continuous.duration_ms
    these = f"these {static.completed:,} requests" if static.completed > 1 else "this one request"
    own, other = map(words.duration, (continuous.duration_ms, static.duration_ms))
    gain, way = max(ratio, 1 / ratio), "sooner" if ratio > 1 else "later"
    if gain >= NOTABLE:
        return f"Continuous batching finishes {these} {times(gain)} {way}: {own} against {other}."
    if ratio == 1:
        tie = f"A tie: both sides finish {these} in {own}"
    else:
        tie = f"A near tie: continuous batching finishes {these} in {own}, against {other}"
    latency_gain = (static.latency_ms.mean or 1) / (continuous.latency_ms.mean or 1)
    if latency_gain >= NOTABLE:
        return f"{tie}; mean latency is {times(latency_gain)} lower with continuous."
    return f"{tie}."


def _against_the_upper(sides: Sides, times: Times) -> Headline:
    lower = sides[1]
    lead, *others = _quoted_changes(sides)
    how = f"{times(lead.ratio)} {lead.way}" if lead.way else "about the same"
    text = f"With {lower.phrase}, {lead.what} is {how}: {lead.both}."
    if others:
        opening = {"shorter": "The price:", "longer": "In return,", "": "But"}[lead.way]
        return Headline(text, f"{opening} {others[0].what} is {others[0].both}.")
    return Headline(text, "" if lead.way else "There is little to choose between the sides.")


def figures_named(sides: Sides) -> list[str]:
    """The keys of the figures that the headline quotes."""
    if (sides[0].label, sides[1].label) == _USUAL_SIDES:
        return ["duration"]
    return [change.key for change in _quoted_changes(sides)]


def _quoted_changes(sides: Sides) -> list[_Change]:
    """The time that the sides are about, and then the largest change that goes another way."""
    changes = {key: change for key in _TIMES if (change := _change(key, sides))}
    if not changes:
        return []
    lead = changes.get(_leading_time(sides), changes["latency"])
    others = [change for change in changes.values() if change.way not in ("", lead.way)]
    return [lead, *sorted(others, key=lambda change: -change.ratio)[:1]]


def _leading_time(sides: Sides) -> str:
    """It goes by which option the sides set, never by the figures or by that option's value, so
    that it holds still while a slider moves."""
    upper, lower = sides
    if upper.run.batching != lower.run.batching:
        return "duration"
    options = [*(lower.result.options or ()), *(upper.result.options or ())]
    option = next((name for name in options if name != "batching"), "")
    server = lower.scenario
    pool_is_set = server.kv_blocks != server.deployment.pool_blocks(server.block_size)
    if option == "engine" and pool_is_set:  # Then the engines differ in how they use memory.
        return "duration"
    return _TIME_OF_OPTION.get(option, "latency")


def _change(key: str, sides: Sides) -> _Change | None:
    upper, lower = (FIGURES[key].value(side.result) for side in sides)
    if not (upper and lower):
        return None
    ratio, text = max(upper / lower, lower / upper), words.like((upper, lower))
    way = "" if ratio < NOTABLE else "shorter" if lower < upper else "longer"
    return _Change(key, ratio, way, f"{text(lower)} against {text(upper)}")


def _steps(sides: Sides) -> str:
    upper, lower = sides
    return (
        f"Serving {words.counted(upper.result.completed, 'request')} takes "
        f"{words.counted(upper.result.steps, 'step')} with {upper.phrase}, and "
        f"{lower.result.steps:,} with {lower.phrase}."
    )


def _padding(sides: Sides) -> str:
    upper = sides[0].result
    return (
        f"With {sides[0].phrase} the run takes {words.counted(upper.steps, 'step')}, in which "
        f"padding takes up {words.percent(padding_share(upper))} of the slots."
    )


def _time(key: str, what: str, sides: Sides) -> str:
    upper, lower = sides
    time, other = (words.duration(FIGURES[key].value(side.result)) for side in (lower, upper))
    against = f", against {other} with {upper.phrase}" if upper.key != "static" else ""
    return f"With {lower.phrase}, {what} is {time}{against}."


_ABOUT: dict[str, Callable[[Sides], str]] = {
    "steps": _steps,
    "padding": _padding,
    "gap": partial(_time, "gap", "the longest gap between two tokens"),
    "itl": partial(_time, "itl", "P99 ITL"),
    "ttft": partial(_time, "ttft", "mean TTFT"),
    "tpot": partial(_time, "tpot", "mean TPOT"),
}
TOPICS = ("time", *_ABOUT)


def headline_about(topic: str, sides: Sides) -> Headline:
    """A scene may lead with the figure that it is about, provided that there is such a figure."""
    if topic in _ABOUT and sides[0].result.completed and serve_alike(sides):
        return Headline(_ABOUT[topic](sides))
    return headline(sides, words.round_times)
