"""The GPU's side of a step: time passes, the KV cache fills and tokens come out."""

import math

from batchlab.core.simulator.clock import Clock
from batchlab.core.simulator.fast.decoding import Decoding
from batchlab.core.simulator.fast.recorder import Recorder
from batchlab.core.simulator.fast.request import Batch, BlockCount, Request
from batchlab.core.simulator.timing import attention_pairs

LONGEST_STRETCH = 4096  # Steps. It bounds the work of finding one step's time in the record.


class ForwardPasses:
    def __init__(
        self,
        clock: Clock,
        growing_pool: BlockCount | None,
        decoding: Decoding,
        record: Recorder,
    ) -> None:
        self.now_ns = 0
        self.clock = clock
        self.growing_pool, self.decoding, self.record = growing_pool, decoding, record
        self.longest_stretch = LONGEST_STRETCH
        self.shortest_step_ns = self.clock.step_ns((0, 0, 0, 0))

    def idle_until(self, time_ns: float) -> None:
        self.now_ns = max(self.now_ns, int(time_ns))

    def execute(self, batch: Batch, until_ns: float, running: int, padding: int) -> list[Request]:
        """Runs one step, or a stretch of them, and returns the requests that finished."""
        start_ns, decoding = self.now_ns, self.decoding
        cached = decoding.cached if batch.decodes else 0
        if batch.prefills or batch.preempted or batch.closed_admission:
            steps_ns = [self.clock.step_ns(_load_of(batch, cached))]
        else:
            steps_ns = self._quiet_steps_ns(batch.decodes, until_ns - start_ns)
        self.now_ns = end_ns = start_ns + sum(steps_ns)
        self.record.stretch(batch, start_ns, end_ns, steps_ns, cached, running, padding)
        finished = decoding.advance(start_ns, steps_ns, end_ns) if batch.decodes else []
        for request, tokens in batch.prefills:
            request.computed += tokens
            if request.computed == request.known and self._emit(request):
                finished.append(request)
        for request in finished:
            self.record.finish(request, end_ns)
        return finished

    def _quiet_steps_ns(self, decodes: int, within_ns: float) -> list[int]:
        """The times of steps that only decode. They stop where the batch could change: when a
        request finishes, when memory runs out, or once `within_ns` has passed."""
        decoding, pool = self.decoding, self.growing_pool
        steps = decoding.ticks_to_next_finish()
        if steps > self.longest_stretch:
            steps = self.longest_stretch
        if within_ns < steps * self.shortest_step_ns:
            steps = math.ceil(within_ns / self.shortest_step_ns)
        steps_ns = self.clock.decode_steps_ns(decodes, decoding.cached, steps)
        if within_ns < steps * steps_ns[-1]:
            last_start_ns = sum(steps_ns) - steps_ns[-1]
            while last_start_ns >= within_ns:
                steps -= 1
                last_start_ns -= steps_ns[steps - 1]
        if pool and steps > 1:
            # The first step's blocks were allocated when its batch was built.
            while (more := decoding.later_blocks(steps - 1)) > pool.free:
                steps //= 2
            pool.allocate(more)
        del steps_ns[steps:]
        return steps_ns

    def _emit(self, request: Request) -> bool:
        """The token that ends a prefill. Says whether it is also the request's last."""
        if request.known > request.prompt_tokens:
            self.record.gaps.add(self.now_ns - request.last_token_ns)
        self.record.prefilled(request, self.now_ns)
        request.known += 1
        request.last_token_ns = self.now_ns
        if request.known == request.prompt_tokens + request.output_tokens:
            return True
        self.decoding.add(request)
        return False


def _load_of(batch: Batch, decodes_cached: int) -> tuple[int, int, int, int]:
    """The fields of the batch's `Load`."""
    tokens = batch.decodes
    context = pairs = decodes_cached + batch.decodes
    for request, new in batch.prefills:
        tokens += new
        context += request.computed + new
        pairs += attention_pairs(request.computed, new)
    return batch.decodes + len(batch.prefills), tokens, context, pairs
