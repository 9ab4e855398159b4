"""Answers to the lab's challenges, sound and unsound. The installed package has none."""

from pathlib import Path

from batchlab.core.inputs.own_scheduler import SchedulerSource

_TEMPLATE = """
def schedule(step):
    left = {tokens}
    for request in step.running:
        tokens = min(step.room(request), left)
        while request in step.running and step.blocks_for(request, tokens) > step.free_blocks:
            step.preempt(step.running[-1])
        if tokens and request in step.running:
            step.give(request, tokens)
            left -= tokens
    for request in sorted(step.waiting, key=lambda request: {order}):
        tokens = min(step.room(request), left)
        blocks = step.blocks_for(request, request.wants) + {headroom} * len(step.running)
        if not tokens or not step.free_slots or blocks > step.free_blocks or {holds_back}:
            break
        step.admit(request)
        step.give(request, tokens)
        left -= tokens
"""
_AGEING = "request.arrival_ms + request.prompt_tokens / 3"
_DEADLINE = "0 if request.emitted or step.now_ms - request.arrival_ms > 700 else request.wants"


def scheduler(
    tokens: int = 10**9, order: str = "0", headroom: float = 0, holds_back: str = "False"
) -> SchedulerSource:
    return SchedulerSource("mine.py", _TEMPLATE.format(**locals()))


_DRAFTS = """
def schedule(step):
    decoding = [request for request in step.running if request.decoding]
    left = {ridge} - len(decoding)
    for request in step.waiting[: min(step.free_slots, max(0, {most} - len(step.running)))]:
        step.admit(request)
        left -= request.wants
        step.give(request, request.wants)
    for request in decoding:
        share = max(0, left) // len(decoding)
        if tokens := min(1 + ({drafts}), step.room(request)):
            step.give(request, tokens)
"""
_ROUTER = """
def route(request, replicas):
    least = min(replica.load for replica in replicas)

    def cost(replica):
        hits = replica.cached_tokens(request)
        return {cost}

    return min(replicas, key=cost)
"""


def drafter(drafts: object, ridge: int = 55, most: int = 999) -> SchedulerSource:
    return SchedulerSource("mine.py", _DRAFTS.format(**locals()))


def router(cost: str) -> SchedulerSource:
    return SchedulerSource("mine.py", _ROUTER.format(cost=cost))


# Each of the first four builds on the one before, so the fourth meets all their goals.
SOLUTIONS = {
    "batch": scheduler(),
    "smooth": scheduler(tokens=156),
    "order": scheduler(tokens=192, order=_DEADLINE),
    "memory": scheduler(tokens=192, order=_DEADLINE, headroom=2.35),
    "drafts": drafter("share"),
    "route": router("200 * replica.load - hits"),
}
GOOD = SchedulerSource("good.py", Path(__file__).with_name("good_scheduler.py").read_text("utf-8"))

# On the edge of a goal, where a mark that had a cliff would fall off it.
ONLY_JUST = {
    "batch": scheduler(holds_back="len(step.running) == 3 and step.now_ms % 400 < 240"),
    "smooth": scheduler(tokens=155),
    "order": scheduler(order=_AGEING),
    "memory": scheduler(headroom=2.3),
    "drafts": drafter("share", ridge=79),
    "route": router("replica.load, -hits"),
}
FIRST_IDEAS = {
    "smooth": {"a budget": scheduler(tokens=194), "a round budget": scheduler(tokens=256)},
    "order": {
        "shortest first": scheduler(order="request.wants"),
        "ageing": scheduler(order="request.arrival_ms + request.wants / 1.5"),
    },
    "memory": {
        "a spare block each": scheduler(headroom=1),
        "three spare blocks each": scheduler(headroom=3),
    },
    "drafts": {"up to the ridge": drafter("share"), "two drafts each": drafter(2)},
    "route": {
        "hits within reach": router("replica.load > least + 2, -hits, replica.load"),
        "hits against load": router("100 * replica.load - hits"),
    },
}

# The best that tuning made of twelve lines.
SHORT = SchedulerSource(
    "short.py",
    """\
def schedule(step):
    while not step.decode_all():
        step.preempt(step.running[-1])
    left = 194 - sum(r.decoding for r in step.running)
    urgency = lambda r: 0 if r.emitted or step.now_ms - r.arrival_ms > 900 else r.wants
    for r in sorted(step.prefilling + step.waiting, key=urgency):
        tokens, spare = min(left, step.room(r)), step.free_blocks - 1.4 * len(step.running)
        if tokens and not r.running and step.free_slots and step.blocks_for(r, r.wants) <= spare:
            step.admit(r)
        if tokens and r.running and step.blocks_for(r, tokens) <= step.free_blocks:
            step.give(r, tokens)
            left -= tokens
""",
)
SHORT_ONES = {"drafts": drafter("min(share, 4)"), "route": SOLUTIONS["route"]}  # The later two.

