"""For the lesson: what each side's KV pool holds at one moment, above the timelines."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.drawing import colour_of
from batchlab.core.presentation.messages import BarPiece, Picture
from batchlab.core.presentation.views.bars import piece, row, to_one_scale
from batchlab.core.presentation.views.batch import MOST_REQUESTS_SHOWN, tables_of
from batchlab.core.results.sides import Sides
from batchlab.core.simulator.records import StepRecord
from batchlab.core.simulator.run import Run

EARLY_STRETCHES = 200
ROOMY = 4  # In a pool so many times what is held, the free part would dwarf the rest.


def pools(sides: Sides) -> tuple[Picture, list[int | None]]:
    """With each side's step at that moment: the lower side's fullest batch of decodes."""
    upper, lower = (side.run for side in sides)
    if not (isinstance(upper, Run) and isinstance(lower, Run) and upper.steps and lower.steps):
        return {}, [None, None]
    early = (lower.stretches[n] for n in range(min(EARLY_STRETCHES, len(lower.stretches))))
    fullest = max(early, key=lambda stretch: (stretch.decodes, not stretch.prefills))
    at_ns, rows, marked = (fullest.start_ns + fullest.end_ns) // 2, [], list[int | None]()
    for side, run in zip(sides, (upper, lower), strict=True):
        index = min(bisect_right(run.ends_ns, at_ns), run.steps - 1)
        step = run.step(index) if run.begins_ns(index) <= at_ns < run.ends_ns[index] else None
        if step and len(step.seats) > MOST_REQUESTS_SHOWN:
            return {}, [None, None]
        size, total = run.scenario.block_size, run.scenario.kv_blocks
        held, parts = step.blocks if step else 0, [*_pieces(run, step)] if step else []
        free = piece("free", (total - held) * size * (total < ROOMY * held), "free")
        empty = sum(part["size"] for part in parts if part["look"] == "unused") / (held * size or 1)
        told = f"{words.percent(empty)} wasted" if free["size"] or held == total else ""
        rows.append(row(side.label, *parts, free, value=told or words.counted(held, "block")))
        marked.append(index if step else None)
    title = f"What each pool holds at {words.duration(at_ns / NS_PER_MS)} (the grey band below)"
    return {"bars": to_one_scale({title: rows})}, marked


def _pieces(run: Run, step: StepRecord) -> Iterator[BarPiece]:
    """In tokens. The shared blocks come first, and then what each request holds alone."""
    size, tables = run.scenario.block_size, tables_of(run, step)
    holders = Counter(block for table in tables.values() for block in table)
    shared = {r: sum(holders[block] > 1 for block in table) for r, table in tables.items()}
    yield piece("shared", size * sum(n > 1 for n in holders.values()), "shared")
    for seat in sorted(step.seats):
        name, common = run.traffic.name(seat.request), size * shared[seat.request]
        colour = colour_of(seat.request)
        filled = round(run.tokens_held(seat.cached + seat.new)) - common
        copied = max(0, min(run.scenario.shared_prefix - common, filled))
        yield piece("copy", copied, f"{name}'s copy")
        yield piece("held", filled - copied, name, colour)
        yield piece("unused", seat.blocks * size - common - filled, "empty", colour)
