"""One step's batch and memory: the flat batch, the rectangle that it replaces, and the KV pool."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain

from batchlab.core import words
from batchlab.core.presentation.drawing import colour_of
from batchlab.core.presentation.messages import (
    BarPiece,
    Block,
    Chip,
    Picture,
    PoolPicture,
    ShapeRow,
    Shapes,
)
from batchlab.core.presentation.views.bars import piece, row, to_one_scale
from batchlab.core.simulator.records import PoolState, Seat, StepRecord
from batchlab.core.simulator.run import Run, Served

MOST_REQUESTS_SHOWN = 16
MOST_BLOCKS_SHOWN = 240
LEAST_BLOCKS_SHOWN = 60
MOST_TOKEN_BOXES = 48

_CACHE_KEY = {
    "shared": "shared by so many requests",
    "cached": "free, but still cached",
    "evicted": "evicted from the cache just now",
}

Tables = Mapping[int, Sequence[int]]


def chosen_step(run: Run, asked: int | None) -> int:
    """The step asked for, else the first preemption or cache hit, else one that mixes prefill
    with decodes."""
    if asked is not None:
        return min(asked, run.steps - 1)
    if run.evictions:
        return run.evictions[0].step
    if run.caches and (
        hit := next((stay for stay in run.stays_between(0, 200) if stay.cached), None)
    ):
        return hit.admitted
    early = [run.stretches[index] for index in range(min(200, len(run.stretches)))]
    return max(early, key=lambda s: (s.prefills > 0, s.decodes, s.prefills)).step


def chip(run: Served, request: int) -> Chip:
    return {"name": run.traffic.name(request), "colour": colour_of(request)}


def batch_picture(run: Run, asked: int | None) -> Picture:
    """For the lesson: no token ids, so that it needs no NumPy and runs in an exported page."""
    whose = f" of replica {run.index}" * (run.scenario.replicas > 1)
    if not run.steps:
        idle = f"Replica {run.index} gets no request." if whose else ""
        return {"headline": idle or "Nothing can run with these settings.", "nothing": True}
    step = run.step(chosen_step(run, asked))
    tokens, requests = step.load.tokens, step.load.requests
    return {
        "headline": f"Step {step.index:,}{whose} packs {words.counted(tokens, 'token')} of "
        f"{words.counted(requests, 'request')} into one flat batch.",
        "step": {"index": step.index, "last": run.steps - 1},
        "shapes": shapes(run, step),
        "pool": pool(run, step),
    }


def flat_picture(run: Run, asked: int | None) -> Picture:
    """The same without the pool, and with a box for each token if they are few."""
    picture = batch_picture(run, asked)
    if "pool" not in picture:
        return picture
    del picture["pool"]
    requests = picture.pop("shapes")["rows"]
    tokens, cells = (sum(r["new"] + extra * r["padding"] for r in requests) for extra in (0, 1))

    def boxes(look: str, count: int, text: str = "", colour: int | None = None) -> list[BarPiece]:
        each = 1 if tokens <= MOST_TOKEN_BOXES else count or 1
        return [piece(look, each, text, colour) for _ in range(count // each)]

    real = [boxes("held", r["new"], r["name"], r["colour"]) for r in requests]
    rectangle = [
        row(f"Request {r['name']}", *own, *boxes("dummy", r["padding"]))
        for r, own in zip(requests, real, strict=True)
    ]
    groups = {
        f"As a rectangle: {cells:,} to compute, {cells - tokens:,} of them dummies": rectangle,
        f"As a flat batch: {tokens:,} to compute": [row("All of them", *chain(*real))],
    }
    return {**picture, "bars": to_one_scale(groups)}


def shapes(run: Run, step: StepRecord) -> Shapes:
    """The same tokens twice, to one scale: end to end, and a padded row for each request."""
    seats, tokens = [s for s in step.seats if s.state != "stalled"], step.load.tokens
    longest = max(seat.new for seat in seats)
    cells, waste = len(seats) * longest, 1 - tokens / (len(seats) * longest)
    rectangle = f"{len(seats):,} × {longest:,} = {words.counted(cells, 'cell')}"
    rectangle += f", {words.percent(waste)} of them padding" if waste else " too"
    rows: list[ShapeRow] = [
        {**chip(run, s.request), "new": s.new, "padding": longest - s.new, "rest": tokens - longest}
        for s in seats
    ]
    return {
        "caption": f"The flat batch holds {words.counted(tokens, 'token')}. "
        f"A rectangle would take {rectangle}.",
        "flat": [each for each in rows if each["new"]][:MOST_REQUESTS_SHOWN],
        "rows": rows[:MOST_REQUESTS_SHOWN],
        "more": more_requests(len(seats)),
    }


def more_requests(count: int) -> str:
    hidden = count - MOST_REQUESTS_SHOWN
    return (
        f"The first {MOST_REQUESTS_SHOWN} requests are shown, of {count:,}." if hidden > 0 else ""
    )


def tables_of(run: Run, step: StepRecord) -> Tables:
    """Where the run cannot tell which blocks they are, tables of the right lengths, end to end."""
    ends = accumulate(seat.blocks for seat in step.seats)
    return run.block_tables(step) or {
        seat.request: range(end - seat.blocks, end)
        for seat, end in zip(step.seats, ends, strict=True)
    }


def pool(run: Run, step: StepRecord) -> PoolPicture:
    total, size, tables = run.scenario.kv_blocks, run.scenario.block_size, tables_of(run, step)
    owners: dict[int, Block] = {}
    for seat in step.seats:
        for position, block in enumerate(tables[seat.request][:MOST_BLOCKS_SHOWN]):
            if block < MOST_BLOCKS_SHOWN:
                owners.setdefault(block, _block(run, seat, block, position * size))
    lent = run.lent_tables(step)
    for request, table in lent.items():
        name = run.traffic.name(request)
        for block in (block for block in table[:MOST_BLOCKS_SHOWN] if block < MOST_BLOCKS_SHOWN):
            tip = f"Block {block}\nHeld for {name}, until a decode replica admits it"
            owners.setdefault(block, {"tip": tip, "name": name, "cache": "lent"})
    if run.caches and (state := run.pool_state(step, MOST_BLOCKS_SHOWN)):
        _mark_the_cache(run, state, owners)
    rounded_up = -(-(max(owners, default=0) + 1) // LEAST_BLOCKS_SHOWN) * LEAST_BLOCKS_SHOWN
    shown = min(total, rounded_up)
    first = f" The first {shown:,} are shown." if shown < total else ""
    numbering = (
        "A request takes whichever are free, and its blocks never move."
        if run.block_tables(step)
        else "This run is too large to follow each block so far, so they are numbered afresh here."
    )
    looks = (_CACHE_KEY if run.caches else {}) | ({"lent": "held for a transfer"} if lent else {})
    held = (f"{run.traffic.name(s.request)} {s.blocks}" for s in step.seats[:MOST_REQUESTS_SHOWN])
    return {
        "caption": f"Held: {step.blocks:,} of {words.counted(total, 'block')}, each with room for "
        f"{words.counted(size, 'token')}. {numbering}{first}",
        "description": f"Blocks held: {', '.join(held)}",
        "blocks": [owners.get(n) or {"tip": f"Block {n}\nFree"} for n in range(shown)],
        "key": [{"name": name, "look": look} for look, name in looks.items()],
    }


def _mark_the_cache(run: Run, state: PoolState, blocks: dict[int, Block]) -> None:
    for block in state.cached:
        blocks[block] = {"tip": f"Block {block}\nFree, but still cached", "cache": "cached"}
    for block, holders in state.holders.items():
        if holders[1:]:
            names = words.listed([run.traffic.name(request) for request in holders])
            tip = f"Block {block}\nShared by {names}"
            blocks[block] = {"tip": tip, "name": f"×{len(holders)}", "cache": "shared"}
    for block in blocks.keys() & state.evicted:
        blocks[block]["tip"] += "\nWhat it cached before was evicted in this step"
        blocks[block]["cache"] = f"{blocks[block].get('cache', '')} evicted".strip()


def _block(run: Run, seat: Seat, block: int, first_token: int) -> Block:
    size, name = run.scenario.block_size, run.traffic.name(seat.request)
    filled = max(0, min(size, round(run.tokens_held(seat.cached + seat.new)) - first_token))
    return {
        "tip": f"Block {block}\nHeld by {name}\nTokens in it: {filled:,} of {size:,}",
        "name": name,
        "colour": colour_of(seat.request),
        "filled": round(filled / size, 2),
    }
