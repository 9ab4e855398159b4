"""The replicas as a router may know them. Nothing runs here: before each call they are told anew.

So a file meets the real views, and behind them finds only what their public names would tell it.
"""

from collections import deque
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, cast

from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.fleet.routing import Router
from batchlab.core.simulator.fleet.views import Replica, Tally
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import ReplicaState
from batchlab.core.simulator.step import Request

Seen = tuple[int, int, int, int, bool, bool]  # Its id, emitted, wants, blocks, running, decoding.
# A replica's free slots and blocks, its requests with those that have just left, and its hits.
Standing = tuple[int, int, list[Seen], list[int]]


class _Cache:
    """It is not told whose prompts are alike, only whose hits are alike at this moment."""

    hits: list[int]  # By kind,
    kinds: list[int]  # and each request's kind, in order of sending.

    def hits_for(self, prefix: Sequence[tuple[str, int]], prompt_tokens: int) -> int:
        return self.hits[self.kinds[prefix[0][1]]]

    def cached_tokens(self, request: RequestState) -> int:
        return 0  # What a request is said to want already leaves them out.


class FleetMirror:
    def __init__(self, source: SchedulerSource, server: dict[str, Any]) -> None:
        scenario, self._names = Scenario(**server, router=source), dict[int, str]()
        self._states = [ReplicaState(scenario, "static", False) for _ in range(scenario.replicas)]
        for state in self._states:
            state.cache, state.name_of = cast("Any", _Cache()), self._names.__getitem__
        views = [Replica(index, state, Tally()) for index, state in enumerate(self._states)]
        traffic: Any = SimpleNamespace(name=self._names.__getitem__)
        self.router = Router(scenario, traffic, views)
        self._requests: dict[int, Request] = {}

    def choice(
        self, arrival: tuple[int, str, int, int], kinds: list[int], standings: list[Standing]
    ) -> int:
        for state, (free_slots, free_blocks, seen, hits) in zip(
            self._states, standings, strict=True
        ):
            cache = cast("_Cache", state.cache)
            cache.kinds, cache.hits = kinds, hits
            state.free_slots, state.free_blocks = [0] * free_slots, free_blocks
            self._seat(state, seen)
        number, self._names[number], at_ns, prompt_tokens = arrival
        fields = number, at_ns, prompt_tokens, 0, [("", len(self._requests))]
        index = self.router.route(RequestState(*fields)).index
        self._requests[number] = Request(RequestState(*fields), self._states[index])
        return index

    def _seat(self, replica: ReplicaState, seen: list[Seen]) -> None:
        replica.waiting, replica.running, replica.prefilling = deque(), {}, {}
        replica.shown_waiting = replica.shown_running = None
        for number, emitted, wants, blocks, is_running, is_decoding in seen:
            state = self._requests[number]._request_state
            state.offset = state.prompt_tokens + emitted - wants
            state.wants, state.reserved = wants, blocks
            state.is_waiting = not (is_running or is_decoding)
            if state.is_waiting:
                replica.waiting.append(state)
            elif is_running:
                replica.running[state] = state.view
                if not is_decoding:
                    replica.prefilling[state] = state.view
