"""What a scheduler sees and does. It is called before a forward pass, and builds the batch."""

from collections.abc import Callable, Iterable
from heapq import heappop
from itertools import filterfalse
from numbers import Integral
from typing import Any, NoReturn

from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.simulator.records import Shortage
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import ReplicaState
from batchlab.core.words import counted


class Request:
    """A request as a scheduler sees it. Like a real server, it cannot see the answer's length."""

    __slots__ = ("_replica", "_request_state")

    def __init__(self, state: RequestState, replica: ReplicaState) -> None:
        self._request_state, self._replica = state, replica
        state.view = self

    def __repr__(self) -> str:
        return f"<request {self._replica.name_of(self.id)}>"

    def __hash__(self) -> int:
        return self._request_state.id  # So that a set of requests has the same order in every run.

    @property
    def id(self) -> int:
        return self._request_state.id

    @property
    def arrival_ms(self) -> float:
        return self._request_state.arrival_ns / NS_PER_MS

    @property
    def prompt_tokens(self) -> int:
        return self._request_state.prompt_tokens

    @property
    def output_tokens(self) -> int:
        """The length of its answer. Only a file that sets `ORACLE = True` is told."""
        if not self._replica.tells_lengths:
            raise AttributeError("Only an oracle sees this.", name="output_tokens", obj=self)
        return self._request_state.output_tokens

    @property
    def emitted(self) -> int:
        """The tokens of its answer so far."""
        return self._request_state.emitted

    @property
    def wants(self) -> int:
        """Its tokens that are not yet computed: the rest of its prompt, or 1 while it decodes.

        While it waits, this leaves out what the prefix cache now has of them.
        """
        state, cache = self._request_state, self._replica.cache
        return (
            state.wants - cache.cached_tokens(state) if cache and state.is_waiting else state.wants
        )

    @property
    def running(self) -> bool:
        return self._request_state in self._replica.running

    @property
    def decoding(self) -> bool:
        """Whether its prefill is over."""
        state = self._request_state
        return not (state.is_waiting or state in self._replica.prefilling)

    @property
    def blocks(self) -> int:
        return self._replica.blocks_of(self._request_state)


