"""Several of the naive servers behind a router, one instant after another."""

from collections import deque
from typing import Any

from batchlab.core import Scenario
from batchlab.core.inputs.traffic import Traffic
from tests.naive import Request, Server, delay_of, kv_bytes_of


class Replica(Server):
    def __init__(self, fleet: "Fleet", policy: str, traffic: Traffic, index: int) -> None:
        super().__init__(fleet.s, policy, traffic, fleet.detail)
        self.fleet, self.index = fleet, index
        self.given: list[Request] = []  # Its load.
        self.lent: dict[Request, int] = {}
        self.ends: int | None = None
        self.deadline: int | None = None

    def try_to_start(self, now: int) -> None:
        self.deadline = None
        if self.ends is not None or not (self.running or self.waiting):
            return
        if self.static and not self.running and len(self.waiting) < self.s.slots:
            deadline = self.waiting[0].queued + round(self.s.batch_wait_ms * 1e6)
            if now < deadline:
                self.deadline = deadline
                return
        self.ratio = 0.7 if now > self.now else self.ratio
        last_end, self.now = self.now, now
        self.build_batch()
        if self.batch:
            self.ends = now + self.cost()[0]
        else:
            self.now = last_end

    def admit_head(self, blocks: int) -> None:
        r = self.waiting[0]
        super().admit_head(blocks)
        if r.decoding:
            source = self.fleet.replicas[r.replica or 0]
            r.blocks, own = source.lent.pop(r), r.blocks
            source.release(r)
            r.blocks = own

    def free_a_client(self) -> None:
        self.fleet.free_a_client()

    def finish_step(self) -> None:
        self.ends = None
        self.forward_pass()
        self.given = [r for r in self.given if len(r.token_times) < r.output]

    def hand_over(self) -> None:
        decoders = self.fleet.replicas[self.fleet.apart :]
        for r in self.batch:
            if r.decoding and r in self.running:
                self.running.remove(r)
                self.given.remove(r)
                self.lent[r], r.drafts = r.blocks, 0
                target = min(decoders, key=lambda each: len(each.given))
                target.given.append(r)
                r.decode_replica = target.index
                r.queued = self.now + round(r.prompt * (kv_bytes_of(self.s) / self.s.link_gb_s))
                self.fleet.coming.append((r, target))


class Fleet:
    def __init__(self, scenario: Scenario, policy: str, traffic: Traffic, detail: bool) -> None:
        self.s, self.detail, self.now, self.turn = scenario, detail, 0, 0
        self.whole = Server(scenario, policy, traffic, detail)
        self.replicas = [Replica(self, policy, traffic, n) for n in range(scenario.replicas)]
        self.apart = scenario.prefill_replicas * (self.whole.grows and not self.whole.sglang)
        self.to_send: deque[Request] = deque()
        self.coming: list[tuple[Request, Replica]] = []

    def free_a_client(self) -> None:
        if self.whole.held:
            self.to_send.append(r := self.whole.held.popleft())
            r.sent = max(r.arrival, self.now)

    def route(self, r: Request) -> Replica:
        choices, self.turn = self.replicas[: self.apart or None], self.turn + 1
        if self.s.router == "round-robin":
            return choices[(self.turn - 1) % len(choices)]
        choices = sorted(choices, key=lambda each: len(each.given))
        if self.s.router == "least-loaded":
            return choices[0]
        near = [each for each in choices if len(each.given) - len(choices[0].given) <= self.s.slots]
        return max(near, key=lambda each: len(each.cache.hits(r)) if each.cache else 0)

    def run(self) -> None:
        for _ in range(self.s.concurrency or len(self.whole.held)):
            self.free_a_client()
        while times := [
            *(r.sent for r in self.to_send),
            *(r.queued for r, _ in self.coming),
            *(t for each in self.replicas for t in (each.ends, each.deadline) if t is not None),
        ]:
            self.now = min(times)
            for each in (ending := [each for each in self.replicas if each.ends == self.now]):
                each.finish_step()
            for each in ending:
                if each.index < self.apart:
                    each.hand_over()
            self.deliver()
            while self.to_send and self.to_send[0].sent == self.now:
                target = self.route(r := self.to_send.popleft())
                target.given.append(r)
                r.replica, r.queued = target.index, self.now + delay_of(self.s)
                self.coming.append((r, target))
                self.deliver()
            for each in self.replicas[self.apart :] + self.replicas[: self.apart]:
                each.try_to_start(self.now)

    def deliver(self) -> None:
        for r, target in [each for each in self.coming if each[0].queued == self.now]:
            self.coming.remove((r, target))
            target.waiting.append(r)

    def result(self) -> dict[str, Any]:
        whole, replicas = self.whole, self.replicas
        for name in (
            "steps",
            "preemptions",
            "busy_ns",
            "bytes",
            "flops",
            "checked",
            "accepted_drafts",
        ):
            setattr(whole, name, sum(getattr(each, name) for each in replicas))
        for state in whole.slot_steps:
            whole.slot_steps[state] = sum(each.slot_steps[state] for each in replicas)
        whole.now = max(each.now for each in replicas)
        steps = (step for each in replicas for step in each.schedule)
        whole.schedule = sorted(steps, key=lambda step: step["start_ms"])
        return whole.result()
