"""A replica that checks drafts. No two of its steps are alike, so it takes no short cut."""

from operator import attrgetter

from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.drafts.decoders import DraftingDecoders
from batchlab.core.simulator.drafts.step import DraftingStep, SteadyDraftingStep
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.replica import Replica
from batchlab.core.simulator.timing import Drafts, Load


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
        cached, new = list(map(attrgetter("offset"), decodes)), list(decodes.values())
        context, pairs = state.window.attention_in_all(cached, new)
        drafts = Drafts(sum(new) - len(new), len(new) - new.count(1), max(new, default=1) - 1)
        batch.context, batch.drafted = context, (drafts, *decoders.check(decodes), pairs)
        for request, tokens in batch.pieces:
            more_context, more_pairs = state.window.attention(request.offset, tokens)
            context, pairs = context + more_context, pairs + more_pairs
        load = Load(len(batch.tokens), sum(batch.tokens.values()), context, pairs)
        return self.timing.with_drafts_ns(load, drafts) if load.tokens else 0
