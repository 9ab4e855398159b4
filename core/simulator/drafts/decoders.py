"""The decoding requests under drafts. Each goes at its own pace, so there is no tick."""

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.drafts.luck import MISS, luck_of
from batchlab.core.simulator.memory.rule import MemoryRule
from batchlab.core.simulator.requests import Decoders, RequestState


class DraftingDecoders(Decoders):
    """A request keeps the blocks of its rejected drafts, so it has them as a reservation."""

    def __init__(self, scenario: Scenario, memory: MemoryRule) -> None:
        super().__init__(period=1)
        self.drafts = scenario.draft_tokens
        self.without_drafts: set[RequestState] = set()  # They have not yet emitted here.
        self.accepted: dict[RequestState, int] = {}  # In the step under way.
        self._finishing: list[RequestState] = []  # With that step.
        self._luck: dict[RequestState, bytes] = {}
        self._memory, self._chance = memory, (scenario.seed, scenario.acceptance)

    def add(self, request: RequestState) -> None:
        self.count += 1
        request.decoders = self
        self._luck[request] = luck_of(request.id, request.output_tokens, *self._chance)
        if self._memory.grows:
            request.reserved = self._memory.blocks_for(request.offset)
        if request.decode_from == request.admitted:
            self.without_drafts.add(request)

    def remove(self, request: RequestState) -> None:
        self.count -= 1
        request.decoders = None
        del self._luck[request]
        self.without_drafts.discard(request)

    def check(self, decodes: dict[RequestState, int]) -> tuple[int, int]:
        """Those drafts are accepted that were guessed in a row. Gives how many, and how many tokens
        will come out: one more for each request, unless its answer ends before that."""
        self.accepted, self._finishing, ends = {}, [], 0
        accepted, all_luck = self.accepted, self._luck
        for request, tokens in decodes.items():
            at = request.offset - request.prompt_tokens
            if (miss := all_luck[request].find(MISS, at, at + tokens)) < 0:
                miss = at + tokens - 1
            accepted[request] = miss - at
            if miss + 2 >= request.output_tokens:
                self._finishing.append(request)
                ends += miss + 1 == request.output_tokens
        in_all = sum(accepted.values())
        return in_all, in_all + len(accepted) - ends

    def advance(self) -> list[RequestState]:
        """Each emits its accepted drafts, and one token more that the model chose itself."""
        for request, accepted in self.accepted.items():
            request.offset += accepted + 1
        if self.without_drafts:
            self.without_drafts -= self.accepted.keys()
        for request in self._finishing:
            self.remove(request)
        return self._finishing

    def hold_back(self, request: RequestState) -> None:
        """It is not among those that advance."""
