"""Ties the simulator's time to the room's, so that each step has a deadline."""

from dataclasses import dataclass

from batchlab.core.inputs.traffic import NS_PER_S


@dataclass
class SlowClock:
    """A name that ends in `_s` is a real time, and one that ends in `_ns` a simulated one."""

    slowdown: float
    since_s: float
    since_ns: int = 0

    def simulated_ns(self, real_s: float) -> int:
        return self.since_ns + round((real_s - self.since_s) / self.slowdown * NS_PER_S)

    def real_s(self, simulated_ns: int) -> float:
        return self.since_s + (simulated_ns - self.since_ns) / NS_PER_S * self.slowdown
