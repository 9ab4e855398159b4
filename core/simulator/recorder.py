"""Writes down what a replica does, in the tables of a run. They follow events, not tokens."""

from collections.abc import Callable

from batchlab.core.inputs.limits import Limits
from batchlab.core.simulator.gaps import Gaps
from batchlab.core.simulator.records import Check, Eviction, Piece, Skip, Stay, Stretch
from batchlab.core.simulator.requests import RequestState
from batchlab.core.simulator.state import Observer, ReplicaState
from batchlab.core.simulator.table import Table
from batchlab.core.simulator.timing import Timing

FLUSH_AT = 256 * len(Stretch._fields)  # Cells.
LEAST_GAPS = 2048  # In one list. A percentile is searched for in each, so they should be few.


class Lives:
    """What is recorded by request, whichever replicas it goes through."""

    def __init__(self, requests: int, timing: Timing, progress: Callable[[int], None]) -> None:
        self.start_ns: list[int | None] = [None] * requests
        self.first_token_ns: list[int | None] = [None] * requests
        self.finish_ns: list[int | None] = [None] * requests
        self.gaps, self.progress, self.done = Gaps(timing), progress, 0


class Recorder(Observer):
    def __init__(self, lives: Lives, limits: Limits) -> None:
        super().__init__()
        self.stretches = Table(Stretch, has_negatives=False)
        self.pieces, self.stays = Table(Piece, has_negatives=False), Table(Stay)
        self.evictions, self.skips, self.checks = Table(Eviction), Table(Skip), Table(Check)
        self.start_ns, self.first_token_ns = lives.start_ns, lives.first_token_ns
        self.finish_ns, self.gaps = lives.finish_ns, lives.gaps
        # The short cut's steps leave only their gaps here, and `ran` records the stretch.
        self.repeated = self.gaps.add_steps  # type: ignore[method-assign]
        self._limits, self._lives, self._kv_tokens = limits, lives, 0
        # A decoding request's last token came with the last tick, unless it is listed here.
        self._last_tick_ns = 0
        self._out_of_step: dict[RequestState, int] = {}
        self._victims_last_ns: dict[RequestState, int] = {}

    def ran(self, replica: ReplicaState) -> None:
        batch, decoders, now_ns = replica.batch, replica.decoders, replica.now_ns
        decodes, repeats = batch.decodes, batch.repeats
        kv_tokens = self._kv_tokens + (repeats + 1) * decodes
        if decodes:
            if batch.skipped or self._out_of_step:
                self._bring_into_step(replica)
            else:
                self.gaps.add(batch.start_ns + batch.first_ns - self._last_tick_ns, decodes)
            self._last_tick_ns = now_ns
            if batch.drafted:
                drafts, accepted, emitted, pairs = batch.drafted
                self.checks.pending += (replica.index, *drafts, accepted, emitted, pairs)
                kv_tokens += accepted
        for request, tokens in batch.pieces:
            kv_tokens += tokens
            emits = tokens == request.wants
            self.pieces.pending += (replica.index, request.id, request.offset, tokens, emits)
            if not emits:
                continue
            if self.first_token_ns[request.id] is None:
                self.first_token_ns[request.id] = now_ns
            else:
                self.gaps.add(now_ns - self._victims_last_ns.pop(request))
            if not decodes and request.emitted + 1 < request.output_tokens:
                self._out_of_step[request] = now_ns
        self._kv_tokens = kv_tokens
        if cache := replica.cache:
            kv_tokens += cache.hit_tokens - cache.shared * replica.memory.block_size
        rows, prefills = self.stretches.pending, len(batch.pieces)
        rows += (
            replica.index - repeats, repeats + 1, batch.start_ns, now_ns, batch.last_ns,
            decoders.tick - repeats, decodes, batch.context, batch.growth, prefills,
            len(replica.running) - decodes - prefills, len(replica.padding),
            replica.free_blocks, kv_tokens,
        )  # fmt: skip
        if len(rows) > FLUSH_AT:
            self.flush()
            self.gaps.flush(LEAST_GAPS)
            # Recomputing after preemptions adds pieces that could not be counted beforehand.
            self._limits.check(prefill_pieces=len(self.pieces))
            self._lives.progress(self._lives.done)

    def _bring_into_step(self, replica: ReplicaState) -> None:
        """Adds the gaps of a step whose decodes differ in them."""
        batch, in_step = replica.batch, replica.batch.decodes
        end_ns = batch.start_ns + batch.first_ns
        out_of_step, self._out_of_step = self._out_of_step, {}
        for request in batch.skipped:
            self.skips.pending += (replica.index, request.id)
            self._out_of_step[request] = out_of_step.pop(request, self._last_tick_ns)
        for last_ns in out_of_step.values():
            self.gaps.add(end_ns - last_ns)
        if in_step > len(out_of_step):
            self.gaps.add(end_ns - self._last_tick_ns, in_step - len(out_of_step))

    def released(self, replica: ReplicaState, request: RequestState, preempted: bool) -> None:
        now = replica.index
        self.stays.pending += (
            request.id, request.slot, request.admitted, request.left or now, now,
            preempted, request.furthest is not None, request.hits,
            now if request.decode_from is None else request.decode_from,
            request.offset - replica.decoders.tick,
        )  # fmt: skip
        self._kv_tokens -= request.offset
        if self.start_ns[request.id] is None and now > request.admitted:
            self.start_ns[request.id] = request.admitted_ns
        if request.left:
            self.finish_ns[request.id] = request.left_ns
            self._lives.done += 1
        else:
            last_ns = self._out_of_step.pop(request, self._last_tick_ns)
            if preempted:
                self.evictions.pending += (now, request.id)
                if request.decode_from is not None:
                    self._victims_last_ns[request] = last_ns

    def took_over(self, request: RequestState) -> None:
        self._kv_tokens += request.offset
        self._out_of_step[request] = self.first_token_ns[request.id] or 0

    def cached(self, tokens: int) -> None:
        self._kv_tokens += tokens

    def flush(self) -> None:
        """Brings the tables up to date."""
        for table in (
            self.stretches,
            self.pieces,
            self.stays,
            self.evictions,
            self.skips,
            self.checks,
        ):
            table.flush()
