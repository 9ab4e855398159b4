"""Asks the router about each request, and notes what it could see as it chose."""

from collections.abc import Sequence

from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.own_scheduler import SchedulerFunction, SchedulerSource
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator import loading, mistakes
from batchlab.core.simulator.fleet.views import Replica
from batchlab.core.simulator.records import Routing
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.routers import BUILT_IN
from batchlab.core.simulator.state import ReplicaState
from batchlab.core.simulator.step import Request
from batchlab.core.simulator.table import Table


class Router:
    def __init__(self, scenario: Scenario, traffic: Traffic, replicas: Sequence[Replica]) -> None:
        chosen, self._replicas = scenario.router, tuple(replicas)
        if isinstance(chosen, SchedulerSource):
            self._loaded = loading.load(chosen, "route")
        else:
            function = (
                chosen.function if isinstance(chosen, SchedulerFunction) else BUILT_IN[chosen]
            )
            self._loaded = loading.described(function)
        self.function, self.is_oracle = self._loaded.function, self._loaded.is_oracle
        self.routings = Table(Routing)
        # Replicas are brought up to date only as far as the router can tell.
        self.sees_loads = chosen != "round-robin"
        has_caches = bool(replicas[0]._state.cache)
        self.sees_all = not isinstance(chosen, str) or (chosen == "prefix" and has_caches)
        # A request that is being routed is on no replica yet, so it is shown from an empty one.
        self._nowhere = ReplicaState(scenario, "static", numbers_blocks=False)
        self._nowhere.name_of, self._nowhere.tells_lengths = traffic.name, self.is_oracle

    def route(self, request: RequestState) -> Replica:
        request.wants, request.is_waiting = request.prompt_tokens, False
        chosen, replicas = self._ask(Request(request, self._nowhere)), self._replicas
        request.view = None
        least = min(replica.load for replica in replicas) if self.sees_loads else -1
        hits = most_hits = -1
        if self.sees_all:
            known = [replica._tally.hits for replica in replicas]
            hits = -1 if (own := chosen._tally.hits) is None else own
            most_hits = max((each for each in known if each is not None), default=-1)
            for replica in replicas:
                replica._tally.hits = None
        load = chosen.load if self.sees_loads else -1
        self.routings.extend([request.id, chosen.index, load, least, hits, most_hits])
        chosen._tally.routed += 1
        return chosen

    def _ask(self, request: Request) -> Replica:
        name, file = self._loaded.name, self._loaded.file
        try:
            chosen = self.function(request, self._replicas)  # type: ignore[call-arg]
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            when = f"For request {self._nowhere.name_of(request.id)}"
            raise mistakes.failure(error, name, file, when, "router") from None
        if not (type(chosen) is Replica and chosen in self._replicas):
            what = "nothing" if chosen is None else f"a value of type {type(chosen).__name__}"
            raise SchedulerError(
                f"For request {self._nowhere.name_of(request.id)}, route returned {what}, but must "
                "return one of the replicas, such as replicas[0].",
                name,
            )
        return chosen
