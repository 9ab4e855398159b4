"""The rows of the head-to-head table: each figure's name, its meaning and how it is written."""

from collections.abc import Callable
from dataclasses import dataclass

from batchlab.core import words
from batchlab.core.results.metrics import Result, accepted_share, padding_share
from batchlab.core.results.sides import Sides, work_alike


@dataclass(frozen=True)
class Figure:
    name: str
    help: str
    value: Callable[[Result], float | None]
    text: Callable[[float | None], str] = words.duration
    more_is_better: bool = False
    is_utilisation: bool = False

    def merit_of_more(self, sides: Sides) -> bool | None:
        """Whether more is better with these sides; None if it is neither better nor worse."""
        return None if self.is_utilisation and not work_alike(sides) else self.more_is_better


# fmt: off
FIGURES = {
    "duration": Figure(
        "Duration", "From the first arrival to the last token.", lambda r: r.duration_ms),
    "steps": Figure(
        "Steps", "Runs of the model. Each reads the weights once, however few requests share it.",
        lambda r: r.steps, words.whole),
    "throughput": Figure(
        "Throughput, tok/s", "Output tokens a second: all of them, divided by the duration.",
        lambda r: r.throughput_tok_s, words.number, True),
    "slots": Figure(
        "Slot utilisation", "The share of slots × time spent in prefill or generating: the "
        "coloured area of the timeline. It is not how hard the GPU works.",
        lambda r: r.slot_utilization, words.percent, True, is_utilisation=True),
    "compute": Figure(
        "Compute utilisation", "The arithmetic done, as a share of what the GPU could have done. "
        "It stays low in small batches, which mostly wait for memory.",
        lambda r: r.compute_utilization, words.percent, True, is_utilisation=True),
    "padding": Figure(
        "Padding", "Over all steps, the share of the slots held by finished requests that wait for "
        "the rest of their batch: the hatched area.", padding_share, words.percent),
    "client_wait": Figure(
        "Mean client wait", "From a request's arrival until its client may send it. The other "
        "times count only from then.", lambda r: r.client_wait_ms.mean),
    "wait": Figure(
        "Mean wait", "From a request's arrival until it first holds a slot.",
        lambda r: r.wait_ms.mean),
    "latency": Figure(
        "Mean latency", "From a request's arrival to its last token.",
        lambda r: r.latency_ms.mean),
    "ttft": Figure(
        "Mean TTFT", "Time to first token: from a request's arrival until its answer starts.",
        lambda r: r.ttft_ms.mean),
    "worst_ttft": Figure(
        "Longest TTFT", "Time to first token: the longest that any request waited, from its "
        "arrival until its answer started.", lambda r: r.ttft_ms.max),
    "itl": Figure(
        "P99 ITL", "Inter-token latency: 99% of the gaps between two tokens of an answer are "
        "no longer than this.", lambda r: r.itl_ms.p99),
    "gap": Figure(
        "Longest token gap", "The longest that any reader waited between two tokens. A big "
        "prefill in the same step, or a preemption, stretches it.", lambda r: r.itl_ms.max),
    "drafts": Figure(
        "Drafts accepted", "The share of the guessed tokens that were right. The others were "
        "computed for nothing.", accepted_share, words.percent, True, is_utilisation=True),
    "hits": Figure(
        "Cached tokens", "Prompt tokens that were found in a prefix cache, and so not computed "
        "again.", lambda r: r.cached_tokens, words.whole, True),
    "tpot": Figure(
        "Mean TPOT", "Time per output token: from a request's first token to its last, divided "
        "by the tokens after the first.", lambda r: r.tpot_ms.mean),
    "preemptions": Figure(
        "Preemptions", "How often a running request was sent back to the queue for lack of "
        "memory. It must then compute its cache again.", lambda r: r.preemptions, words.whole),
    "rejected": Figure(
        "Rejected", "Requests that could never finish on this server. They are left out of every "
        "other figure.", lambda r: r.rejected, words.whole),
}
# fmt: on


def verdict(
    upper: float | None,
    lower: float | None,
    more_is_better: bool | None,
    times: Callable[[float], str] = words.times,
) -> tuple[str, str]:
    """How the lower side does against the upper: a ratio, and better, worse or same. Where more
    is neither, it is higher or lower."""
    if upper is None or lower is None:
        return words.NO_VALUE, ""
    low, high = sorted((upper, lower))
    if high <= low * 1.005:
        return "", "same"
    if more_is_better is None:
        outcome = "higher" if lower > upper else "lower"
    else:
        outcome = "better" if (lower > upper) == more_is_better else "worse"
    return times(high / low) if low else "", outcome
