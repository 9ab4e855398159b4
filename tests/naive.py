"""The rules of docs/model.md, followed token by token with no cleverness.

The real simulator must give exactly these results, and the speed benchmark races against this.
It shares only the options, the traffic and the hardware tables with the real one.
"""

import random
from collections import deque
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from math import floor, inf
from typing import Any

from batchlab.core import Scenario
from batchlab.core.inputs.hardware import MODELS, Model
from batchlab.core.inputs.traffic import Traffic

RESERVING = ("orca", "tgi", "tensorrt-llm")
EQUAL_SHARES = "llama.cpp"
PREFILL_FIRST = "sglang"


@dataclass(eq=False)
class Request:
    id: int
    arrival: int
    prompt: int
    output: int
    known: int
    computed: int = 0
    decoding: bool = False
    blocks: int = 0
    sent: int = -1  # A rejected request never is.
    queued: int = 0
    start: int | None = None
    cached_at_first: int = 0
    drafts: int = 0
    replica: int | None = None
    decode_replica: int | None = None
    emit_times: list[int] = field(default_factory=list)
    guessed: list[bool] = field(default_factory=list)
    token_times: list[int] = field(default_factory=list)


class Cache:
    """The prefix cache. A block is an object, and its name is the very tokens up to its end."""

    @dataclass(eq=False)
    class Block:
        holders: set[Request] = field(default_factory=set)
        name: tuple[object, ...] | None = None

    def __init__(self, scenario: Scenario, traffic: Traffic) -> None:
        self.size, self.traffic = scenario.block_size, traffic
        self.empty = scenario.kv_blocks
        self.named: list[Cache.Block] = []  # In the order of naming.
        self.line: list[Cache.Block] = []
        self.tables: dict[Request, list[Cache.Block]] = {}

    @property
    def free(self) -> int:
        return self.empty + len(self.line)

    def name(self, r: Request, block: int) -> tuple[object, ...]:
        pieces = [*self.traffic.prefix(r.id), (r, r.prompt + r.output)]
        tokens = [(segment, n) for segment, count in pieces for n in range(count)]
        return tuple(tokens[: (block + 1) * self.size])

    def hits(self, r: Request) -> list[Block]:
        hits = []
        for block in range((r.known - 1) // self.size):
            name = self.name(r, block)
            if not (bearers := [each for each in self.named if each.name == name]):
                break
            hits.append(bearers[0])
        return hits

    def hold(self, r: Request, hits: list[Block]) -> None:
        self.tables[r] = list(hits)
        for block in hits:
            if not block.holders:
                self.line.remove(block)
            block.holders.add(r)

    def grow(self, r: Request, tokens: int) -> None:
        table = self.tables[r]
        while len(table) * self.size < tokens:
            if self.empty:
                self.empty -= 1
            else:
                self.named.remove(self.line.pop(0))
            table.append(Cache.Block({r}))
        for position, block in enumerate(table[: min(tokens, r.known) // self.size]):
            if block.name is None:
                block.name = self.name(r, position)
                self.named.append(block)

    def release(self, r: Request) -> None:
        for block in reversed(self.tables.pop(r)):
            block.holders.remove(r)
            if not block.holders and block.name:
                self.line.append(block)
            elif not block.holders:
                self.empty += 1


class Server:
    index = 0

    def __init__(self, scenario: Scenario, policy: str, traffic: Traffic, detail: bool) -> None:
        self.s = scenario
        self.model = model_of(scenario)
        self.static = policy == "static"
        self.grows = not self.static and scenario.engine not in (*RESERVING, EQUAL_SHARES)
        self.sglang = not self.static and scenario.engine == PREFILL_FIRST
        caches = scenario.prefix_caching == "yes" and self.grows and not self.sglang
        self.cache = Cache(scenario, traffic) if caches else None
        self.ratio, self.closed = 0.7, False
        self.detail = detail
        rows = zip(traffic.arrival_ns, traffic.prompt_tokens, traffic.output_tokens, strict=True)
        self.requests = [Request(i, *row, known=row[1]) for i, row in enumerate(rows)]
        self.accepted = [r for r in self.requests if self.could_finish(r)]
        self.held = deque(sorted(self.accepted, key=lambda r: r.arrival))  # By their clients.
        self.future: deque[Request] = deque()
        self.waiting: deque[Request] = deque()
        self.running: list[Request] = []
        self.padding: list[Request] = []
        self.free = scenario.kv_blocks
        self.now = self.steps = self.preemptions = self.busy_ns = self.bytes = self.flops = 0
        self.checked = self.accepted_drafts = 0
        self.slot_steps = dict.fromkeys(("prefill", "generating", "stalled", "padding", "idle"), 0)
        self.schedule: list[dict[str, Any]] = []

    def blocks_for(self, tokens: int) -> int:
        held = tokens if self.cache else kept(self.model, tokens)
        return -(-held // self.s.block_size)

    def need(self, r: Request) -> int:
        return self.blocks_for(
            r.prompt + max(r.output, self.s.max_output) - 1 + self.s.draft_tokens
        )

    def reservation(self, r: Request) -> int:
        return self.s.kv_blocks // self.s.slots if self.s.engine == EQUAL_SHARES else self.need(r)

    def could_finish(self, r: Request) -> bool:
        s = self.s
        if self.need(r) > s.kv_blocks // (s.slots if s.engine == EQUAL_SHARES else 1):
            return False
        if self.sglang and r.prompt + self.limit(r) + 1 >= s.kv_blocks * s.block_size:
            return False
        longest = min(s.chunk or inf, s.token_budget or inf)
        return s.split_prompts == "yes" or r.prompt + r.output - 1 <= longest

    def free_a_client(self) -> None:
        if self.held:
            self.future.append(r := self.held.popleft())
            r.sent = max(r.arrival, self.now)
            r.queued, r.replica = r.sent + delay_of(self.s), 0

    def run(self) -> None:
        for _ in range(self.s.concurrency or len(self.held)):
            self.free_a_client()
        while self.future or self.waiting or self.running:
            if not self.running and not self.waiting and self.future[0].queued > self.now:
                self.now, self.ratio = self.future[0].queued, 0.7
            self.receive()
            self.build_batch()
            self.forward_pass()

    def build_batch(self) -> None:
        self.admitted: list[list[int]] = []
        if self.static and not self.running:
            self.start_batch()
        self.batch: dict[Request, int] = {}
        self.preempted: list[Request] = []
        if self.sglang:
            self.sglang_prefill()
            self.closed = self.closed and any(r.decoding for r in self.running)
            if not self.batch:
                self.sglang_decode()
        elif self.s.engine == PREFILL_FIRST:
            self.fill_batch([r for r in self.running if not r.decoding], admit=True)
            if not self.batch:
                self.fill_batch([r for r in self.running if r.decoding], admit=False)
        else:
            self.fill_batch(sorted(self.running, key=lambda r: not r.decoding), admit=True)
        self.free_when_built = self.free

    def receive(self) -> None:
        while self.future and self.future[0].queued <= self.now:
            self.waiting.append(self.future.popleft())

    def start_batch(self) -> None:
        deadline = self.waiting[0].queued + round(self.s.batch_wait_ms * 1e6)
        while len(self.waiting) < self.s.slots and self.now < deadline:
            self.now = min(deadline, self.future[0].queued) if self.future else deadline
            self.receive()
        while self.waiting and len(self.running) < self.s.slots:
            if self.reservation(self.waiting[0]) > self.free:
                break
            self.admit_head(self.reservation(self.waiting[0]))

    def admit_head(self, blocks: int) -> None:
        r = self.waiting.popleft()
        self.running.append(r)
        r.blocks = blocks
        self.free -= blocks
        self.admitted.append([r.id, 0 if r.decoding else r.computed])
        if r.start is None:
            r.start, r.cached_at_first = self.now, r.computed

    def fill_batch(self, askers: list[Request], admit: bool) -> None:
        self.chunk_left = self.s.chunk or inf
        self.budget_left = self.s.token_budget or inf
        for r in askers:
            if r in self.preempted:
                continue
            tokens = self.decode_tokens(r) if r.decoding else self.prefill_tokens(r)
            if tokens and (not self.grows or self.grow(r, tokens)):
                self.give(r, tokens)
        while admit and not self.static and not self.preempted:
            if not self.waiting or len(self.running) == self.s.slots:
                break
            head = self.waiting[0]
            if head.decoding:  # It was prefilled on another replica.
                if not self.budget_left or self.blocks_for(head.known) > self.free:
                    break
                self.admit_head(self.blocks_for(head.known))
                if self.cache:
                    self.cache.hold(head, [])
                self.give(head, 1)
                continue
            if self.cache:
                if self.admit_with_hits(head, self.cache):
                    continue
                break
            tokens = self.prefill_tokens(head)
            required = self.blocks_for(head.known) if self.grows else self.reservation(head)
            if not tokens or required > self.free:
                break
            self.admit_head(self.blocks_for(tokens) if self.grows else required)
            self.give(head, tokens)

    def admit_with_hits(self, head: Request, cache: Cache) -> bool:
        hits = cache.hits(head)
        head.computed = len(hits) * self.s.block_size
        tokens = self.prefill_tokens(head)
        held = sum(bool(block.holders) for block in hits)
        if not tokens or self.blocks_for(head.known) - held > self.free:
            head.computed = 0
            return False
        self.admit_head(self.blocks_for(head.computed + tokens))
        cache.hold(head, hits)
        self.give(head, tokens)
        return True

    def release(self, r: Request) -> None:
        self.free += r.blocks
        if self.cache:
            self.cache.release(r)
            self.free = self.cache.free

    def decode_tokens(self, r: Request) -> int:
        return int(min(1 + r.drafts, self.budget_left))

    def prefill_tokens(self, r: Request) -> int:
        wanted = r.known - r.computed
        tokens = int(min(wanted, self.chunk_left, self.budget_left))
        if tokens < wanted and self.s.split_prompts == "no":
            tokens = self.chunk_left = 0  # So that no later prefill gets anything either.
        return tokens

    def give(self, r: Request, tokens: int) -> None:
        self.batch[r] = tokens
        if self.cache:
            self.cache.grow(r, r.computed + tokens)
            self.free = self.cache.free
        self.budget_left -= tokens
        if not r.decoding:
            self.chunk_left -= tokens

    def grow(self, r: Request, tokens: int) -> bool:
        more = max(0, self.blocks_for(r.computed + tokens) - r.blocks)
        while more > self.free:
            victim = self.running.pop()
            self.release(victim)
            victim.blocks, victim.computed, victim.decoding = 0, 0, False
            self.waiting.appendleft(victim)
            self.preempted.append(victim)
            if victim is r:
                return False
        r.blocks += more
        self.free -= more
        return True

    def limit(self, r: Request) -> int:
        return max(r.output, self.s.max_output)

    def to_come(self, r: Request) -> int:
        return min(self.limit(r) - len(r.token_times), 4096)

    def sglang_prefill(self) -> None:
        self.chunk_left = self.s.chunk or inf
        self.budget_left = self.s.token_budget or inf
        size, decoding = self.s.block_size, [r for r in self.running if r.decoding]
        aside = self.ratio * sum(map(self.to_come, decoding))
        tokens_free = self.free * size

        def prefill(r: Request, tokens: int) -> bool:
            """Says whether that ends the prompt."""
            nonlocal tokens_free
            blocks_before, ends = r.blocks, r.computed + tokens == r.known
            assert self.grow(r, tokens)
            assert not self.preempted
            self.give(r, tokens)
            tokens_free -= (r.blocks - blocks_before) * size + 1 + ends * min(self.limit(r), 4096)
            return ends

        for r in [r for r in self.running if not r.decoding]:
            most = floor(tokens_free - aside) + r.blocks * size - r.computed
            if not prefill(r, min(self.prefill_tokens(r), most)):
                self.closed = False
                return
        while self.waiting and not self.closed and (tokens := self.prefill_tokens(self.waiting[0])):
            head = self.waiting[0]
            fits = head.known + self.to_come(head) + 1 < tokens_free - aside
            if len(self.running) == self.s.slots or not fits:
                self.closed = True
                return
            self.admit_head(0)
            if not prefill(head, tokens):
                return
            self.closed = tokens_free - aside <= 0

    def sglang_decode(self) -> None:
        while sum(self.blocks_for(r.computed + 1) - r.blocks for r in self.running) > self.free:
            victim = min(reversed(self.running), key=lambda r: (len(r.token_times), -r.prompt))
            self.running.remove(victim)
            self.free += victim.blocks
            victim.blocks, victim.computed, victim.decoding = 0, 0, False
            self.waiting.append(victim)
            self.preempted.append(victim)
        if self.preempted:
            self.closed = False
            self.running.sort(key=lambda r: (-len(r.token_times), r.prompt))
            ahead = sum(len(r.token_times) + 20 for r in self.running)
            self.ratio = min(1, ahead / (sum(map(self.limit, self.running)) + 1))
        else:
            self.ratio = max(self.ratio - 0.602 / 600, 0.098)
        for r in self.running:
            assert self.grow(r, 1)
            self.give(r, 1)

    def cost(self) -> tuple[int, int, int]:
        drafts = [n - 1 for r, n in self.batch.items() if r.decoding and n > 1]
        return step_cost(self.s, [(r.computed, n) for r, n in self.batch.items()], drafts)

    def accept(self, r: Request, drafts: int) -> int:
        if not r.guessed:
            draw = random.Random((32 * self.s.seed + 3) * 2**32 + r.id).random
            r.guessed = [False, *(draw() < self.s.acceptance for _ in range(r.output - 1)), False]
        accepted = r.guessed.index(False, len(r.token_times)) - len(r.token_times)
        self.checked += drafts
        self.accepted_drafts += min(accepted, drafts)
        return min(accepted, drafts)

    def forward_pass(self) -> None:
        duration, moved, flops = self.cost()
        self.now += duration
        self.steps += 1
        self.bytes += moved
        self.flops += flops
        self.preemptions += len(self.preempted)
        self.busy_ns += duration * len(self.batch)
        self.slot_steps["stalled"] += len(self.running) - len(self.batch)
        self.slot_steps["padding"] += len(self.padding)
        self.slot_steps["idle"] += self.s.slots - len(self.running) - len(self.padding)
        finished, emitted = [], []
        for r, tokens in self.batch.items():
            self.slot_steps["generating" if r.decoding else "prefill"] += 1
            accepted = self.accept(r, tokens - 1) if r.decoding and tokens > 1 else 0
            r.computed += 1 + accepted if r.decoding else tokens
            if r.computed >= r.known:
                count = min(1 + accepted, r.output - len(r.token_times))
                r.known += count
                r.decoding, r.drafts = True, self.s.draft_tokens
                r.token_times += [self.now] * count
                r.emit_times.append(self.now)
                emitted.append([r.id, count])
                if len(r.token_times) == r.output:
                    finished.append(r)
        if self.detail:
            self.schedule.append(
                {
                    "start_ms": ms(self.now - duration),
                    "duration_ms": ms(duration),
                    "scheduled": [[r.id, tokens] for r, tokens in self.batch.items()],
                    "preempted": [r.id for r in self.preempted],
                    "finished": [r.id for r in finished],
                    "free_blocks": self.free_when_built,
                    "cached": self.admitted,
                    "replica": self.index,
                    "emitted": emitted,
                }
            )
        for r in finished:
            self.closed = False
            self.free_a_client()
            self.running.remove(r)
            self.padding.append(r)
        if not self.static or not self.running:
            for r in self.padding:
                self.release(r)
            self.padding.clear()

    def is_good(self, r: Request) -> bool:
        first, last = r.token_times[0], r.token_times[-1]
        tpot_ns = (last - first) / (r.output - 1) if r.output > 1 else 0
        return first - r.sent <= self.s.ttft_target * 1e6 and tpot_ns <= self.s.tpot_target * 1e6

    def result(self) -> dict[str, Any]:
        done, duration, (bytes_per_ns, flops_per_ns) = self.accepted, self.now, speeds(self.s)
        output_tokens = sum(len(r.token_times) for r in done)

        def over_duration(amount: float) -> float | None:
            return amount / duration if duration else None

        def utilisation(amount: float) -> float | None:
            return min(1.0, amount / (duration * self.s.replicas)) if duration else None

        result: dict[str, Any] = {
            "steps": self.steps,
            "duration_ms": ms(duration),
            "completed": len(done),
            "rejected": len(self.requests) - len(done),
            "preemptions": self.preemptions,
            "output_tokens": output_tokens,
            "throughput_tok_s": over_duration(output_tokens * 1e9),
            "slot_steps": self.slot_steps,
            "slot_utilization": utilisation(self.busy_ns / self.s.slots),
            "compute_utilization": utilisation(self.flops / flops_per_ns),
            "bandwidth_utilization": utilisation(self.bytes / bytes_per_ns),
            "wait_ms": summary([r.start - r.sent for r in done if r.start is not None]),
            "ttft_ms": summary([r.token_times[0] - r.sent for r in done]),
            "tpot_ms": summary(
                [
                    (r.token_times[-1] - r.token_times[0]) / (r.output - 1)
                    for r in done
                    if r.output > 1
                ]
            ),
            "itl_ms": summary([b - a for r in done for a, b in pairwise(r.emit_times)]),
            "latency_ms": summary([r.token_times[-1] - r.sent for r in done]),
            "goodput": sum(map(self.is_good, done)) / len(self.requests),
            "client_wait_ms": summary([r.sent - r.arrival for r in done]),
            "drafts_checked": self.checked,
            "drafts_accepted": self.accepted_drafts,
            "cached_tokens": sum(r.cached_at_first for r in done),
        }
        if self.detail:
            result |= {"requests": [row(r) for r in self.requests], "schedule": self.schedule}
        return result


def model_of(s: Scenario) -> Model:
    return s.model if isinstance(s.model, Model) else MODELS[s.model]


def kept(model: Model, tokens: int) -> int | Fraction:
    """The tokens that the layers attend to and keep, on average."""
    if not model.window_layers:
        return tokens
    share = Fraction(model.window_layers, model.layers)
    return (1 - share) * tokens + share * min(tokens, model.window)


def speeds(s: Scenario) -> tuple[float, float]:
    """The bytes and the FLOPs of a nanosecond."""
    doubled = s.weight_bits == 8 and not s.gpu.startswith(("a100", "a30"))
    gain = 4 if (s.weight_bits, s.gpu) == (4, "b200") else 1 + doubled
    return s.gpus * s.gpu_gb_s, s.gpus * (s.gpu_tflop_s * 1000) * gain


def delay_of(s: Scenario) -> int:
    return round(s.request_delay_ms * 1e6) if s.timing == "calibrated" else 0


def kv_bytes_of(s: Scenario) -> int:
    model = model_of(s)
    numbers = model.latent * s.gpus or 2 * max(model.kv_heads, s.gpus) * model.head_size
    return s.kv_bits // 8 * model.layers * numbers


def step_cost(s: Scenario, batch: list[tuple[int, int]], drafts: list[int]) -> tuple[int, int, int]:
    """`drafts` has how many are checked, for each request that has any."""
    added_ns, slower_ns, moved, flops = roofline(s, batch, sum(drafts))
    if drafts:
        one_token_each = roofline(s, [(0, 1)] * len(drafts), 0, has_cache=False)[1]
        added_ns += round(max(drafts) * s.draft_cost * one_token_each)
    return added_ns + round(slower_ns), moved, flops


def roofline(
    s: Scenario, batch: list[tuple[int, int]], drafts: int, has_cache: bool = True
) -> tuple[int, float, int, int]:
    """The added time, the roofline's, the bytes and the FLOPs of these (cached, new) tokens."""
    model, (bytes_per_ns, flops_per_ns) = model_of(s), speeds(s)
    tokens, active, moved = sum(n for _, n in batch), model.parameters, 2 * model.parameters
    if s.weight_bits < 16:
        moved = s.deployment.weight_bytes
    if model.experts:
        unused = model.experts - model.experts_per_token
        active -= model.expert_parameters * unused // model.experts
        unread = (unused / model.experts) ** (1 if s.timing == "flat" else tokens)
        moved -= round(s.deployment.expert_bytes * unread)
    if s.timing != "calibrated":
        compute_ns = 2 * active * tokens / flops_per_ns if s.timing == "roofline" else 0
        return 0, max(moved / bytes_per_ns, compute_ns), moved, 2 * active * tokens
    head = model.vocabulary * model.hidden
    body = active - (2 - model.is_tied) * head
    moved -= 2 * head * (not model.is_tied)
    if model.window_layers:
        context = sum(kept(model, c + n) for c, n in batch)
        pairs = sum(kept(model, c + 1 + new) for c, n in batch for new in range(n))
    else:
        context = sum(c + n for c, n in batch)
        pairs = sum(n * c + n * (n + 1) // 2 for c, n in batch)
    moved += int(kv_bytes_of(s) * context) * has_cache
    flops = 2 * body * tokens + 2 * head * (len(batch) + drafts)
    flops += int(4 * model.layers * model.heads * model.head_size * pairs) * has_cache
    slower_ns = max(
        moved / (s.bandwidth_share * bytes_per_ns), flops / (s.peak_share * flops_per_ns)
    )
    link_ns = 0
    if s.gpus > 1:
        sent = 2 * (s.gpus - 1) / s.gpus * 2 * model.hidden * tokens
        link_ns = round(2 * model.layers * (20_000 + sent / (0.80 * s.link_gb_s)))
    added_ns = round(s.overhead_ms * 1e6) + round(s.request_overhead_ms * 1e6) * len(batch)
    return added_ns + link_ns, slower_ns, moved, flops


def ms(ns: float | None) -> float | None:
    return None if ns is None else ns / 1_000_000


def summary(samples_ns: list[float]) -> dict[str, float | None]:
    if not samples_ns:
        return dict.fromkeys(("mean", "p50", "p90", "p99", "max"))
    ordered = sorted(samples_ns)

    def percentile(share: float) -> float | None:
        rank = share * (len(ordered) - 1)
        low, high = ordered[floor(rank)], ordered[min(floor(rank) + 1, len(ordered) - 1)]
        return ms(low + (high - low) * (rank - floor(rank)))

    return {
        "mean": ms(sum(ordered) / len(ordered)),
        "p50": percentile(0.5),
        "p90": percentile(0.9),
        "p99": percentile(0.99),
        "max": ms(ordered[-1]),
    }


def row(r: Request) -> dict[str, float | None]:
    return {
        "id": r.id,
        "arrival_ms": ms(r.arrival),
        "prompt_tokens": r.prompt,
        "output_tokens": r.output,
        "sent_ms": ms(r.sent if r.sent >= 0 else None),
        "start_ms": ms(r.start),
        "first_token_ms": ms(r.token_times[0] if r.token_times else None),
        "finish_ms": ms(r.token_times[-1] if r.token_times else None),
        "replica": r.replica,
        "decode_replica": r.decode_replica,
    }


def compare(scenario: Scenario, detail: bool = False) -> dict[str, dict[str, Any]]:
    """The RESULT of each policy, as `batchlab compare --json` prints it."""
    from tests.naive_fleet import Fleet  # It builds on this module.

    traffic, results = scenario.traffic(), {}
    for policy in ("static", "continuous"):
        server = (Fleet if scenario.replicas > 1 else Server)(scenario, policy, traffic, detail)
        server.run()
        results[policy] = server.result()
    return results
