"""The facts that a run records. Steps count from 0, and a span of steps leaves out its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from batchlab.core.simulator.timing import NO_DRAFTS, Drafts, Load
from batchlab.core.simulator.window import Window

State = Literal["prefill", "generating", "stalled", "padding"]
Action = Literal["admit", "give", "decode_all", "preempt"]
Reason = Literal[
    "slots", "memory", "chunk", "budget", "unsplit", "choice", "headroom", "closed", "preempted"
]


class Seat(NamedTuple):
    """A slot that is not idle, during one step."""

    request: int
    slot: int
    state: State
    cached: int  # The tokens in its KV cache before the step.
    new: int  # The tokens computed in the step.
    blocks: int  # The blocks held during the step.
    emits: bool  # Whether a token comes out at the step's end.
    finishes: bool  # Whether that token is its last.
    accepted: int = 0  # Of the drafts among its new tokens.
    emitted: int = 0  # With those, how many tokens come out.
    goes_on: bool = False  # Whether it then leaves for a decode replica.

    @property
    def drafts(self) -> int:
        return self.new - 1 if self.state == "generating" else 0

    def token_ids(self, true_ids: Sequence[int]) -> list[int]:
        """Those that it feeds in, from its prompt and answer. A rejected draft has another id."""
        ids = [*true_ids[self.cached : self.cached + self.new], *[0] * self.drafts][: self.new]
        right = self.new - self.drafts + self.accepted
        return [*ids[:right], *(each ^ 1 for each in ids[right:])]


class Eviction(NamedTuple):
    step: int
    victim: int


@dataclass(frozen=True)
class StepRecord:
    """One forward pass in full."""

    index: int
    start_ns: int
    end_ns: int
    seats: list[Seat]  # In the running order, but those with tokens are in the batch's order.
    preempted: list[int]  # The requests that lost their slots just before it, in that order.
    # Each request admitted in it, with the tokens that it found in the prefix cache.
    admitted: list[tuple[int, int]]
    shared: int  # The holds on blocks beyond each one's first.
    window: Window
    lent: int = 0  # The blocks still held for requests that have gone on to another replica.

    @property
    def scheduled(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.new]

    @property
    def finished(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.finishes]

    @property
    def blocks(self) -> int:
        """Those held. A shared block counts once."""
        return sum(seat.blocks for seat in self.seats) + self.lent - self.shared

    @property
    def drafts(self) -> Drafts:
        each = [seat.drafts for seat in self.seats if seat.drafts]
        return Drafts(sum(each), len(each), max(each, default=0))

    @property
    def load(self) -> Load:
        parts = [(s.new, *self.window.attention(s.cached, s.new)) for s in self.scheduled]
        return Load(len(parts), *map(sum, zip(*parts, strict=True)))


class Stretch(NamedTuple):
    """Steps in a row with the same batch. One that holds a prefill is a single step."""

    step: int
    steps: int
    start_ns: int
    end_ns: int
    slowest_ns: int  # The time of its last step, since contexts only grow.
    tick: int  # How many of the steps before it had decodes.
    decodes: int
    context: int  # The decodes' part of the `Load` of its first step,
    growth: int  # and how much that rises in each further one.
    prefills: int
    stalled: int
    padding: int
    free_blocks: int  # These two are of its last step, and the second is as in a `Usage`.
    cached_tokens: int


class Piece(NamedTuple):
    """Part or all of a prefill, in one step."""

    step: int
    request: int
    cached: int
    tokens: int
    emits: int  # 1 if it ends the prefill, and so gives a token.


class Stay(NamedTuple):
    """A request's time in a slot. It has one more stay for each preemption."""

    request: int
    slot: int
    admitted: int
    left: int  # From this step on it has no more work,
    released: int  # and from this one its slot is free. In between it is padding.
    preempted: int  # 1 if it was evicted, at the start of step `left`.
    recomputes: int  # 1 if an earlier stay was, so that this prefill repeats work.
    cached: int  # The tokens that it found in the prefix cache.
    decode_from: int  # The step after its prefill's last, or `left` if it never got so far.
    offset: int  # Its tokens in the KV cache less the tick, as it was released.


class Skip(NamedTuple):
    """A decoding request that got no token in a step in which others did."""

    step: int
    request: int


class Check(NamedTuple):
    """A step that decodes, in a run with drafts. Its `Stretch` has their context too."""

    step: int
    checked: int  # These three are its `Drafts`.
    requests: int
    most: int
    accepted: int
    emitted: int  # By the decodes. An answer may end with an accepted draft.
    pairs: int  # Of the decodes, as in a `Load`.


class Routing(NamedTuple):
    """What a router could see as it chose. Whatever it did not look at is -1."""

    request: int
    replica: int
    load: int  # Of that replica,
    least_load: int  # and of the idlest.
    hits: int  # The prompt's tokens that were cached there,
    most_hits: int  # and the most on any replica that it asked about.


class Transfer(NamedTuple):
    """A request's KV cache, on its way from a prefill replica to a decode replica's queue."""

    request: int
    source: int
    target: int
    start_ns: int
    end_ns: int


class Phase(NamedTuple):
    """Steps in a row that one request spends in one state."""

    state: State
    first: int
    end: int


class Usage(NamedTuple):
    """How much of the GPU and of the KV pool one step takes."""

    load: Load
    held_blocks: int
    cached_tokens: int  # At its end. Those in a shared block count once.
    drafts: Drafts = NO_DRAFTS


class PoolState(NamedTuple):
    """The KV pool's blocks while one step runs. Any that is not named here is empty."""

    holders: dict[int, list[int]]  # By block: one request, or several if it is shared.
    cached: list[int]  # Free, but still in the prefix cache. The first is the next to be evicted.
    evicted: list[int]  # Evicted from that cache in this step, to be held for other tokens.


class Shortage(NamedTuple):
    """A request that needs more blocks than are free."""

    request: int | None  # None if it is all the decoding requests together.
    wanted: int
    free: int


class Call(NamedTuple):
    """One thing that a scheduler did, and the place in its source that did it."""

    action: Action
    request: int  # Of `decode_all`, one of those that got a token.
    amount: int  # The slot taken, the tokens given or the blocks freed.
    file: str
    line: int
    wants: int  # The request's tokens that were not yet computed,
    known: int  # and all of its tokens so far.
    recomputes: bool
    shortage: Shortage | None  # Of a preemption: what the scheduler had just found.
    hits: int  # Of an admission: the tokens that it found in the prefix cache.


class Refusal(NamedTuple):
    """Why a scheduler says it admitted no more. With `headroom`, it has the test's two sides."""

    reason: Reason
    needed: int = 0  # In tokens.
    room: float = 0


class Holdup(NamedTuple):
    """Why the head of the queue was not admitted. With `choice`, it could have been."""

    request: int
    behind: int
    reason: Reason
    wants: int
    blocks: int  # Those that it needs.
    refusal: Refusal | None = None


@dataclass(frozen=True)
class Explanation:
    """What happened around one step's forward pass, and why."""

    arrived: list[int]  # The requests that joined the queue since the step before.
    calls: list[Call]
    holdup: Holdup | None
    without_room: list[int]  # Running requests for which the step's limits left no token.
    victims_go_last: bool  # Whether a preempted request joins the back of the queue.
