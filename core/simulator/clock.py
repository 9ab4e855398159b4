"""The formula of `timing.py`, written out for speed. Tests hold the two equal."""

from dataclasses import dataclass, fields

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.timing import Timing, timing_for


@dataclass(frozen=True, slots=True)
class Clock(Timing):
    @classmethod
    def of(cls, scenario: Scenario) -> "Clock":
        timing = timing_for(scenario)
        return cls(*(getattr(timing, field.name) for field in fields(timing)))

    def step_ns(self, load: tuple[int, int, int, int]) -> int:
        """Takes a `Load`'s fields in a plain tuple, since naming them costs as much as this."""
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
