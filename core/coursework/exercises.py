"""The lesson's exercises, marked by the simulator. Their wording is in assets/lesson/."""

from collections.abc import Callable
from functools import lru_cache
from statistics import fmean, pstdev
from typing import TypedDict

from batchlab.core import words
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.capacity import LEAST_GOODPUT
from batchlab.core.results.comparison import Comparison, compare
from batchlab.core.results.headlines import NOTABLE
from batchlab.core.results.knee import knee_slots
from batchlab.core.scenarios.scenario import Scenario

TARGET_MS = 50
NEAR_ENOUGH = 0.95  # P99 ITL wavers from one slot count to the next.
MOST_TRIED = 8  # Replicas, which is where their slider ends.
LIKE_LENGTHS = 0.25  # The standard deviation of the lengths, as a share of their mean.


class Verdict(TypedDict):
    outcome: dict[str, bool]  # Its one key picks the feedback in the scene's file.
    answer: str  # What the student set,
    figure: str  # and what came of it.
    reasons: dict[str, bool]  # Of a near tie: whether each reason holds.


def _verdict(outcome: str, answer: str, figure: str) -> Verdict:
    return {"outcome": {outcome: True}, "answer": answer, "figure": figure, "reasons": {}}


def most_slots(comparison: Comparison) -> Verdict:
    scenario, p99 = comparison.sides[1].scenario, comparison.b.itl_ms.p99 or 0
    knee = _knee(scenario.replace(slots=1)) if p99 < TARGET_MS else 0
    if p99 >= TARGET_MS:
        outcome = "over"
    elif comparison.b.rejected and scenario.slots > knee:
        outcome = "rejects"
    else:
        outcome = "right" if scenario.slots >= NEAR_ENOUGH * knee else "under"
    answer = words.counted(scenario.slots, "slot")
    return _verdict(outcome, answer, f"{words.beside(p99, TARGET_MS)} ms")


def no_advantage(comparison: Comparison) -> Verdict:
    speedup = comparison.speedup or 1
    figure = f"{words.beside(speedup, NOTABLE)}×"
    if speedup >= NOTABLE or not comparison.speedup:
        return _verdict("over", "", figure)
    return {**_verdict("right", "", figure), "reasons": _reasons(comparison)}


def _reasons(comparison: Comparison) -> dict[str, bool]:
    """Which of the usual reasons for a near tie hold. Each is measured on the runs themselves."""
    scenario, traffic, static = comparison.scenario, comparison.traffic, comparison.a
    held = sum(static.slot_steps.values()) - static.slot_steps["idle"]
    # If the work would be done before the last arrival, then it is the arrivals that take time.
    work_ms = compare(scenario.replace(rate=0), limits=PAGE_LIMITS).a.duration_ms
    return {
        "equal": pstdev(traffic.output_tokens) < LIKE_LENGTHS * fmean(traffic.output_tokens),
        "alone": held < NOTABLE * static.steps,
        "light": work_ms < NOTABLE * max(traffic.arrival_ns) / NS_PER_MS,
        "roomy": len(set(comparison.sides[0].run.start_ns) - {None}) == 1,
        "longest": max(traffic.output_tokens) > static.steps / 2,
    }


def largest_chunk(comparison: Comparison) -> Verdict:
    scenario = comparison.sides[1].scenario
    smoothest = _longest_gap_ms(scenario.replace(chunk=1))
    gap = _longest_gap_ms(scenario)
    if gap > smoothest:
        outcome = "over"
    else:
        larger = scenario.replace(chunk=scenario.chunk and scenario.chunk + 1)
        outcome = "right" if not scenario.chunk or _longest_gap_ms(larger) > smoothest else "under"
    return _verdict(outcome, f"{scenario.chunk or 'off'}", f"{gap:.2f} ms")


def fewest_replicas(comparison: Comparison) -> Verdict:
    """Any fewer must miss the goodput, whichever router they have."""
    scenario, goodput = comparison.sides[1].scenario, comparison.b.goodput or 0
    fewer = (
        scenario.replace(replicas=count, router=router)
        for count in range(scenario.prefill_replicas + 1, min(scenario.replicas, MOST_TRIED + 1))
        for router in OPTIONS["router"].choices
    )
    outcome = "under" if goodput < LEAST_GOODPUT else "over" if any(map(_keeps, fewer)) else "right"
    return _verdict(outcome, words.counted(scenario.replicas, "replica"), words.goodput(goodput))


EXERCISES: dict[str, Callable[[Comparison], Verdict]] = {
    "most-slots": most_slots,
    "no-advantage": no_advantage,
    "largest-chunk": largest_chunk,
    "fewest-replicas": fewest_replicas,
}


@lru_cache(maxsize=32)
def _keeps(scenario: Scenario) -> bool:
    return (compare(scenario, limits=PAGE_LIMITS).b.goodput or 0) >= LEAST_GOODPUT


@lru_cache(maxsize=8)
def _knee(scenario: Scenario) -> int:
    return knee_slots(scenario, TARGET_MS) or 0


def _longest_gap_ms(scenario: Scenario) -> float:
    return compare(scenario, limits=PAGE_LIMITS).b.itl_ms.max or 0
