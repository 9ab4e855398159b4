"""A replica that checks drafts. No two of its steps are alike, so it takes no short cut."""

from operator import attrgetter

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.drafts.decoders import DraftingDecoders
from batchlab.core.simulator.drafts.step import DraftingStep, SteadyDraftingStep
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.replica import Replica
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.timing import Drafts

_CACHED = attrgetter("offset")


class DraftingReplica(Replica):
    def __init__(
        self, scenario: Scenario, batching: str, scheduler: Loaded, numbers_blocks: bool = False
    ) -> None:
        super().__init__(scenario, batching, scheduler, numbers_blocks)
        state = self.state
        state.decoders = self._decoders = DraftingDecoders(scenario, state.memory)
        self._step = (SteadyDraftingStep if scheduler.is_steady else DraftingStep)(state)
        self._is_steady = False
        if state.cache:
            state.cache.names_at_release = False

    def _batch_ns(self) -> int:
        state, batch, decoders = self.state, self.state.batch, self._decoders
        decodes = batch.tokens
        if batch.pieces:
            decodes = {request: tokens for request, tokens in decodes.items() if request.decoders}
        if 0 < len(decodes) < decoders.count:
            batch.skipped = [r for r in state.running if r.decoders and r not in decodes]
        drafts, context, pairs = self._attention_of(decodes)
        batch.context, batch.drafted = context, (drafts, *decoders.check(decodes), pairs)
        tokens = len(decodes) + drafts.checked
        for request, new in batch.pieces:
            more_context, more_pairs = state.window.attention(request.offset, new)
            tokens, context, pairs = tokens + new, context + more_context, pairs + more_pairs
        load = len(batch.tokens), tokens, context, pairs
        return self.timing.with_drafts_ns(load, drafts) if tokens else 0

    def _attention_of(self, decodes: dict[RequestState, int]) -> tuple[Drafts, int, int]:
        """Their drafts, and their context and pairs as in a `Load`."""
        count, most, window = len(decodes), self._decoders.drafts, self.state.window
        if count and sum(decodes.values()) == count * (1 + most) and not window.lost:  # As a rule.
            cached, tokens = sum(map(_CACHED, decodes)), count * (1 + most)
            pairs = (1 + most) * cached + tokens * (2 + most) // 2
            return Drafts(count * most, count, most), cached + tokens, pairs
        new = list(decodes.values())
        drafts = Drafts(sum(new) - count, count - new.count(1), max(new, default=1) - 1)
        return drafts, *window.attention_in_all(list(map(_CACHED, decodes)), new)