class Step:
    """One step in the making. Everything that it tells is as it stands after the calls so far."""

    __slots__ = ("_batch", "_replica")

    def __init__(self, replica: ReplicaState) -> None:
        self._replica, self._batch = replica, replica.batch

    @property
    def waiting(self) -> tuple[Request, ...]:
        """The queue, in order of arrival, with preempted requests at the front."""
        replica = self._replica
        if replica.shown_waiting is None:
            views = [state.view or Request(state, replica) for state in replica.waiting]
            replica.shown_waiting = tuple(views)
            replica.queue_read += len(views)
        return replica.shown_waiting

    def queue(self, key: Callable[[Request], float] | None = None) -> Iterable[Request]:
        """The waiting requests in turn: from the front, or those with the least key first."""
        return sorted(self.waiting, key=key) if key else self.waiting

    @property
    def running(self) -> tuple[Request, ...]:
        """The unfinished requests that hold a slot, in order of admission."""
        replica = self._replica
        if replica.shown_running is None:
            replica.shown_running = tuple(replica.running.values())
        return replica.shown_running

    @property
    def prefilling(self) -> tuple[Request, ...]:
        """Those of them that do not decode yet."""
        prefilling = self._replica.prefilling
        return tuple(prefilling.values()) if prefilling else ()

    @property
    def now_ms(self) -> float:
        return self._replica.now_ns / NS_PER_MS

    @property
    def free_slots(self) -> int:
        return len(self._replica.free_slots)

    @property
    def free_blocks(self) -> int:
        return self._replica.free_blocks

    @property
    def block_size(self) -> int:
        return self._replica.memory.block_size

    def room(self, request: Request) -> int:
        """The most tokens that it could get now, under the limits on a step. It may be 0."""
        state, batch = request._request_state, self._batch
        if state in batch.tokens:
            return 0
        if state.decoders:
            return 1 if batch.tokens_left and not batch.decodes_all else 0
        wants = request.wants if self._replica.cache else state.wants
        if wants <= batch.tokens_left and wants <= batch.prefill_left:
            return wants
        if state.is_waiting and state.offset:  # It was prefilled elsewhere, so it is a decode.
            return min(1, batch.tokens_left)
        if not self._replica.splits_prompts:
            return 0
        return batch.tokens_left if batch.tokens_left < batch.prefill_left else batch.prefill_left

    def blocks_for(self, request: Request, tokens: int) -> int:
        """The free blocks that it would take to compute so many more of its tokens.

        Where memory is reserved, a request takes all of its blocks when it is admitted.
        """
        state, replica = request._request_state, self._replica
        if type(tokens) is not int:
            tokens = self._whole(state, tokens)
        if state.reserved:
            blocks = state.reserved if state.is_waiting else 0
        elif not state.is_waiting:
            held = replica.memory.blocks_for(state.computed + replica.given(state))
            blocks = max(0, replica.memory.blocks_for(state.computed + tokens) - held)
        elif replica.cache:
            blocks = replica.cache.blocks_to_enter(state, state.offset + tokens)
        else:
            blocks = replica.memory.blocks_for(state.offset + tokens) if tokens > 0 else 0
        if blocks > replica.free_blocks:
            replica.batch.shortage = Shortage(state.id, blocks, replica.free_blocks)
        return blocks

    def admit(self, request: Request) -> None:
        """A waiting request takes the lowest free slot."""
        state = request._request_state
        if not state.is_waiting:
            self._refuse(state, "cannot be admitted, because it is not waiting")
        if not self.free_slots:
            self._refuse(state, "cannot be admitted, because no slot is free")
        self._check_blocks(state, state.reserved or self._replica.memory.blocks_for(state.offset))
        self._admit(request)

    def give(self, request: Request, tokens: int) -> None:
        """A running request gets from 1 to `room` tokens in this step, once."""
        state, replica = request._request_state, self._replica
        if state not in replica.running:
            self._refuse(state, "cannot be given tokens, because it is not running")
        if type(tokens) is not int:
            tokens = self._whole(state, tokens)
        if tokens > (room := self.room(request)) or tokens < 1:
            rule = f"has room for {counted(room, 'token')}, so it cannot be given {tokens:,}"
            if replica.given(state):
                rule = "has already been given tokens in this step"
            elif tokens < 1:
                rule = f"cannot be given {tokens:,} tokens: give it 1 or more, or skip it"
            self._refuse(state, rule)
        if tokens < state.wants and not replica.splits_prompts:
            self._refuse(state, f"must get all {state.wants:,} tokens, as prompts may not be split")
        if tokens > replica.free_blocks:  # A token never takes more than a block.
            self._check_blocks(state, self.blocks_for(request, tokens))
        self._give(request, tokens)

    def decode_all(self) -> bool:
        """Each decoding request that has no token yet gets one, as far as the budget goes.

        It stops at the first for which no block is free, and then returns False.
        """
        replica, batch = self._replica, self._batch
        decodes, shortage = replica.decoders.count - batch.decodes, None
        if not decodes:
            return True
        blocks = len(replica.decoders.opening()) if replica.memory.grows else 0
        if batch.tokens or blocks > replica.free_blocks or decodes > batch.tokens_left:
            decodes, shortage = self._decode_in_turn()
        else:  # The usual case, which touches no request.
            batch.decodes_all = True
            replica.free_blocks -= blocks
            if replica.pool and blocks:
                replica.open_blocks(0, 1)
        batch.decodes += decodes
        batch.tokens_left -= decodes
        if replica.observer.hears_calls and decodes:
            oldest = next(state for state in replica.running if state.decoders)
            replica.observer.called(replica, "decode_all", oldest, decodes)
        batch.shortage = shortage
        return not shortage

    def preempt(self, request: Request) -> None:
        """A running request loses its slot and its blocks, and goes to the front of the queue.

        It keeps the tokens that it has emitted, but must compute its KV cache again.
        """
        state, replica = request._request_state, self._replica
        if state not in replica.running:
            self._refuse(state, "cannot be preempted, because it is not running")
        if replica.given(state):
            self._refuse(state, "cannot be preempted, because it has tokens in this step")
        if replica.observer.hears_calls:
            replica.observer.called(replica, "preempt", state, replica.blocks_of(state))
        replica.evict(state)

    def _admit(self, request: Request) -> None:
        state, replica = request._request_state, self._replica
        replica.waiting.remove(state)
        replica.running[state] = replica.prefilling[state] = request
        replica.shown_waiting = replica.shown_running = None
        replica.free_blocks -= state.reserved
        state.is_waiting, state.slot = False, heappop(replica.free_slots)
        state.admitted, state.admitted_ns = replica.index, replica.now_ns
        state.hits, state.decode_from, state.left = 0, None, 0
        if replica.pool or state.offset:
            replica.take_at_admission(state)
        if replica.observer.hears_calls:
            replica.observer.called(replica, "admit", state, state.slot)

    def _give(self, request: Request, tokens: int) -> None:
        state, replica, batch = request._request_state, self._replica, self._batch
        batch.tokens[state] = tokens
        batch.tokens_left -= tokens
        if state.decoders:
            batch.decodes += 1
            computed = state.offset + state.decoders.tick
        else:
            batch.prefill_left -= tokens
            batch.pieces.append((state, tokens))
            computed = state.offset
        if not state.reserved:
            blocks = replica.memory.blocks_for(computed + tokens)
            blocks -= computed and replica.memory.blocks_for(computed)
            replica.free_blocks -= blocks
            if replica.pool:
                replica.pool.grow(state, blocks, computed + tokens)
        if replica.observer.hears_calls:
            replica.observer.called(replica, "give", state, tokens)

    def _decode_in_turn(self) -> tuple[int, Shortage | None]:
        replica, batch = self._replica, self._batch
        unserved = filterfalse(batch.tokens.__contains__, replica.running)
        turns = list(filterfalse(replica.prefilling.__contains__, unserved))[: batch.tokens_left]
        opening = replica.decoders.opening() if replica.memory.grows else {}
        openers, shortage = list(filter(opening.__contains__, turns)), None
        if unlucky := openers[replica.free_blocks :]:
            shortage = Shortage(unlucky[0].id, 1, 0)
            del openers[replica.free_blocks :], turns[turns.index(unlucky[0]) :]
        replica.free_blocks -= len(openers)
        if replica.pool and replica.pool.follows_blocks:
            for state in openers:
                replica.pool.grow(state, 1, state.computed + 1)
        batch.tokens.update(dict.fromkeys(turns, 1))
        return len(turns), shortage

    def _whole(self, state: RequestState, tokens: object) -> int:
        if not isinstance(tokens, Integral):
            self._refuse(state, f"cannot have {tokens!r:.40} tokens: that must be an int")
        return int(tokens)

    def _check_blocks(self, state: RequestState, blocks: int) -> None:
        if blocks > self.free_blocks:
            wanted = counted(blocks, "more KV block")
            self._refuse(state, f"needs {wanted}, and the pool has {self.free_blocks:,} free")

    def _refuse(self, state: RequestState, rule: str) -> NoReturn:
        index, name = self._replica.index, self._replica.name_of(state.id)
        raise SchedulerError(f"In step {index:,}, request {name} {rule}.")


Scheduler = Callable[[Any], object]  # It takes a `Step`, and what it returns is ignored.
