"""A user's scheduler may print, draw lots or read a clock, so it is never run a second time.

Its calls are written down, and to look inside a step those are made again.
"""

import sys
from types import FrameType
from typing import NamedTuple

from batchlab.core.inputs.limits import Limits
from batchlab.core.simulator.drafts.step import DraftingStep
from batchlab.core.simulator.recorder import Lives, Recorder
from batchlab.core.simulator.records import Action, Shortage
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import ReplicaState
from batchlab.core.simulator.step import Request, Step
from batchlab.core.simulator.table import Table

WAITING_PER_SLOT_STEP = 25  # A scheduler may look through the queue, so a long one is work too.

_KINDS = {"admit": 0, "give": 1, "decode_all": 2, "preempt": 3, "shortage": 4}
_NAMES = list(_KINDS)
_STEP_MODULES = {Step.__module__, DraftingStep.__module__}


class _Entry(NamedTuple):
    turn: int  # How often the scheduler had been asked before.
    kind: int
    request: int
    amount: int
    file: int
    line: int


class CallLog(NamedTuple):
    entries: Table[_Entry]
    files: dict[str, int]  # Each with its number.


def scheduler_frame() -> FrameType:
    """For an observer that is told of a call: who made it, so that Inspect can light the line."""
    frame = sys._getframe(3)
    while frame.f_back and frame.f_globals.get("__name__") in _STEP_MODULES:
        frame = frame.f_back
    return frame


class CallRecorder(Recorder):
    def __init__(self, lives: Lives, limits: Limits) -> None:
        super().__init__(lives, limits)
        self._entries, self._files = self.log = CallLog(Table(_Entry), {})
        self.hears_calls = True
        self._work = self._turns = 0

    def called(
        self, replica: ReplicaState, action: Action, request: RequestState, amount: int
    ) -> None:
        entries, files, batch = self._entries, self._files, replica.batch
        if batch.shortage:
            if action == "preempt":
                asker, wanted, _ = batch.shortage
                entries.pending += (replica.turns, _KINDS["shortage"], asker or 0, wanted, 0, 0)
            batch.shortage = None
        caller = scheduler_frame()
        file = files.setdefault(caller.f_code.co_filename, len(files))
        entries.pending += (
            replica.turns,
            _KINDS[action],
            request.id,
            amount,
            file,
            caller.f_lineno or 0,
        )

    def ran(self, replica: ReplicaState) -> None:
        queue_read, replica.queue_read = max(len(replica.waiting), replica.queue_read), 0
        self._work += len(replica.running) + queue_read // WAITING_PER_SLOT_STEP
        if self._work > self._limits.chosen_slot_steps:
            self._limits.check(chosen_slot_steps=self._work)
        if replica.turns > self._turns + 1:  # It may have admitted some, and then let time pass.
            for request in replica.running:
                if request.admitted == replica.index:
                    request.admitted_ns = replica.batch.start_ns
        self._turns = replica.turns
        super().ran(replica)

    def flush(self) -> None:
        super().flush()
        self._entries.flush()


class Playback:
    """A scheduler that makes the calls in a log."""

    def __init__(self, log: CallLog) -> None:
        self._entries, self._files = log.entries, list(log.files)
        self.place = "", 0  # The file and line that made the call which it is making again.

    def __getstate__(self) -> None:
        """A checkpoint leaves the log out."""

    def __call__(self, step: Step) -> None:
        replica = step._replica
        seated = {request.id: request for request in step.running}
        for _, kind, request, amount, file, line in self._entries.where("turn", replica.turns):
            self.place = self._files[file], line
            match _NAMES[kind]:
                case "admit":
                    state = next(each for each in replica.waiting if each.id == request)
                    seated[request] = state.view or Request(state, replica)
                    step.admit(seated[request])
                case "give":
                    step.give(seated[request], amount)
                case "decode_all":
                    step.decode_all()
                    replica.batch.shortage = None
                case "shortage":
                    replica.batch.shortage = Shortage(request, amount, step.free_blocks)
                case "preempt":
                    step.preempt(seated[request])
