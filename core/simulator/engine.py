"""The plain engine: it serves the requests one step at a time, with no short cuts.

A scheduler decides who is admitted and who gets tokens. The engine does the rest. Under static
batching it also pads, reserves memory and may wait for a fuller batch.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, NoReturn

from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator import mistakes
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.pool import Extents
from batchlab.core.simulator.prefix_cache import PrefixCache
from batchlab.core.simulator.records import (
    Explanation,
    Holdup,
    Reason,
    Seat,
    State,
    StepRecord,
    load_of,
)
from batchlab.core.simulator.server import Job, Plan, Server
from batchlab.core.simulator.sglang_step import SGLangStep, update_estimate
from batchlab.core.simulator.step import Request, Step
from batchlab.core.simulator.timing import timing_for

# Rounds of preempting, while no request gets further than it has been before. Any more can only be
# a scheduler going round in circles.
MOST_FRUITLESS_ROUNDS = 1000


class Outcome(NamedTuple):
    """All that is known of one step."""

    record: StepRecord
    explanation: Explanation
    extents: Mapping[int, Extents]  # Each request's blocks. They grow in later steps.


class Engine:
    def __init__(
        self,
        scenario: Scenario,
        batching: str,
        scheduler: Loaded,
        jobs: Iterable[Job],
        cache: PrefixCache | None,
    ) -> None:
        self.server = Server(scenario, batching, cache)
        self.arriving = deque(sorted(jobs, key=lambda job: (job.arrival_ns, job.id)))
        self.index = 0  # Of the next step.
        self._pads = batching == "static"
        self._batch_wait_ns = round(scenario.batch_wait_ms * NS_PER_MS) if self._pads else 0
        self._timing = timing_for(scenario)
        self._scheduler = scheduler
        requests = {job: Request(job, self.server, scheduler.is_oracle) for job in self.arriving}
        self._step = (SGLangStep if self.server.memory.keeps_headroom else Step)(
            self.server, requests
        )
        self._fruitless_rounds = 0
        self._arrived: list[int] = []  # Since the last step.

    def run(self) -> Iterator[Outcome]:
        while self.arriving or self.server.waiting or self.server.seated:
            yield self.step()

    def step(self) -> Outcome:
        server = self.server
        self._wait_for_work()
        plan = server.plan = Plan.empty(server.scenario, self.index)
        self._build_batch()
        if server.memory.keeps_headroom:
            update_estimate(server)
        holdup = _holdup(server)
        without_room = [j.id for j in server.running if j not in plan.batch and not server.room(j)]
        record = self._forward_pass()
        extents = {job.id: server.pool.extents(job.id) for job in server.seated}
        facts = self._arrived, plan.calls, holdup, without_room, self._retire()
        self.index, self._arrived = self.index + 1, []
        return Outcome(record, Explanation(*facts, server.memory.keeps_headroom), extents)

    def _wait_for_work(self) -> None:
        """Queues whoever has arrived. A server with nothing running may let time pass first."""
        server = self.server
        self._advance_to(server.now_ns)
        if server.seated:
            return
        if not server.waiting:
            server.headroom.after_idling()
            self._advance_to(self.arriving[0].arrival_ns)
        deadline_ns = server.waiting[0].arrival_ns + self._batch_wait_ns
        while len(server.waiting) < server.scenario.slots and server.now_ns < deadline_ns:
            next_ns = self.arriving[0].arrival_ns if self.arriving else deadline_ns
            self._advance_to(min(next_ns, deadline_ns))

    def _advance_to(self, time_ns: int) -> None:
        self.server.now_ns = time_ns
        while self.arriving and self.arriving[0].arrival_ns <= time_ns:
            job = self.arriving.popleft()
            self.server.queue(job)
            self._arrived.append(job.id)

    def _build_batch(self) -> None:
        """Asks the scheduler until it gives someone a token."""
        plan = self.server.plan
        while not plan.batch:
            calls_before = len(plan.calls)
            self._ask_scheduler()
            if any(call.action == "preempt" for call in plan.calls[calls_before:]):
                self._fruitless_rounds += 1
                if self._fruitless_rounds > MOST_FRUITLESS_ROUNDS:
                    self._stop("requests are preempted over and over, and none gets any further")
            elif not plan.batch:
                if not self.arriving:
                    self._stop("no request is given a token")
                self._advance_to(self.arriving[0].arrival_ns)

    def _ask_scheduler(self) -> None:
        scheduler = self._scheduler
        try:
            scheduler.schedule(self._step)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            when = f"In step {self.index:,}"
            raise mistakes.failure(error, scheduler.name, scheduler.file, when) from None

    def _stop(self, why: str) -> NoReturn:
        stuck = (*self.server.running, *self.server.waiting)[0]
        raise SchedulerError(
            f"In step {self.index:,}, the run stops: {why}, though request {stuck.name} is not "
            "finished.",
            self._scheduler.name,
        )

    def _forward_pass(self) -> StepRecord:
        """Time passes, the KV cache fills, and each request that is up to date emits a token."""
        server, plan, start_ns = self.server, self.server.plan, self.server.now_ns
        served = [_seat_of(job, tokens) for job, tokens in plan.batch.items()]
        in_turn = iter(served)
        seats = [next(in_turn) if job in plan.batch else _seat_of(job, 0) for job in server.seated]
        server.now_ns += self._timing.step_ns(load_of(served))
        for job, tokens in plan.batch.items():
            job.computed += tokens
            if job.computed > job.furthest:
                job.furthest, self._fruitless_rounds = job.computed, 0
            if not job.wants:
                job.emitted += 1
                job.decoding = True
                server.changes += job.is_done
        preempted = [call.request for call in plan.calls if call.action == "preempt"]
        admitted = [(call.request, call.computed) for call in plan.calls if call.action == "admit"]
        shared = server.cache.shared if server.cache else 0
        return StepRecord(self.index, start_ns, server.now_ns, seats, preempted, admitted, shared)

    def _retire(self) -> list[int]:
        """Finished requests leave at once, or with padding only when the whole batch is done."""
        if self._pads and self.server.running:
            return []
        # A prefix cache gets the blocks back in the batch's order, which decides what it keeps.
        in_order = self.server.plan.batch if self.server.cache else self.server.seated
        done = [job for job in in_order if job.is_done]
        for job in done:
            self.server.release(job)
        return [job.id for job in done]


def _holdup(server: Server) -> Holdup | None:
    """For the record: what keeps the head of the queue out of this step."""
    if not server.waiting:
        return None
    head, plan = server.waiting[0], server.plan
    wants, actions = server.wants(head), {call.action for call in plan.calls}
    blocks = server.blocks_for(head, wants)
    obstacles: dict[Reason, bool] = {
        "slots": not server.free_slots,
        "memory": blocks > server.free_blocks,
        "chunk": not plan.prefill_left,
        "budget": not plan.tokens_left,
        "unsplit": not server.room(head),
        "preempted": bool(server.cache) and "preempt" in actions and "admit" not in actions,
        "choice": True,
    }
    found = next(reason for reason, holds in obstacles.items() if holds)
    reason = plan.refusal.reason if plan.refusal else found
    return Holdup(head.id, len(server.waiting) - 1, reason, wants, blocks, plan.refusal)


def _seat_of(job: Job, tokens: int) -> Seat:
    state: State
    if tokens:
        state = "generating" if job.decoding else "prefill"
    else:
        state = "padding" if job.is_done else "stalled"
    emits = tokens == job.wants
    finishes = emits and job.emitted + 1 == job.output_tokens
    return Seat(job.id, job.slot, state, job.computed, tokens, job.blocks, emits, finishes)
