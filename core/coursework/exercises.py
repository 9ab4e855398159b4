"""The lesson's exercises, marked by the simulator. Their wording is in assets/lesson/."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from batchlab.core import words
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.scenario import Scenario
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.comparison import Comparison, compare
from batchlab.core.results.studies import knee_now, knee_of
from batchlab.core.results.summary import NOTABLE

TARGET_MS = 50
NEAR_ENOUGH = 0.95  # P99 ITL wavers from one slot count to the next.

# `outcome` picks the feedback in the scene's file; the rest fills it in.
Verdict = dict[str, Any]


def most_slots(comparison: Comparison) -> Verdict:
    scenario, p99 = comparison.scenario, comparison.continuous.itl_ms.p99 or 0
    if p99 >= TARGET_MS:
        outcome = "over"
    else:
        knee = _knee(scenario.replace(slots=1))
        outcome = "right" if scenario.slots >= NEAR_ENOUGH * knee else "under"
    return {outcome: True, "answer": f"{scenario.slots:,}", "figure": f"{p99:.2f} ms"}


def no_advantage(comparison: Comparison) -> Verdict:
    """Besides the outcome, which of the usual reasons hold for these settings."""
    scenario, speedup = comparison.scenario, comparison.speedup or 1
    static, span_ms = comparison.static, max(comparison.traffic.arrival_ns) / NS_PER_MS
    reasons = {
        "equal": len(set(comparison.traffic.output_tokens)) == 1 or scenario.spread <= 0.1,
        "alone": scenario.slots == 1,
        "light": static.duration_ms < 1.25 * span_ms,
        "roomy": scenario.rate == 0 and scenario.slots >= scenario.requests,
    }
    if not any(reasons.values()):
        reasons["equal"] = True  # Nothing else is left to close the gap.
    outcome = "right" if speedup < NOTABLE else "over"
    return {outcome: True, "figure": words.times(speedup), "reasons": reasons}


def largest_chunk(comparison: Comparison) -> Verdict:
    scenario = comparison.scenario
    smoothest = _longest_gap_ms(scenario.replace(chunk=1))
    gap = _longest_gap_ms(scenario)
    if gap > smoothest:
        outcome = "over"
    else:
        larger = scenario.replace(chunk=scenario.chunk and scenario.chunk + 1)
        outcome = "right" if not scenario.chunk or _longest_gap_ms(larger) > smoothest else "under"
    return {outcome: True, "answer": f"{scenario.chunk or 'off'}", "figure": f"{gap:.2f} ms"}


EXERCISES: dict[str, Callable[[Comparison], Verdict]] = {
    "most-slots": most_slots,
    "no-advantage": no_advantage,
    "largest-chunk": largest_chunk,
}


@lru_cache(maxsize=8)
def _knee(scenario: Scenario) -> int:
    return knee_of(knee_now(scenario, TARGET_MS), TARGET_MS)[0] or 0


def _longest_gap_ms(scenario: Scenario) -> float:
    return compare(scenario, limits=PAGE_LIMITS).continuous.itl_ms.max or 0
