"""What steps of the fast engine take of the GPU and of the KV pool.

A picture asks this of hundreds of steps, so it is added up from the tables, with no replay.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from batchlab.core.simulator.fast.recorder import Course
from batchlab.core.simulator.memory import MemoryRule
from batchlab.core.simulator.records import Piece, Stay, Stretch, Usage
from batchlab.core.simulator.run import Run
from batchlab.core.simulator.table import Table
from batchlab.core.simulator.timing import Load, attention_pairs


class _Holder(NamedTuple):
    """A stay, as far as memory goes."""

    admitted: int
    decode_from: int
    left: int
    released: int
    ahead: int  # While it decodes: its tokens in the KV cache, less the decode counter.
    final: int  # Those tokens once it has finished.
    reserved: int  # Blocks.


def usage_of(
    run: Run, courses: Table[Course], shared: Sequence[int], indices: Sequence[int]
) -> Iterator[Usage]:
    if not indices:
        return
    memory = MemoryRule(run.scenario, run.batching)
    holders = (_holder(run, memory, stay, courses[stay.number]) for stay in run.stays_in(indices))
    coming, present = sorted(holders, reverse=True), []
    firsts = run.stretches.column("step")
    for rows, steps in groupby(indices, partial(bisect_right, firsts)):
        stretch = run.stretches[rows - 1]
        while coming and coming[-1].admitted <= stretch.step:
            present.append(coming.pop())
        present = [holder for holder in present if holder.released > stretch.step]
        pieces = run.pieces.where("step", stretch.step) if stretch.prefills else []
        shared_blocks = shared[rows - 1] if shared else 0
        yield from _in_stretch(stretch, list(pieces), present, shared_blocks, memory, list(steps))


def _holder(run: Run, memory: MemoryRule, stay: Stay, course: Course) -> _Holder:
    prompt = run.traffic.prompt_tokens[stay.request]
    output = run.traffic.output_tokens[stay.request]
    return _Holder(
        stay.admitted,
        course.decode_from,
        stay.left,
        stay.released,
        course.known - course.tick,
        prompt + output - 1,
        memory.reservation(prompt, output),
    )


def _in_stretch(
    stretch: Stretch,
    pieces: list[Piece],
    holders: list[_Holder],
    shared_blocks: int,
    memory: MemoryRule,
    steps: list[int],
) -> Iterator[Usage]:
    """The first step is added up. The others only decode, so they follow from it."""
    first, decodes, size = stretch.step, stretch.decodes, memory.block_size
    tick = stretch.tick + bool(decodes)
    lengths = [each.ahead + tick for each in holders if each.decode_from <= first < each.left]
    lengths += [piece.cached + piece.tokens for piece in pieces]
    padding = sum([each.final for each in holders if each.left <= first]) if stretch.padding else 0
    cached = sum(lengths) + padding - shared_blocks * size
    # How many more tokens fit in the last block of each request whose memory grows.
    spare = sorted([-length % size for length in lengths]) if memory.grows else []
    if memory.grows:
        blocks = (sum(lengths) + sum(spare)) // size - shared_blocks
    else:
        blocks = sum([each.reserved for each in holders])
    requests, tokens = decodes + len(pieces), decodes + sum([piece.tokens for piece in pieces])
    context = pairs = stretch.cached + decodes
    for piece in pieces:
        context += piece.cached + piece.tokens
        pairs += attention_pairs(piece.cached, piece.tokens)
    for step in steps:
        later = step - first
        added = later * decodes
        held = blocks + later // size * len(spare) + bisect_left(spare, later % size)
        yield Usage(Load(requests, tokens, context + added, pairs + added), held, cached + added)
