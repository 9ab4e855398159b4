"""What a scheduler sees and does. It is called before each forward pass, and builds the batch."""

import sys
from collections.abc import Callable
from numbers import Integral
from typing import Any, NoReturn

from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.simulator.records import Action, Call, Shortage
from batchlab.core.simulator.server import Job, Server
from batchlab.core.words import counted


class Request:
    """A request as a scheduler sees it. Like a real server, it cannot see the answer's length."""

    __slots__ = ("_is_foreseen", "_job", "_server")

    def __init__(self, job: Job, server: Server, is_foreseen: bool) -> None:
        self._job, self._server, self._is_foreseen = job, server, is_foreseen

    def __repr__(self) -> str:
        return f"<request {self._job.name}>"

    def __hash__(self) -> int:
        return self._job.id  # So that a set of requests has the same order in every run.

    @property
    def id(self) -> int:
        return self._job.id

    @property
    def arrival_ms(self) -> float:
        return self._job.arrival_ns / NS_PER_MS

    @property
    def prompt_tokens(self) -> int:
        return self._job.prompt_tokens

    @property
    def output_tokens(self) -> int:
        """The length of its answer. Only a file that sets `ORACLE = True` is told."""
        if not self._is_foreseen:
            raise AttributeError("Only an oracle sees this.", name="output_tokens", obj=self)
        return self._job.output_tokens

    @property
    def emitted(self) -> int:
        """The tokens of its answer so far."""
        return self._job.emitted

    @property
    def wants(self) -> int:
        """Its tokens that are not yet computed: the rest of its prompt, or 1 while it decodes.

        While it waits, this leaves out what the prefix cache now has of them.
        """
        return self._server.wants(self._job)

    @property
    def decoding(self) -> bool:
        return self._job.decoding

    @property
    def blocks(self) -> int:
        return self._job.blocks


class Step:
    """One step in the making. Everything that it tells is as it stands after the calls so far."""

    __slots__ = ("_requests", "_running", "_server", "_waiting")

    def __init__(self, server: Server, requests: dict[Job, Request]) -> None:
        self._server, self._requests = server, requests
        # Each is kept with the server's count of changes, since a long queue is slow to copy.
        self._waiting: tuple[int, tuple[Request, ...]] = (-1, ())
        self._running: tuple[int, tuple[Request, ...]] = (-1, ())

    @property
    def waiting(self) -> tuple[Request, ...]:
        """The queue, in order of arrival, with preempted requests at the front."""
        server = self._server
        if self._waiting[0] != server.changes:
            self._waiting = server.changes, tuple(map(self._requests.__getitem__, server.waiting))
            server.plan.queue_read += len(server.waiting)
        return self._waiting[1]

    @property
    def running(self) -> tuple[Request, ...]:
        """The unfinished requests that hold a slot, in order of admission."""
        server = self._server
        if self._running[0] != server.changes:
            self._running = server.changes, tuple(map(self._requests.__getitem__, server.running))
        return self._running[1]

    @property
    def now_ms(self) -> float:
        return self._server.now_ns / NS_PER_MS

    @property
    def free_slots(self) -> int:
        return len(self._server.free_slots)

    @property
    def free_blocks(self) -> int:
        return self._server.free_blocks

    @property
    def block_size(self) -> int:
        return self._server.scenario.block_size

    def room(self, request: Request) -> int:
        """The most tokens that it could get now, under the limits on a step. It may be 0."""
        return self._server.room(self._job_of(request))

    def blocks_for(self, request: Request, tokens: int) -> int:
        """The free blocks that it would take to compute so many more of its tokens.

        Where memory is reserved, a request takes all of its blocks when it is admitted.
        """
        job, server = self._job_of(request), self._server
        blocks = server.blocks_for(job, self._whole(job, tokens))
        if blocks > server.free_blocks:
            server.plan.shortage = Shortage(job.id, blocks, server.free_blocks)
        return blocks

    def admit(self, request: Request) -> None:
        """A waiting request takes the lowest free slot."""
        job, server = self._job_of(request), self._server
        if job not in server.waiting:
            self._refuse(job, "cannot be admitted, because it is not waiting")
        if not server.free_slots:
            self._refuse(job, "cannot be admitted, because no slot is free")
        server.hold_hits(job)
        self._allocate(job, 0)
        server.waiting.remove(job)
        server.seat(job, min(server.free_slots))
        self._note("admit", job, job.slot)

    def give(self, request: Request, tokens: int) -> None:
        """A running request gets from 1 to `room` tokens in this step, once."""
        job, plan = self._job_of(request), self._server.plan
        if request not in self.running:
            self._refuse(job, "cannot be given tokens, because it is not running")
        if job in plan.batch:
            self._refuse(job, "has already been given tokens in this step")
        tokens, room = self._whole(job, tokens), self._server.room(job)
        if tokens < 1:
            self._refuse(job, f"cannot be given {tokens:,} tokens: give it 1 or more, or skip it")
        if tokens > room:
            self._refuse(
                job, f"has room for {counted(room, 'token')}, so it cannot be given {tokens:,}"
            )
        if tokens < job.wants and self._server.scenario.split_prompts == "no":
            self._refuse(job, f"must get all {job.wants:,} tokens, as prompts may not be split")
        self._allocate(job, tokens)
        plan.add(job, tokens)
        self._note("give", job, tokens)

    def preempt(self, request: Request) -> None:
        """A running request loses its slot and its blocks, and goes to the front of the queue.

        It keeps the tokens that it has emitted, but must compute its KV cache again.
        """
        job = self._job_of(request)
        if request not in self.running:
            self._refuse(job, "cannot be preempted, because it is not running")
        if job in self._server.plan.batch:
            self._refuse(job, "cannot be preempted, because it has tokens in this step")
        self._note("preempt", job, job.blocks)
        self._server.evict(job)

    def _job_of(self, request: object) -> Job:
        if not isinstance(request, Request):
            raise SchedulerError(
                f"In step {self._server.plan.index:,}, a value of type {type(request).__name__} is "
                "passed where one request from step.waiting or step.running is needed."
            )
        return request._job

    def _whole(self, job: Job, tokens: object) -> int:
        if not isinstance(tokens, int | Integral):
            self._refuse(job, f"cannot have {tokens!r:.40} tokens: that must be an int")
        return int(tokens)

    def _allocate(self, job: Job, tokens: int) -> None:
        blocks, free = self._server.blocks_for(job, tokens), self._server.free_blocks
        if blocks > free:
            wanted = counted(blocks, "more KV block")
            self._refuse(job, f"needs {wanted}, and the pool has {free:,} free")
        self._server.allocate(job, blocks, tokens)

    def _note(self, action: Action, job: Job, amount: int) -> None:
        caller = sys._getframe(2)  # The scheduler, so that Inspect can light the line that acted.
        file, line, plan = caller.f_code.co_filename, caller.f_lineno or 0, self._server.plan
        shortage = plan.shortage if action == "preempt" else None
        plan.shortage = None
        progress = job.wants, job.known, job.was_preempted
        plan.calls.append(Call(action, job.id, amount, file, line, *progress, shortage))

    def _refuse(self, job: Job, rule: str) -> NoReturn:
        raise SchedulerError(f"In step {self._server.plan.index:,}, request {job.name} {rule}.")


Scheduler = Callable[[Any], object]  # It takes a `Step`, and what it returns is ignored.
