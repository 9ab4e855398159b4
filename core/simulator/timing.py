"""What a step costs: the slower of moving its bytes and doing its arithmetic."""

import math
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import NamedTuple

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.window import Window

# Of an all-reduce between GPUs. They were checked against one run over PCIe: see docs/model.md.
ALL_REDUCE_LATENCY_NS = 20_000
LINK_SHARE = 0.80

_rounded = float.__round__  # As `round`, which has to look that up each time.


class Load(NamedTuple):
    """What a step holds, summed over its requests, each with c tokens cached and n new.

    With a sliding window, the last two are in the parts of a token that `Window` counts.
    """

    requests: int
    tokens: int  # Σ n
    context: int  # Σ (c + n): the keys and values that attention reads
    pairs: int  # Σ (n·c + n(n + 1)/2): the query-key pairs that it scores


class Drafts(NamedTuple):
    """The guessed tokens that a step checks. They are among its `Load`'s tokens."""

    checked: int = 0
    requests: int = 0  # Those that have any checked,
    most: int = 0  # and the most that one of them has.


NO_DRAFTS = Drafts()


@dataclass(frozen=True, slots=True)
class Timing:
    """The flat, roofline and calibrated timings are one formula with different coefficients."""

    bytes_per_ns: float
    flops_per_ns: float
    weight_bytes: float  # With every expert.
    flops_per_token: float
    bytes_per_context: float = 0.0
    flops_per_request: float = 0.0
    flops_per_pair: float = 0.0
    overhead_ns: int = 0
    link_ns_per_token: float = 0.0
    overhead_ns_per_request: int = 0
    delay_ns: int = 0  # From a request's sending until it joins the queue.
    draft_cost: float = 0.0
    expert_bytes: float = 0.0
    unread_share: float = 1.0  # The chance that one token does not take a given expert.
    _of_decodes: dict[int, tuple[float, int, float]] = field(
        default_factory=dict, init=False, compare=False
    )

    def weights_read(self, tokens: int) -> float:
        """In bytes. An expert that none of the step's tokens takes is not read."""
        unread = round(self.expert_bytes * self.unread_share ** (tokens or 1))
        return self.weight_bytes - unread

    def bytes_moved(self, load: Load) -> int:
        return round(self.weights_read(load.tokens) + self.bytes_per_context * load.context)

    def flops(self, load: Load, drafts: Drafts = NO_DRAFTS) -> int:
        """The output layer runs once for each request, and once for each draft."""
        return round(
            self.flops_per_token * load.tokens
            + self.flops_per_request * (load.requests + drafts.checked)
            + self.flops_per_pair * load.pairs
        )

    def memory_ns(self, load: Load) -> float:
        return self.bytes_moved(load) / self.bytes_per_ns

    def compute_ns(self, load: Load, drafts: Drafts = NO_DRAFTS) -> float:
        return self.flops(load, drafts) / self.flops_per_ns

    def is_compute_bound(self, load: Load) -> bool:
        return self.compute_ns(load) > self.memory_ns(load)

    def added_ns(self, requests: int, tokens: int) -> int:
        """What a step takes besides the roofline: its overhead, and the traffic between GPUs."""
        link_ns = round(self.link_ns_per_token * tokens) if self.link_ns_per_token else 0
        return self.overhead_ns + self.overhead_ns_per_request * requests + link_ns

    def step_ns(self, load: tuple[int, int, int, int]) -> int:
        """The roofline: a step takes as long as the slower of the two, plus any overhead.

        It also takes a `Load`'s fields in a plain tuple, since naming them costs as much as this.
        """
        requests, tokens, context, pairs = load
        flops = self.flops_per_token * tokens + self.flops_per_request * requests
        compute_ns = (flops + self.flops_per_pair * pairs) / self.flops_per_ns
        weights = self.weights_read(tokens) if self.expert_bytes else self.weight_bytes
        memory_ns = (weights + self.bytes_per_context * context) / self.bytes_per_ns
        slower_ns = memory_ns if memory_ns > compute_ns else compute_ns
        if self.link_ns_per_token or self.overhead_ns_per_request:
            return _rounded(slower_ns) + self.added_ns(requests, tokens)
        return _rounded(slower_ns) + self.overhead_ns

    def drafting_ns(self, drafts: Drafts) -> int:
        """The drafter guesses a token at a time, for all requests together. It has no KV cache."""
        if not drafts.checked:
            return 0
        weights, _, flops = self._of_decodes.get(drafts.requests) or self._parts_for(
            drafts.requests
        )
        memory_ns, compute_ns = weights / self.bytes_per_ns, flops / self.flops_per_ns
        step_ns = memory_ns if memory_ns > compute_ns else compute_ns
        return _rounded(drafts.most * self.draft_cost * step_ns)

    def with_drafts_ns(self, load: tuple[int, int, int, int], drafts: Drafts) -> int:
        """In the arithmetic a draft counts as a request does, but not in the overhead."""
        requests, tokens, context, pairs = load
        step_ns = self.step_ns((requests + drafts.checked, tokens, context, pairs))
        return step_ns - self.overhead_ns_per_request * drafts.checked + self.drafting_ns(drafts)

    def decode_steps_ns(self, decodes: int, context: int, growth: int, steps: int) -> list[int]:
        """`step_ns` for each of several steps in a row that only decode, as in a `Stretch`."""
        if not (self.bytes_per_context and growth):
            return [self.step_ns((decodes, decodes, context, context))] * steps
        weights, added_ns, flops = self._of_decodes.get(decodes) or self._parts_for(decodes)
        bandwidth, end = self.bytes_per_ns, context + growth * steps
        moved = weights + self.bytes_per_context * context
        if (flops + self.flops_per_pair * end) / self.flops_per_ns > moved / bandwidth:
            return [self.step_ns((decodes, decodes, c, c)) for c in range(context, end, growth)]
        # The usual case, and the simulator's hottest loop: memory bounds every step.
        steps_ns, more_bytes = [], self.bytes_per_context * growth
        for _ in repeat(None, steps):
            steps_ns.append(added_ns + _rounded(moved / bandwidth))
            moved += more_bytes
        return steps_ns

    def _parts_for(self, decodes: int) -> tuple[float, int, float]:
        """What does not depend on the context: the weights' bytes, the added time, and FLOPs."""
        flops = (self.flops_per_token + self.flops_per_request) * decodes
        parts = self.weights_read(decodes), self.added_ns(decodes, decodes), flops
        return self._of_decodes.setdefault(decodes, parts)


