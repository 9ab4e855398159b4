"""A run keeps no single steps. To look inside one, the run is made again up to there."""

import pickle
import zlib
from collections.abc import Callable, Sequence

from batchlab.core.simulator.call_log import Playback, scheduler_frame
from batchlab.core.simulator.drafts.decoders import DraftingDecoders
from batchlab.core.simulator.event_loop import EventLoop
from batchlab.core.simulator.fleet.script import ScriptLoop
from batchlab.core.simulator.records import (
    Action,
    Call,
    Explanation,
    Holdup,
    Reason,
    Refusal,
    Seat,
    State,
    StepRecord,
)
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import Observer, ReplicaState
from batchlab.core.simulator.step import Request, Step

CHECKPOINTS = 8  # So that going back a step does not take as long as the whole run.
LEAST_APART = 256  # Steps.


class _Witness(Observer):
    def __init__(self, scheduler: object) -> None:
        super().__init__(hears_calls=True)
        self.calls: list[Call] = []
        self.refusal: Refusal | None = None
        self._scheduler = scheduler

    def explained(self, refusal: Refusal) -> None:
        self.refusal = refusal

    def called(
        self, replica: ReplicaState, action: Action, request: RequestState, amount: int
    ) -> None:
        caller, batch = scheduler_frame(), replica.batch
        file, line = caller.f_code.co_filename, caller.f_lineno or 0
        if isinstance(self._scheduler, Playback):
            file, line = self._scheduler.place
        progress = request.wants, request.computed + request.wants, request.furthest is not None
        shortage, batch.shortage = batch.shortage if action == "preempt" else None, None
        self.calls.append(
            Call(action, request.id, amount, file, line, *progress, shortage, request.hits)
        )


class Rerun:
    """It stands in one step at a time, whose batch is built and under way."""

    def __init__(self, begin: Callable[[], EventLoop | ScriptLoop], ends_ns: Sequence[int]) -> None:
        self._begin, self._ends_ns = begin, ends_ns
        self._loop, self._index = begin(), -1
        self._witness = _Witness(None)
        self._apart = max(LEAST_APART, len(ends_ns) // CHECKPOINTS)
        self._checkpoints: list[tuple[bytes, int]] = []

    @property
    def state(self) -> ReplicaState:
        return self._loop.replica.state

    def go_on_to(self, index: int, begins_ns: int) -> None:
        """To a later step, which begins at this time."""
        loop, state = self._loop, self.state
        loop.run_until(self._ends_ns[index - 1] if index else 0)
        state.observer = witness = _Witness(loop.replica.scheduler.schedule)
        state.batch.shortage = None
        if state.cache:
            state.cache.evicted = []
        if begins_ns > state.now_ns:
            loop.run_until(begins_ns)
        loop.replica.start_step()
        self._index, self._witness, state.observer = index, witness, Observer()

    def go_to(self, index: int, begins_ns: int) -> None:
        """To any step, from the nearest point before it, leaving checkpoints on the way."""
        if index == self._index:
            return
        passed = min(index // self._apart, len(self._checkpoints))
        if not passed * self._apart - 1 <= self._index < index:
            self._restore(passed)
        if self.state.cache:
            self.state.cache.evicted = None
        while (step := (len(self._checkpoints) + 1) * self._apart) <= index:
            self._loop.run_until(self._ends_ns[step - 1])
            saved = zlib.compress(pickle.dumps(self._loop.replica), 1)
            self._checkpoints.append((saved, self._loop.sent))
        self.go_on_to(index, begins_ns)

    def _restore(self, passed: int) -> None:
        self.close()
        self._loop = loop = self._begin()
        if passed:
            (saved, loop.sent), fresh = self._checkpoints[passed - 1], loop.replica.scheduler
            loop.replica = pickle.loads(zlib.decompress(saved))
            if isinstance(fresh.schedule, Playback):
                loop.replica.scheduler = fresh

    def close(self) -> None:
        """Requests and their replica refer to each other, which would keep a large pool alive."""
        vars(self.state).clear()

    __del__ = close

    def record(self) -> StepRecord:
        state, batch, calls = self.state, self.state.batch, self._witness.calls
        seated = list(state.running)
        if state.padding:  # A static batch takes its slots in order of admission.
            seated = sorted(seated + state.padding, key=lambda request: request.slot)
        seats = [self._seat_of(request) for request in seated]
        if len(batch.tokens) + batch.decodes_all > 1:
            # Those with tokens keep the same places among the seats, but in the batch's order.
            turns = {request.id: turn for turn, request in enumerate(batch.tokens)}
            served = [seat for seat in seats if seat.new]
            in_turn = iter(sorted(served, key=lambda seat: turns.get(seat.request, -1)))
            seats = [next(in_turn) if seat.new else seat for seat in seats]
        preempted = [call.request for call in calls if call.action == "preempt"]
        admitted = [(call.request, call.hits) for call in calls if call.action == "admit"]
        times_ns = batch.start_ns, self._ends_ns[self._index]
        shared = state.cache.shared if state.cache else 0
        lent = sum(state.memory.blocks_for(request.offset) for request in state.lent.values())
        return StepRecord(
            self._index, *times_ns, seats, preempted, admitted, shared, state.window, lent
        )

    def explanation(self, last_began_ns: int) -> Explanation:
        state, loop, step = self.state, self._loop, Step(self.state)
        unserved = (view for request, view in state.running.items() if not state.given(request))
        return Explanation(
            arrived=loop.joined_after(last_began_ns),
            calls=self._witness.calls,
            holdup=self._holdup(step) if state.waiting else None,
            without_room=[request.id for request in unserved if not step.room(request)],
            victims_go_last=state.victims_go_last,
        )

    def _holdup(self, step: Step) -> Holdup:
        """What keeps the head of the queue out of this step."""
        state, batch, first = self.state, self.state.batch, next(iter(self.state.waiting))
        head, actions = (
            first.view or Request(first, state),
            {call.action for call in self._witness.calls},
        )
        blocks = step.blocks_for(head, head.wants)
        obstacles: dict[Reason, bool] = {
            "slots": not step.free_slots,
            "memory": blocks > step.free_blocks,
            "chunk": not batch.prefill_left,
            "budget": not batch.tokens_left,
            "unsplit": not step.room(head),
            "preempted": bool(state.cache) and "preempt" in actions and "admit" not in actions,
            "choice": True,
        }
        refusal = self._witness.refusal
        found = next(reason for reason, holds in obstacles.items() if holds)
        reason = refusal.reason if refusal else found
        return Holdup(head.id, len(state.waiting) - 1, reason, head.wants, blocks, refusal)

    def _seat_of(self, request: RequestState) -> Seat:
        replica, cached = self.state, request.computed
        new = replica.given(request)
        state: State
        if new:
            state = "generating" if request.decoders else "prefill"
        else:
            state = "stalled" if request in replica.running else "padding"
        emits, decoders = new >= request.wants, request.decoders
        accepted = (
            decoders.accepted[request] if new and isinstance(decoders, DraftingDecoders) else 0
        )
        to_come = request.output_tokens - request.emitted
        emitted = min(accepted + 1, to_come) if emits else 0
        goes_on = emits and request.id in replica.going_on
        finishes = emits and emitted == to_come and not goes_on
        blocks = request.reserved or replica.memory.blocks_for(cached + new)
        where = request.id, request.slot, state
        return Seat(*where, cached, new, blocks, emits, finishes, accepted, emitted, goes_on)
