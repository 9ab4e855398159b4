"""One clock over several replicas. docs/model.md gives the order of things at one instant."""

from collections import deque
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import count

from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.fleet import views
from batchlab.core.simulator.fleet.prefill_replica import PrefillReplica
from batchlab.core.simulator.fleet.routing import Router
from batchlab.core.simulator.fleet.script import (
    ARRIVES,
    ARRIVES_PREFILLED,
    IS_LET_GO,
    Cue,
    play,
    request_of,
)
from batchlab.core.simulator.records import Transfer
from batchlab.core.simulator.replica import NEVER, Replica
from batchlab.core.simulator.table import Table


class FleetLoop:
    def __init__(self, scenario: Scenario, traffic: Traffic, replicas: Sequence[Replica]) -> None:
        self._traffic, self._replicas, self._cap = traffic, replicas, scenario.concurrency
        self._prefillers = [each for each in replicas if isinstance(each, PrefillReplica)]
        self._views = [views.Replica(n, r.state, views.Tally()) for n, r in enumerate(replicas)]
        self.router = Router(scenario, traffic, self._views[: len(self._prefillers) or None])
        self.scripts, self.transfers = [Table(Cue) for _ in replicas], Table(Transfer)
        self.sent_ns = list(traffic.arrival_ns)
        self.replica_of: list[int | None] = [None] * len(traffic)
        self._ns_per_token = scenario.deployment.kv_bytes_per_token / scenario.link_gb_s
        self._on_their_way: list[tuple[int, int, int, Cue]] = []  # A heap: when, and where to.
        self._turns = count()
        for replica in replicas:
            replica.runs_ahead = not self.router.sees_all

    def run(self, order: Iterable[int]) -> None:
        """Unless a finish leads to something elsewhere, only a request's sending is an event."""
        replicas, unsent, sent = self._replicas, deque(order), 0
        is_coupled = bool(self._cap or self._prefillers)
        while True:
            now_ns = self._on_their_way[0][0] if self._on_their_way else NEVER
            if unsent and self._may_send(sent):
                now_ns = min(now_ns, self.sent_ns[unsent[0]])
            if is_coupled:
                now_ns = min(now_ns, *(replica.quiet_until_ns() for replica in replicas))
            if now_ns == NEVER:
                break
            if is_coupled or self.router.sees_loads:
                self._finish_steps(now_ns)
            self._deliver(now_ns)
            while unsent and self.sent_ns[unsent[0]] <= now_ns and self._may_send(sent):
                self._send(unsent.popleft(), now_ns)
                sent += 1
            if is_coupled:
                self._start_steps(now_ns)
        for replica, script in zip(replicas, self.scripts, strict=True):
            replica.run_until(NEVER)
            script.flush()

    def _may_send(self, sent: int) -> bool:
        return not self._cap or sent - sum(len(r.finishes_ns) for r in self._replicas) < self._cap

    def _finish_steps(self, now_ns: int) -> None:
        for replica in self._replicas:
            if replica.wakes_ns <= now_ns and (
                self.router.sees_all or replica.quiet_until_ns() <= now_ns
            ):
                replica.run_until(now_ns)
        for source, replica in enumerate(self._prefillers):
            for request in replica.handed_over:
                target = min(self._views[len(self._prefillers) :], key=lambda each: each.load).index
                end_ns = now_ns + round(self._traffic.prompt_tokens[request] * self._ns_per_token)
                self.transfers.extend([request, source, target, now_ns, end_ns])
                self._dispatch(Cue(end_ns, request, ARRIVES_PREFILLED), target)
            replica.handed_over.clear()

    def _send(self, request: int, now_ns: int) -> None:
        self.sent_ns[request] = now_ns
        chosen = self.router.route(request_of(self._traffic, request, now_ns, self.router.sees_all))
        self.replica_of[request], delay_ns = chosen.index, self._replicas[0].timing.delay_ns
        if delay_ns:
            self._dispatch(Cue(now_ns + delay_ns, request, ARRIVES), chosen.index)
        else:
            self._play(Cue(now_ns, request, ARRIVES), chosen.index)

    def _dispatch(self, cue: Cue, target: int) -> None:
        self._views[target]._tally.coming += 1
        heappush(self._on_their_way, (cue.time_ns, next(self._turns), target, cue))

    def _deliver(self, now_ns: int) -> None:
        while self._on_their_way and self._on_their_way[0][0] == now_ns:
            *_, target, cue = heappop(self._on_their_way)
            self._views[target]._tally.coming -= 1
            self._play(cue, target)

    def _start_steps(self, now_ns: int) -> None:
        """Decode replicas go first, since an admission there frees a prefill replica's blocks."""
        for replica in (*self._replicas[len(self._prefillers) :], *self._prefillers):
            if replica.wakes_ns == now_ns and not replica.is_busy:
                replica.start_now()
            while replica.state.taken_over:
                request = replica.state.taken_over.pop(0)
                self._play(Cue(now_ns, request, IS_LET_GO), self.replica_of[request] or 0)

    def _play(self, cue: Cue, target: int) -> None:
        self.scripts[target].pending += cue
        play(cue, self._replicas[target], self._traffic)
