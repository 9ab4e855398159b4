"""What the rest of a fleet did to one replica, so that it can be run again alone."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, cast

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.simulator.fleet.prefill_replica import PrefillReplica
from batchlab.core.simulator.replica import Replica
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.table import Table

ARRIVES, ARRIVES_PREFILLED, IS_LET_GO = range(3)


class Cue(NamedTuple):
    time_ns: int
    request: int
    kind: int


def play(cue: Cue, replica: Replica, traffic: Traffic) -> None:
    time_ns, request, kind = cue
    replica.run_until(time_ns)
    if kind == IS_LET_GO:
        cast("PrefillReplica", replica).let_go(request)
        return
    state = request_of(traffic, request, time_ns, bool(replica.state.cache))
    state.offset = state.prompt_tokens if kind == ARRIVES_PREFILLED else 0
    replica.add(state)


def request_of(traffic: Traffic, request: int, time_ns: int, caches: bool) -> RequestState:
    lengths = traffic.prompt_tokens[request], traffic.output_tokens[request]
    return RequestState(request, time_ns, *lengths, traffic.prefix(request) if caches else ())


@dataclass
class ScriptLoop:
    """It stands in for an `EventLoop`."""

    traffic: Traffic
    script: Table[Cue]
    replica: Replica
    sent: int = 0  # So many of the cues have been played.

    def run_until(self, time_ns: int) -> None:
        for row in range(self.sent, self.script.count_below("time_ns", time_ns + 1)):
            play(self.script[row], self.replica, self.traffic)
            self.sent += 1
        self.replica.run_until(time_ns)

    def joined_after(self, time_ns: int) -> list[int]:
        rows = slice(self.script.count_below("time_ns", time_ns + 1), self.sent)
        joins = map(IS_LET_GO.__ne__, self.script.column("kind")[rows])
        return list(compress(self.script.column("request")[rows], joins))