def decode_load(scenario: Scenario, length: int) -> Load:
    """Of a step in which every slot decodes, with so many tokens in each one's cache after it."""
    context, pairs = Window.of(scenario.deployment.model).attention(length - 1, 1)
    return Load(*(scenario.slots * each for each in (1, 1, context, pairs)))


def timing_for(scenario: Scenario) -> Timing:
    served = scenario.deployment
    model, gpus = served.model, served.gpus
    bandwidth, peak, flops = served.bytes_per_ns, served.flops_per_ns, 2.0 * model.active_parameters
    if scenario.timing == "flat":
        return Timing(
            bandwidth,
            math.inf,
            float(round(served.bytes_read(1))),
            flops,
            draft_cost=scenario.draft_cost,
        )
    ideal = Timing(
        bandwidth, peak, float(served.weight_bytes), flops, draft_cost=scenario.draft_cost,
        expert_bytes=served.expert_bytes, unread_share=model.unread_share,
    )  # fmt: skip
    if scenario.timing == "roofline":
        return ideal
    # The embedding is only looked up, and the output head runs once a request, not once a token.
    head, parts = model.vocabulary * model.hidden, Window.of(model).parts
    # Twice in each layer, the GPUs add up their parts of every token's two-byte activations.
    all_reduces = 2 * model.layers if gpus > 1 else 0
    sent_bytes = 2 * (gpus - 1) / gpus * 2 * model.hidden
    return replace(
        ideal,
        bytes_per_ns=scenario.bandwidth_share * bandwidth,
        flops_per_ns=scenario.peak_share * peak,
        weight_bytes=ideal.weight_bytes - 2 * (model.embedding_parameters - head),
        flops_per_token=flops - 2 * model.embedding_parameters,
        bytes_per_context=served.kv_bytes_per_token / parts,
        flops_per_request=2.0 * head,
        flops_per_pair=4.0 * model.layers * model.heads * model.head_size / parts,
        overhead_ns=round(scenario.overhead_ms * NS_PER_MS) + all_reduces * ALL_REDUCE_LATENCY_NS,
        overhead_ns_per_request=round(scenario.request_overhead_ms * NS_PER_MS),
        delay_ns=round(scenario.request_delay_ms * NS_PER_MS),
        link_ns_per_token=all_reduces * sent_bytes / (LINK_SHARE * scenario.link_gb_s),
    )
