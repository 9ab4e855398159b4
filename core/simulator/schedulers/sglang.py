"""SGLang's rule: prompts go first, if memory is left once some is set aside for the answers.

It needs more than a student's scheduler is given, so it is one to read and not to copy.
"""

from bisect import bisect_left, insort
from functools import cache

from batchlab.core.simulator.records import Refusal
from batchlab.core.simulator.steady_step import SteadyStep
from batchlab.core.simulator.step import Request
from batchlab.core.words import counted

MOST_TO_COME = 4096  # Tokens of one answer. Any beyond these are not planned for.
FIRST_RATIO = 0.7
LEAST_RATIO = 0.098
FALL_PER_STEP = 0.602 / 600
STEPS_AHEAD = 20  # After a preemption, the ratio allows for this many more tokens of each answer.


def schedule(step: SteadyStep, estimate: "Estimate") -> None:
    estimate.catch_up(step)
    for request in step.prefilling:
        estimate.set_aside(step, request)
        step.give(request, step.room(request))
    for request in step.queue():
        if not step.free_slots or not step.room(request) or not estimate.admits(step, request):
            break
        step.admit(request)
        estimate.set_aside(step, request)
        step.give(request, step.room(request))
    if step.prefilling:
        estimate.after_prefilling(step)
    else:
        decode(step, estimate)


def decode(step: SteadyStep, estimate: "Estimate") -> None:
    """A step with no prefill. If memory is short, those with the least to lose make room."""
    victims = []
    if not step.decodes_fit():
        step.sort_running(key=lambda request: (-request.emitted, request.prompt_tokens))
    while not step.decodes_fit():
        victims.append(step.running[-1])
        step.preempt(victims[-1])
        step.send_to_back(victims[-1])
    step.decode_all()
    if victims:
        estimate.after_preempting(step, victims)


def rejection(tokens: int, pool_tokens: int) -> str:
    """Even an empty server might never admit a request whose prompt and limit are so many."""
    return _too_tight(pool_tokens) if tokens + 2 > pool_tokens else ""


@cache
def _too_tight(pool_tokens: int) -> str:
    return (
        "SGLang admits it only if its prompt and answer leave two tokens of the KV pool to spare "
        f"(the pool has {counted(pool_tokens, 'token')})"
    )


class Estimate:
    """Of the memory that running answers will yet take.

    It sets aside only a share, the *ratio*, of what they could take. The ratio falls while all goes
    well, and is set anew whenever the server has had to preempt.
    """

    def __init__(self) -> None:
        self._ratio = FIRST_RATIO
        self._is_closed = False  # Whether admission is, until someone leaves.
        self._tick = 0  # That up to which the ratio has fallen.
        self._ends: dict[int, int] = {}  # By decoding request, the tick that takes it to its limit,
        self._ascending: list[int] = []  # and those ticks in order.
        self._prefilled: dict[int, int] = {}  # The same for those whose prompts end in this step.
        self._taken = 0  # From this step's room, besides the blocks.
        self._last_admitted: int | None = None

    def catch_up(self, step: SteadyStep) -> None:
        """With what has happened since the last call, which may be many steps ago."""
        steps, self._tick = step.tick - self._tick, step.tick
        while steps and self._ratio != LEAST_RATIO:
            # One step at a time, since a product would round differently.
            self._ratio, steps = max(self._ratio - FALL_PER_STEP, LEAST_RATIO), steps - 1
        if step.was_idle:
            self._ratio = FIRST_RATIO
        for request, end in self._prefilled.items():
            self._ends[request] = end
            insort(self._ascending, end)
        for request in step.departed():
            self._forget(request)
        self._prefilled, self._taken, self._last_admitted = {}, 0, None

    def admits(self, step: SteadyStep, request: Request) -> bool:
        """Whether there is room for its prompt and answer. A no closes admission."""
        if self._is_closed:
            step.explain(Refusal("closed"))
            return False
        needed = request.wants + min(step.limit(request) - request.emitted, MOST_TO_COME) + 1
        if needed >= (room := self._room(step)):
            step.explain(Refusal("headroom", needed, room))
            self._is_closed = bool(self._ends)  # With no one decoding, it opens in the next step.
            return False
        self._last_admitted = request.id
        return True

    def set_aside(self, step: SteadyStep, request: Request) -> None:
        """For a request that is about to get a piece of its prompt."""
        self._taken += 1
        if step.room(request) == request.wants:
            limit = step.limit(request)
            self._taken += min(limit, MOST_TO_COME)
            self._prefilled[request.id] = self._tick + limit - request.emitted - 1

    def after_prefilling(self, step: SteadyStep) -> None:
        if self._last_admitted in self._prefilled and self._room(step) <= 0:
            self._is_closed = bool(self._ends)

    def after_preempting(self, step: SteadyStep, victims: list[Request]) -> None:
        step.explain(Refusal("preempted"))
        for victim in victims:
            self._forget(victim.id)
        ahead = sum(request.emitted + STEPS_AHEAD for request in step.running)
        self._ratio = min(1.0, ahead / (sum(map(step.limit, step.running)) + 1))
        self._tick += 1  # It does not fall in this step.

    def _room(self, step: SteadyStep) -> float:
        """The tokens of memory that this step's prefills can still count on."""
        ends = self._ascending
        near = bisect_left(ends, self._tick + MOST_TO_COME)
        to_come = sum(ends[:near]) - near * self._tick + (len(ends) - near) * MOST_TO_COME
        return step.free_blocks * step.block_size - self._taken - self._ratio * to_come

    def _forget(self, request: int) -> None:
        self._is_closed = False
        if request in self._ends:
            del self._ascending[bisect_left(self._ascending, self._ends.pop(request))]
