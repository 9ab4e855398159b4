"""The server as a scheduler may know it: a replica that is told who came and who has finished.

So a file meets the real `Step`, with its rules and its messages, and there is nothing to find
behind it. It is not told of shared prefixes, which no challenge for a scheduler has.
"""

from dataclasses import replace
from typing import Any

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.drafts.decoders import DraftingDecoders
from batchlab.core.simulator.kinds import kind_of
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.records import Action
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import Observer, ReplicaState
from batchlab.core.simulator.step import Step

ENDLESS = 10**9  # Tokens. Here every answer goes on until the host says that it has ended.

Arrival = tuple[int, str, int, int]  # A request's id, name, time and prompt tokens.
Turn = list[tuple[Action, int, int]]  # The calls that `schedule` made: what, for whom, how much.


class _ToldDecoders(DraftingDecoders):
    """It has no luck to look up. It is told what was accepted, once the step is over."""

    def add(self, request: RequestState) -> None:
        request.output_tokens = 1  # Or luck would be drawn for an endless answer.
        super().add(request)
        request.output_tokens = ENDLESS

    def check(self, decodes: dict[RequestState, int]) -> tuple[int, int]:
        self.accepted = dict.fromkeys(decodes, 0)
        return 0, 0


class Mirror(Observer):
    def __init__(self, scheduler: Loaded, server: dict[str, Any]) -> None:
        super().__init__(hears_calls=True)
        self._schedule = scheduler.schedule
        self._requests: dict[int, RequestState] = {}
        self._names: dict[int, str] = {}
        self._turns: list[Turn] = []
        heard = replace(scheduler, schedule=self._take_turn)
        scenario = Scenario(**server)
        self._replica = kind_of(scenario, "continuous")(scenario, "continuous", heard)
        self._drafts = _ToldDecoders(scenario, self._replica.state.memory)
        if scenario.draft_tokens:
            self._replica.state.decoders = vars(self._replica)["_decoders"] = self._drafts
        self._replica.state.observer, self._replica.state.name_of = self, self._names.__getitem__

    def turns(
        self, now_ns: int, accepted: list[int], finished: list[int], arrived: list[Arrival]
    ) -> list[Turn]:
        """Of the next step. There are several if the scheduler at first only made room."""
        replica, self._turns = self._replica, []
        if accepted:
            self._drafts.accepted = dict(zip(self._drafts.accepted, accepted, strict=True))
        replica.wakes_ns = now_ns
        replica.run_until(now_ns)
        for number in finished:
            replica.abort(self._requests.pop(number))
        for number, name, at_ns, prompt_tokens in arrived:
            self._names[number] = name
            self._requests[number] = request = RequestState(number, at_ns, prompt_tokens, 1)
            replica.add(request)  # It would refuse an endless one.
            request.output_tokens = ENDLESS
        replica.wakes_ns = now_ns
        replica.start_step()
        return self._turns

    def _take_turn(self, step: Step) -> None:
        self._turns.append([])
        self._schedule(step)

    def called(
        self, replica: ReplicaState, action: Action, request: RequestState, amount: int
    ) -> None:
        self._turns[-1].append((action, request.id, amount))
