"""What changes for a scheduler: a decoding request has room for its next token and its drafts."""

from typing import Any, cast

from batchlab.core.simulator.drafts.decoders import DraftingDecoders
from batchlab.core.simulator.records import Shortage
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.steady_step import SteadyStep
from batchlab.core.simulator.step import Request, Step


class DraftingStep(Step):
    __slots__ = ()

    def room(self, request: Request) -> int:
        state = request._request_state
        return self._room_to_decode(state) if state.decoders else super().room(request)

    def blocks_for(self, request: Request, tokens: int) -> int:
        state = request._request_state
        if not state.decoders:
            return super().blocks_for(request, tokens)
        blocks = self._blocks_to_decode(state, self._whole(state, tokens))
        if blocks > self.free_blocks:
            self._batch.shortage = Shortage(state.id, blocks, self.free_blocks)
        return blocks

    def decode_all(self) -> bool:
        """Each decoding request that has no token yet gets all its room."""
        replica, batch, shortage = self._replica, self._batch, None
        turns, before = list(replica.running), batch.decodes
        if replica.prefilling or batch.tokens:
            turns = [state for state in turns if state.decoders and state not in batch.tokens]
        for state in () if self._give_to_all(turns) else turns:
            if not (tokens := self._room_to_decode(state)):
                break
            if (blocks := self._blocks_to_decode(state, tokens)) > replica.free_blocks:
                shortage = Shortage(state.id, blocks, replica.free_blocks)
                break
            self._give_to_decode(state, tokens)
        if replica.observer.hears_calls and batch.decodes > before:
            replica.observer.called(replica, "decode_all", turns[0], batch.decodes - before)
        batch.shortage = shortage
        return not shortage

    def _give(self, request: Request, tokens: int) -> None:
        state, replica = request._request_state, self._replica
        if not state.decoders:
            super()._give(request, tokens)
            return
        self._give_to_decode(state, tokens)
        if replica.observer.hears_calls:
            replica.observer.called(replica, "give", state, tokens)

    def _room_to_decode(self, state: RequestState) -> int:
        decoders = cast("DraftingDecoders", state.decoders)
        if state in self._batch.tokens:
            return 0
        drafts = 0 if state in decoders.without_drafts else decoders.drafts
        return min(1 + drafts, self._batch.tokens_left)

    def _blocks_to_decode(self, state: RequestState, tokens: int) -> int:
        memory = self._replica.memory
        return memory.grows * max(0, memory.blocks_for(state.offset + tokens) - state.reserved)

    def _give_to_decode(self, state: RequestState, tokens: int) -> None:
        self._batch.tokens[state] = tokens
        self._batch.tokens_left -= tokens
        self._batch.decodes += 1
        self._take(state, self._blocks_to_decode(state, tokens))

    def _take(self, state: RequestState, blocks: int) -> None:
        state.reserved += blocks
        self._replica.free_blocks -= blocks
        if self._replica.pool:  # Only known tokens name a block.
            self._replica.pool.grow(state, blocks, state.offset + 1)

    def _give_to_all(self, turns: list[RequestState]) -> bool:
        """The same as giving to each in turn, but quicker, where nothing can run short."""
        replica, batch, size = self._replica, self._batch, self._replica.memory.block_size
        decoders: Any = replica.decoders
        tokens = 1 + decoders.drafts
        if replica.cache or decoders.without_drafts or tokens * len(turns) > batch.tokens_left:
            return False
        full = [state for state in turns if state.offset + tokens > state.reserved * size]
        if len(full) * tokens > replica.free_blocks:
            return False
        for state in full:
            self._take(state, self._blocks_to_decode(state, tokens))
        batch.tokens.update(dict.fromkeys(turns, tokens))
        batch.tokens_left -= tokens * len(turns)
        batch.decodes += len(turns)
        return True


class SteadyDraftingStep(DraftingStep, SteadyStep):
    __slots__ = ()

    give = DraftingStep._give
