"""One server. Requests are added and aborted at any time, and `run_until` lets the time pass.

A scheduler decides who is admitted and who gets tokens. The replica does the rest. Under static
batching it also pads, reserves memory and may wait for a fuller batch.
"""

from typing import NoReturn

from batchlab.core.errors import InputError, SchedulerError
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator import mistakes
from batchlab.core.simulator.loading import Loaded
from batchlab.core.simulator.rejection import Gate
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import ReplicaState
from batchlab.core.simulator.steady_step import SteadyStep
from batchlab.core.simulator.step import Step
from batchlab.core.simulator.timing import Load, timing_for

NEVER = 2**127  # Later than any time.
# Rounds of preempting, while no request gets further than it has been before. Any more can only be
# a scheduler going round in circles.
MOST_FRUITLESS_ROUNDS = 1000


class Replica:
    def __init__(
        self, scenario: Scenario, batching: str, scheduler: Loaded, numbers_blocks: bool = False
    ) -> None:
        self.state = ReplicaState(scenario, batching, numbers_blocks)
        self.state.tells_lengths = scheduler.is_oracle
        self.scheduler = scheduler
        self.is_busy = False  # Whether a step is under way.
        self.wakes_ns = NEVER  # When that step ends, or else when it next tries to start one.
        # If no one will abort a request or look in meanwhile, a stretch of steps may be worked out
        # past an arrival that could not join it. The schedule is the same, and it takes less time.
        self.runs_ahead = False
        self._step = (SteadyStep if scheduler.is_steady else Step)(self.state)
        self.timing, self._gate = timing_for(scenario), Gate(scenario, batching)
        self._is_steady = scheduler.is_steady
        self._shortest_ns = self.timing.step_ns(Load(requests=0, tokens=0, context=0, pairs=0))
        self._pads = batching == "static"
        self._batch_wait_ns = round(scenario.batch_wait_ms * NS_PER_MS) if self._pads else 0
        self._repeats = 0  # How many more steps the batch may run for, with no new decision.
        self.finishes_ns: list[int] = []  # When each request got its last token, in that order.
        self._has_asked = False  # Whether the scheduler built the batch.
        self._fruitless_rounds = 0
        self._aborted: list[RequestState] = []  # They leave when the step under way ends.

    def add(self, request: RequestState) -> None:
        """The request joins the queue now. One that could never finish is refused.

        If it has an offset, that is its prompt, which another replica has prefilled.
        """
        state, prompt, output = self.state, request.prompt_tokens, request.output_tokens
        if prompt + output >= self._gate.sure_tokens and self._gate.rejection(prompt, output):
            why = self._gate.rejection(prompt, output)
            raise InputError(f"Request {state.name_of(request.id)} is rejected: {why}.")
        request.reserved = 0 if state.memory.grows else state.memory.need(prompt, output)
        request.wants, request.is_waiting = 1 if request.offset else prompt, True
        state.waiting.append(request)
        state.shown_waiting = None
        if not self.is_busy:
            self.wakes_ns = state.now_ns
        elif state.free_slots and not self._pads:
            self._repeats = 0

    def abort(self, request: RequestState) -> None:
        """The request leaves unfinished. A forward pass cannot be stopped, so one that is running
        leaves when the step under way ends. If it is done by then, nothing happens."""
        state, self._repeats = self.state, 0
        if request.is_waiting:
            state.waiting.remove(request)
            request.is_waiting, state.shown_waiting = False, None
            if state.cache:
                state.cache.forget(request)
        elif request in state.running and self.is_busy:
            self._aborted.append(request)
        elif request in state.running:
            state.interrupt(request, preempted=False)
            self._retire([])
        if not self.is_busy:
            self.wakes_ns = state.now_ns if state.running or state.waiting else NEVER

    def run_until(self, time_ns: int, or_a_finish: bool = False) -> None:
        """Steps that end by then finish. With `NEVER`, it runs until all is done.

        No step starts at that very time, so that a request that is added next can still be in it.
        """
        state = self.state
        while self.wakes_ns < time_ns:
            if not self.is_busy:
                may_admit = state.waiting and state.free_slots and not self._pads
                has_news = state.prefilling or may_admit or not state.running
                if has_news or not self._is_steady or not self._decode_on(time_ns):
                    self.start_step()
            elif not self._repeats or not self._decode_on(time_ns):
                self._finish_step()
                if or_a_finish and self.finishes_ns and self.finishes_ns[-1] == state.now_ns:
                    return
        if self.wakes_ns == time_ns and self.is_busy:
            self._finish_step()
        if time_ns != NEVER:
            state.now_ns = time_ns
        elif state.running or state.waiting:
            self._stop("no request is given a token")

    def start_now(self) -> None:
        """For a replica that is between steps, once nothing more can be added at this instant."""
        state = self.state
        has_news = state.prefilling or state.waiting or not state.running
        if has_news or not self._is_steady or not self._decode_on(self.wakes_ns + 1):
            self.start_step()

    def quiet_until_ns(self) -> int:
        """Left to itself, it admits no one new and finishes no one before this time."""
        state, repeats = self.state, self._repeats
        if not repeats:
            return self.wakes_ns
        if state.waiting and state.decoders.blocks_for(1, repeats) > state.free_blocks:
            return self.wakes_ns  # A preemption may let one in.
        return self.wakes_ns + repeats * self._shortest_ns

    def start_step(self) -> None:
        """Asks the scheduler for a batch. If it gives no token, it is asked at the next news."""
        state = self.state
        batch = state.batch
        state.now_ns = batch.start_ns = self.wakes_ns
        if self._batch_wait_ns and not state.running:
            self.wakes_ns = next(iter(state.waiting)).arrival_ns + self._batch_wait_ns
            if self.wakes_ns > state.now_ns and len(state.waiting) < len(state.free_slots):
                return
        self._ask_scheduler()
        if batch.preempted:
            self._after_preempting()
        elif not batch.pieces and batch.decodes_all and self._is_steady:
            self._repeats = state.decoders.ticks_together() - 1
        batch.first_ns = batch.last_ns = step_ns = self._batch_ns()
        self.is_busy, self.wakes_ns = (
            (True, batch.start_ns + step_ns) if step_ns else (False, NEVER)
        )

    def _batch_ns(self) -> int:
        """0 if it has no token."""
        state = self.state
        batch, decoders = state.batch, state.decoders
        requests = tokens = batch.decodes
        context = decoders.context if tokens else 0
        if tokens < decoders.count and tokens:
            batch.skipped = [r for r in state.running if r.decoders and r not in batch.tokens]
            context -= sum(state.window.kept(request.computed + 1) for request in batch.skipped)
        batch.context = pairs = context
        batch.growth = decoders.growth
        for request, new in batch.pieces:
            more_context, more_pairs = state.window.attention(request.offset, new)
            requests += 1
            tokens += new
            context += more_context
            pairs += more_pairs
        return self.timing.step_ns((requests, tokens, context, pairs)) if tokens else 0

    def _ask_scheduler(self) -> None:
        try:
            self.scheduler.schedule(self._step)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            when = f"In step {self.state.index:,}"
            raise mistakes.failure(error, self.scheduler.name, self.scheduler.file, when) from None
        self.state.turns += 1
        self._has_asked = True

    def _after_preempting(self) -> None:
        """A scheduler that has only made room is asked again."""
        batch = self.state.batch
        while batch.preempted:
            batch.preempted = False
            self._fruitless_rounds += 1
            if self._fruitless_rounds > MOST_FRUITLESS_ROUNDS:
                self._stop("requests are preempted over and over, and none gets any further")
            if not (batch.decodes or batch.pieces):
                self._ask_scheduler()

    def _decode_on(self, time_ns: int) -> bool:
        """The short cut: with nothing to decide, a steady scheduler would only let all decode.

        So that is done for all the steps that start before this time, up to a finish or until
        memory is short. They follow on from the step under way, if there is one, and the last
        of them is left under way. If memory allows not even one, it does nothing and is False.
        """
        state, under_way = self.state, 1 if self.is_busy else 0  # A count of steps.
        batch, decoders = state.batch, state.decoders
        decodes, growth = decoders.count, decoders.growth
        context = decoders.context + growth * under_way
        # How many steps: up to a finish, then up to the time, then as far as memory goes.
        most = steps = self._repeats if under_way else decoders.ticks_together()
        if self.runs_ahead and (self._pads or not state.free_slots):
            steps_ns = self.timing.decode_steps_ns(decodes, context, growth, steps)
            total_ns = sum(steps_ns)
        else:
            within_ns = time_ns - self.wakes_ns
            if steps * self._shortest_ns > within_ns:
                steps = -(-within_ns // self._shortest_ns)
            steps_ns = self.timing.decode_steps_ns(decodes, context, growth, steps)
            total_ns = sum(steps_ns)
            while total_ns - steps_ns[-1] >= within_ns:
                total_ns -= steps_ns.pop()
                steps -= 1
        if state.memory.grows:
            while (blocks := decoders.blocks_for(under_way, steps)) > state.free_blocks:
                if not (steps := steps // 2):
                    return False
                del steps_ns[steps:]
                total_ns = sum(steps_ns)
            state.free_blocks -= blocks
            if state.pool:
                state.open_blocks(under_way, steps)
        # Now they are run.
        batch.last_ns = steps_ns[-1]
        if not under_way:
            batch.decodes, batch.decodes_all, self.is_busy = decodes, True, True
            batch.start_ns, batch.first_ns = self.wakes_ns, steps_ns.pop(0)
            batch.context, batch.growth, context = context, growth, context + growth
        if ticks := len(steps_ns):  # All but the last are over by then.
            state.observer.repeated(steps_ns, decodes, context, growth)
            decoders.tick += ticks
            decoders.context += ticks * growth
            state.index += ticks
            batch.repeats += ticks
        self._repeats = most - steps
        self.wakes_ns += total_ns
        return True

    def _finish_step(self) -> None:
        """The KV cache has filled, and each request that is up to date emits a token."""
        state = self.state
        batch, finished = state.batch, []
        state.now_ns = state.last_end_ns = self.wakes_ns
        state.observer.ran(state)
        state.index += 1
        self.is_busy, self._repeats = False, 0
        if batch.decodes:
            for request in batch.skipped:
                state.decoders.hold_back(request)
            finished, self._fruitless_rounds = state.decoders.advance(), 0
        for request, tokens in batch.pieces:
            request.offset += tokens
            if self._fruitless_rounds and request.offset > (request.furthest or 0):
                self._fruitless_rounds = 0
            if tokens < request.wants:
                request.wants -= tokens
                continue
            request.wants = 1  # The token that it emits is yet to be fed back.
            request.decode_from = state.index
            del state.prefilling[request]
            if request.offset + 1 == request.prompt_tokens + request.output_tokens:
                finished.append(request)
            else:
                state.decoders.add(request)
        if finished:
            if not batch.decodes_all and len(finished) > 1:
                # A prefix cache gets the blocks in the batch's order, which decides what it keeps.
                finished = list(filter(set(finished).__contains__, batch.tokens))
            self._retire(finished)
        if self._has_asked:
            batch.clear()
        else:  # That is all that the short cut sets.
            batch.decodes = batch.repeats = 0
            batch.decodes_all = False
        self._has_asked = False
        while self._aborted:
            self.abort(self._aborted.pop(0))

    def _retire(self, finished: list[RequestState]) -> None:
        """Finished requests leave at once, or with padding only when the whole batch is done."""
        state = self.state
        for request in finished:
            del state.running[request]
            state.shown_running = request.view = None
            request.left, request.left_ns = state.index, state.now_ns
            self.finishes_ns.append(state.now_ns)
            if self._pads:
                state.padding.append(request)
            else:
                state.release(request)
        while state.padding and not state.running:
            state.release(state.padding.pop())
        if not (state.running or state.waiting):
            self.wakes_ns = NEVER

    def _stop(self, why: str) -> NoReturn:
        state = self.state
        stuck = state.name_of((*state.running, *state.waiting)[0].id)
        raise SchedulerError(
            f"In step {state.index:,}, the run stops: {why}, though request {stuck} is not "
            "finished.",
            self.scheduler.name,
        )