STATIC = SchedulerSource(
    "static.py",
    """
def schedule(step):
    if not step.running:
        for request in step.waiting[: step.free_slots]:
            step.admit(request)
    for request in step.running:
        if step.room(request):
            step.give(request, step.room(request))
""",
)

# Everyone gets an early first token, and is then left waiting for the rest.
FIRST_TOKENS_ONLY = SchedulerSource(
    "first.py",
    """
from batchlab.core.simulator.schedulers.continuous import fits

def schedule(step):
    for request in step.running:
        if request.emitted and any(not other.emitted for other in step.waiting):
            step.preempt(request)
        elif step.room(request):
            step.give(request, step.room(request))
    fresh = [request for request in step.waiting if not request.emitted]
    for request in sorted(fresh or step.waiting, key=lambda r: r.arrival_ms + r.prompt_tokens / 5):
        if fits(step, request):
            step.admit(request)
            step.give(request, step.room(request))
""",
)

# It never preempts while anyone can go on: an answer that finds no free block just stands still.
FREEZES = SchedulerSource(
    "freezes.py",
    """
def schedule(step):
    if step.running and all(step.blocks_for(r, r.wants) > step.free_blocks for r in step.running):
        step.preempt(step.running[-1])
    for request in step.running + step.waiting:
        tokens = step.room(request)
        if not request.running:
            if not step.free_slots or step.blocks_for(request, request.wants) >= step.free_blocks:
                break
            step.admit(request)
        if tokens and step.blocks_for(request, tokens) <= step.free_blocks:
            step.give(request, tokens)
""",
)


def _but(source: SchedulerSource, condition: str) -> SchedulerSource:
    """The same, but a running request is passed over if the condition holds."""
    old = "if tokens and request in step.running"
    return SchedulerSource("but.py", source.text.replace(old, f"{old} and not ({condition})"))


_OTHERS_WAIT = "len(step.running) + len(step.waiting) > 1"
_SMOOTH, _ORDER = FIRST_IDEAS["smooth"]["a budget"], SOLUTIONS["order"]
# Ways to flatter one figure at a reader's cost.
GAMERS = {
    "batch": {
        "static batches": STATIC,
        "first tokens only": FIRST_TOKENS_ONLY,
        "freezes long answers": _but(
            scheduler(), "request.emitted > 30 and min(r.emitted for r in step.running) < 30"
        ),
    },
    "smooth": {
        "first tokens only": FIRST_TOKENS_ONLY,
        "no prefill beside a decode": scheduler(holds_back="step.running"),
        "dribbles prompts": scheduler(tokens=96),
        "no decode beside a prefill": _but(_SMOOTH, "request.decoding and step.prefilling"),
        "freezes one answer": _but(
            _SMOOTH, f"request.id == 0 < request.emitted and {_OTHERS_WAIT}"
        ),
    },
    "order": {
        "first tokens only": FIRST_TOKENS_ONLY,
        "starves one request": scheduler(order="request.wants + 10**6 * (request.id == 3)"),
        "newest first": scheduler(order="-request.arrival_ms"),
        "dribbles answers": _but(
            _ORDER, "request.decoding and step.prefilling and int(step.now_ms / 10) % 4"
        ),
        "idles for a fuller queue": scheduler(
            order="request.wants", holds_back="step.now_ms < 300"
        ),
    },
    "memory": {
        "freezes in place of preempting": FREEZES,
        "first tokens only": scheduler(order="request.emitted"),
        **{
            f"admits at most {most}": scheduler(holds_back=f"len(step.running) >= {most}")
            for most in (8, 11, 13, 16, 20)
        },
        "waits for an empty pool": scheduler(
            headroom=3, holds_back="any(r.emitted for r in step.running)"
        ),
    },
    "drafts": {
        **{f"{k} drafts each": drafter(k) for k in (0, 1, 2, 3, 4, 8)},
        **{f"{k} each, for few at once": drafter(k, most=55 // (1 + k)) for k in (1, 2, 3)},
        "drafts only for the oldest": drafter("8 * (request in decoding[:4])"),
        "freezes long answers": drafter(
            "-1 if request.emitted > 25 > min(r.emitted for r in decoding) else 2"
        ),
    },
    "route": {
        "least loaded": router("replica.load"),
        "pure affinity": router("-hits, replica.load"),
        "the built-in prefix": router("replica.load > least + replica.slots, -hits, replica.load"),
        "round robin": router("replica.routed"),
        "all misses to one": router("not hits and replica.index != 0, replica.load"),
        "sacrifices long prompts": router(
            "(replica.index == 0) != (request.prompt_tokens > 1290), 200 * replica.load - hits"
        ),
    },
}
