"""What a step costs: the slower of moving its bytes and doing its arithmetic."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.scenarios.scenario import Scenario

# Of an all-reduce between GPUs. They were checked against one run over PCIe: see docs/model.md.
ALL_REDUCE_LATENCY_NS = 20_000
LINK_SHARE = 0.80


class Load(NamedTuple):
    """What a step holds, summed over its requests, each with c tokens cached and n new."""

    requests: int
    tokens: int  # Σ n
    context: int  # Σ (c + n): the keys and values that attention reads
    pairs: int  # Σ (n·c + n(n + 1)/2): the query-key pairs that it scores


def attention_pairs(cached: int, new: int) -> int:
    return new * cached + new * (new + 1) // 2


@dataclass(frozen=True, slots=True)
class Timing:
    """The flat, roofline and calibrated timings are one formula with different coefficients."""

    bytes_per_ns: float
    flops_per_ns: float
    weight_bytes: float
    flops_per_token: float
    bytes_per_context: float = 0.0
    flops_per_request: float = 0.0
    flops_per_pair: float = 0.0
    overhead_ns: int = 0
    link_ns_per_token: float = 0.0

    def bytes_moved(self, load: Load, steps: int = 1) -> int:
        return round(self.weight_bytes * steps + self.bytes_per_context * load.context)

    def flops(self, load: Load) -> int:
        return round(
            self.flops_per_token * load.tokens
            + self.flops_per_request * load.requests
            + self.flops_per_pair * load.pairs
        )

    def memory_ns(self, load: Load) -> float:
        return self.bytes_moved(load) / self.bytes_per_ns

    def compute_ns(self, load: Load) -> float:
        return self.flops(load) / self.flops_per_ns

    def is_compute_bound(self, load: Load) -> bool:
        return self.compute_ns(load) > self.memory_ns(load)

    def added_ns(self, tokens: int) -> int:
        """What a step takes besides the roofline: its overhead, and the traffic between GPUs."""
        return self.overhead_ns + round(self.link_ns_per_token * tokens)

    def step_ns(self, load: tuple[int, int, int, int]) -> int:
        """The roofline: a step takes as long as the slower of the two, plus any overhead.

        It also takes a `Load`'s fields in a plain tuple, since naming them costs as much as this.
        """
        requests, tokens, context, pairs = load
        flops = self.flops_per_token * tokens + self.flops_per_request * requests
        compute_ns = (flops + self.flops_per_pair * pairs) / self.flops_per_ns
        memory_ns = (self.weight_bytes + self.bytes_per_context * context) / self.bytes_per_ns
        added_ns = self.added_ns(tokens) if self.link_ns_per_token else self.overhead_ns
        return added_ns + round(memory_ns if memory_ns > compute_ns else compute_ns)

    def decode_steps_ns(self, decodes: int, cached: int, steps: int) -> list[int]:
        """`step_ns` for each of several steps in a row that only decode."""
        if not self.bytes_per_context:
            return [self.step_ns((decodes, decodes, 0, 0))] * steps
        bandwidth, last_context = self.bytes_per_ns, cached + decodes * steps
        flops = (self.flops_per_token + self.flops_per_request) * decodes
        moved = self.weight_bytes + self.bytes_per_context * cached
        if (flops + self.flops_per_pair * last_context) / self.flops_per_ns > moved / bandwidth:
            contexts = range(cached + decodes, last_context + 1, decodes)
            return [self.step_ns((decodes, decodes, context, context)) for context in contexts]
        # The usual case, and the simulator's hottest loop: memory bounds every step.
        added_ns = self.added_ns(decodes) if self.link_ns_per_token else self.overhead_ns
        steps_ns, growth = [], self.bytes_per_context * decodes
        for _ in range(steps):
            moved += growth
            steps_ns.append(added_ns + (moved / bandwidth).__round__())  # `round` is slower.
        return steps_ns


def timing_for(scenario: Scenario) -> Timing:
    served = scenario.deployment
    model, gpus = served.model, served.gpus
    if scenario.timing != "calibrated":
        peak = math.inf if scenario.timing == "flat" else served.flops_per_ns
        return Timing(served.bytes_per_ns, peak, float(served.weight_bytes), 2.0 * model.parameters)
    # The embedding is only looked up, and the output head runs once a request, not once a token.
    head = model.vocabulary * model.hidden
    body = model.parameters - (1 if model.is_tied else 2) * head
    # Twice in each layer, the GPUs add up their parts of every token's two-byte activations.
    all_reduces = 2 * model.layers if gpus > 1 else 0
    sent_bytes = 2 * (gpus - 1) / gpus * 2 * model.hidden
    return Timing(
        bytes_per_ns=scenario.bandwidth_share * served.bytes_per_ns,
        flops_per_ns=scenario.peak_share * served.flops_per_ns,
        weight_bytes=served.weight_bits / 8 * (body + head),
        flops_per_token=2.0 * body,
        bytes_per_context=float(served.kv_bytes_per_token),
        flops_per_request=2.0 * head,
        flops_per_pair=4.0 * model.layers * model.heads * model.head_size,
        overhead_ns=round(scenario.overhead_ms * NS_PER_MS) + all_reduces * ALL_REDUCE_LATENCY_NS,
        link_ns_per_token=all_reduces * sent_bytes / (LINK_SHARE * scenario.link_gb_s),
    )
