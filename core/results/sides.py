"""A comparison has two sides. They serve the same requests, and differ in how."""

from dataclasses import dataclass
from functools import cached_property

from batchlab.core.results.metrics import Result
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Fleet, Run


@dataclass(frozen=True, eq=False)
class Side:
    key: str  # Its name in the JSON and in links: static or continuous, or else a or b.
    phrase: str  # Its name after "with" in a sentence.
    run: Run | Fleet
    result: Result

    @property
    def label(self) -> str:
        return self.result.label

    @property
    def scenario(self) -> Scenario:
        return self.run.scenario


Sides = tuple[Side, Side]  # The upper, then the lower.


def serve_alike(sides: Sides) -> bool:
    """Whether both serve the very same requests. If not, their figures cannot be compared."""
    upper, lower = sides
    return upper.run.rejected.keys() == lower.run.rejected.keys()


def work_alike(sides: Sides) -> bool:
    """Whether both compute the same tokens on the same machine. Only then is a busier one the
    better: a cache or a faster GPU lowers utilisation, and computing again raises it."""
    upper, lower = (
        (
            s.scenario.deployment,
            s.scenario.slots,
            s.scenario.replicas,
            s.run.timing,
            s.result.cached_tokens,
        )
        for s in sides
    )
    return upper == lower and not any(
        side.result.preemptions or side.result.drafts_checked for side in sides
    )


class TwoResults:
    """What a comparison and a row of a sweep have in common."""

    a: Result
    b: Result
    is_comparable: bool  # Whether both sides served the very same requests.

    @property
    def results(self) -> dict[str, Result]:
        """By their names in the JSON."""
        keys = ("static", "continuous") if self.a.options is None else ("a", "b")
        return dict(zip(keys, (self.a, self.b), strict=True))

    @property
    def static(self) -> Result:
        return self._of_default_pair("static")

    @property
    def continuous(self) -> Result:
        return self._of_default_pair("continuous")

    @cached_property
    def speedup(self) -> float | None:
        """How many times sooner `b` finishes. None if nothing ran, or if they do not compare."""
        if not (self.b.duration_ms and self.is_comparable):
            return None
        return self.a.duration_ms / self.b.duration_ms

    def _of_default_pair(self, batching: str) -> Result:
        if batching not in self.results:
            raise AttributeError(f"With a or b given, the results are .a and .b, not .{batching}.")
        return self.results[batching]
