"""What the lab measures of a run: the waits that a reader feels."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush, heapreplace
from math import inf
from typing import NamedTuple

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.results.sides import Side
from batchlab.core.simulator.drafts.luck import luck_of
from batchlab.core.simulator.run import Served
from batchlab.core.simulator.timing import Drafts, Load

SMOOTH_MS = 10  # An answer is frozen for as long as a gap between two of its tokens exceeds this.


class Wait(NamedTuple):
    ms: float
    request: int
    step: int  # The one whose token ends it,
    replica: int = 0  # and where that is.


@dataclass(frozen=True)
class Measure:
    name: str
    of_side: Callable[[Side], float]
    until: str  # The token that is waited for: the first, the next or the last.

    def longest_wait(self, run: Served) -> Wait:
        """It goes through every step, so it is for one run and not for all."""
        waits, arrivals_ns, last_ns = [Wait(0, 0, 0)], run.traffic.arrival_ns, dict[int, int]()
        for index, step in ((r.index, step) for r in run.replicas for step in r.all_steps()):
            for seat in (seat for seat in step.seats if seat.emits):
                request, is_first = seat.request, seat.request not in last_ns
                if {"first": is_first, "next": not is_first, "last": seat.finishes}[self.until]:
                    since_ns = last_ns[request] if self.until == "next" else arrivals_ns[request]
                    wait_ms = (step.end_ns - since_ns) / NS_PER_MS
                    waits.append(Wait(wait_ms, request, step.index, index))
                last_ns[request] = step.end_ns
        return max(waits)


def _frozen_ms(side: Side) -> float:
    smooth_ns = SMOOTH_MS * NS_PER_MS
    groups = side.run.gaps.groups(lambda shortest_ns, longest_ns: longest_ns > smooth_ns)
    frozen_ns = sum(max(0, gap - smooth_ns) * times for gaps, times in groups for gap in gaps)
    return frozen_ns / NS_PER_MS / len(side.run.traffic)


LATENCY = Measure("mean latency", lambda side: side.result.latency_ms.mean or 0, "last")
TTFT = Measure("mean TTFT", lambda side: side.result.ttft_ms.mean or 0, "first")
LONGEST_TTFT = Measure("the longest TTFT", lambda side: side.result.ttft_ms.max or 0, "first")
FROZEN = Measure("frozen time per answer", _frozen_ms, "next")


def ideal_ttft_ms(run: Served) -> float:
    """The mean TTFT if the GPU did nothing but the arithmetic of the prompt nearest its end."""
    traffic, timing = run.traffic, run.timing
    now_ns = total_ns = 0.0
    left: list[list[float]] = []  # A heap of the work left in each prompt, and its arrival.
    prompts = zip(traffic.arrival_ns, traffic.prompt_tokens, strict=True)
    for arrival_ns, tokens in [*prompts, (inf, 0)]:
        while left and now_ns + left[0][0] <= arrival_ns:
            work_ns, since_ns = heappop(left)
            now_ns += work_ns
            total_ns += now_ns - since_ns
        if left:
            left[0][0] -= arrival_ns - now_ns
        now_ns = arrival_ns
        heappush(left, [tokens * timing.flops_per_token / timing.flops_per_ns, arrival_ns])
    return total_ns / NS_PER_MS / len(traffic)


def ideal_routed_ttft_ms(run: Served) -> float:
    """About the mean TTFT if the replicas had one queue, and one cache that forgot nothing."""
    traffic, scenario = run.traffic, run.scenario
    step_ns = run.timing.step_ns(Load(1, scenario.chunk, 0, 0))
    free_ns, cached, total_ns = [0.0] * scenario.replicas, set[str](), 0.0
    prompts = zip(traffic.arrival_ns, traffic.prompt_tokens, traffic.prefixes, strict=True)
    for arrival_ns, tokens, prefix in prompts:
        steps = (tokens - scenario.shared_prefix * (prefix in cached)) / scenario.chunk
        cached.add(prefix)
        heapreplace(free_ns, end_ns := max(arrival_ns, free_ns[0]) + steps * step_ns)
        total_ns += end_ns + step_ns - arrival_ns  # It joins a step late, and ends within one.
    return total_ns / NS_PER_MS / len(traffic)


def ideal_drafted_latency_ms(run: Served, drafts: int = 4) -> float:
    """The mean latency if each request had the server to itself, and so many drafts in a step."""
    scenario, timing, steps = run.scenario, run.timing, 0
    for request, tokens in enumerate(run.traffic.output_tokens):
        luck = luck_of(request, tokens, scenario.seed, scenario.acceptance)[:-1]
        steps += len(re.findall(b"\0{0,%d}." % drafts, luck))  # Its hits in a row, and one more.
    step_ns = timing.with_drafts_ns(Load(1, 1 + drafts, 0, 0), Drafts(drafts, 1, drafts))
    return (1 + steps / len(run.traffic)) * step_ns / NS_PER_MS
