"""Inspect: the inside of one step."""

import json
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.presentation.colours import Colours, colours_of
from batchlab.core.presentation.last_run import kept
from batchlab.core.presentation.messages import (
    Arithmetic,
    Bound,
    Picture,
    Ragged,
    RaggedGroup,
    TokenId,
)
from batchlab.core.presentation.settings import Settings
from batchlab.core.presentation.timeline.bands import name_of
from batchlab.core.presentation.timeline.key import key_of
from batchlab.core.presentation.timeline.lanes import Lanes
from batchlab.core.presentation.timeline.prefixes import prefixes_of
from batchlab.core.presentation.timeline.samples import bound_of
from batchlab.core.presentation.timeline.track import Track, Window, visits_of
from batchlab.core.presentation.views import batch
from batchlab.core.presentation.views.decisions import Decisions
from batchlab.core.presentation.views.listing import listing
from batchlab.core.results.comparison import Comparison
from batchlab.core.results.sides import Side
from batchlab.core.simulator.records import StepRecord
from batchlab.core.simulator.run import Fleet, Run, Served

STEPS_AROUND = 120

_LESSONS = {
    "memory": "Memory bounds it, so the arithmetic units have time to spare.",
    "compute": "Arithmetic bounds it, so each further token makes everyone's step longer.",
    "overhead": "Most of that is overhead, which faster memory or arithmetic would not shorten.",
}


class Executed(NamedTuple):
    """What the transformer made of a run. It is small, so that it can outlive the run."""

    token_ids: tuple[bytes, ...]  # By request.
    shown: str  # Its part of the picture, as JSON.


NOT_YET = Executed((), json.dumps({"outputs": {"rows": [], "caption": "Still running…"}}))


def execution_of(comparison: Comparison, side: int, sampler: str) -> Executed:
    try:
        from batchlab.core.presentation.views.outputs import executed  # Only this needs NumPy.
    except ModuleNotFoundError:
        why = "An exported file has token ids only until a control is moved."
        return Executed((), json.dumps({"unexecuted": why}))
    run, colours = comparison.sides[side].run, colours_of(comparison.sides)
    token_ids, shown = executed(run, sampler == "faulty", colours)
    return Executed(tuple(map(bytes, token_ids)), json.dumps({"outputs": None, **shown}))


def inside(comparison: Comparison, settings: Settings, executed: Executed | None = None) -> Picture:
    """Executing the run costs many times what the rest does, so a server does it apart."""
    side = comparison.sides[settings.side]
    run = settings.replica_of(side.run)
    notes, of_fleet = [], _of_fleet(side.run, run)
    if settings.replica != run.index and of_fleet:
        notes.append(f"This side has no replica {settings.replica}; its last one is shown.")
    if not run.steps:
        why = (
            f"replica {run.index} gets no request"
            if side.run.steps
            else "every request is rejected"
        )
        return {**of_fleet, "headline": f"With {side.phrase}, {why}.", "nothing": True}
    step = run.step(batch.chosen_step(run, settings.step))
    token_ids, shown = executed or kept(execution_of, comparison, settings.side, settings.sampler)
    outputs: Picture = json.loads(shown)
    explanation, track = run.explain(step.index), kept(_track_of, side, run.index)
    lanes = Lanes(
        [track],
        _around(step.index, track),
        with_strips=True,
        prefixes=kept(prefixes_of, comparison),
        colours=colours_of(comparison.sides),
    )
    lane = lanes.draw(track, marked_step=step.index)
    bound = f"{bound_of(run.timing, step.load, step.drafts)}-bound"
    if settings.step is not None and settings.step >= run.steps:
        what = "replica" if of_fleet else "run"
        notes.append(f"This {what} has no step {settings.step:,}; its last one is shown.")
    tokens, requests = step.load.tokens, step.load.requests
    whose = f"of {side.phrase}" if side.phrase.endswith(" batching") else f"with {side.phrase}"
    if of_fleet:
        whose = f"of replica {run.index}, with {side.phrase}"
    return {
        **outputs,
        **of_fleet,
        "headline": f"Step {step.index:,} {whose}: "
        f"{words.counted(tokens, 'token')} for {words.counted(requests, 'request')} in "
        f"{words.duration((step.end_ns - step.start_ns) / NS_PER_MS)}, {bound}.",
        "notes": notes,
        "step": {"index": step.index, "last": run.steps - 1},
        "charts": {"lane": lane},
        "key": key_of(lanes, [lane]),
        "decisions": Decisions(run, step, explanation, side.run).sentences(),
        "listing": listing(run.scheduler, explanation.calls),
        "arithmetic": _arithmetic(run, step),
        "ragged": _ragged(run, step, token_ids, lanes.colours),
        "shapes": batch.shapes(run, step, lanes.colours),
        "pool": batch.pool(run, step, lanes.colours),
    }


def _of_fleet(whole: Served, run: Run) -> Picture:
    if not isinstance(whole, Fleet):
        return {}
    return {
        "replicas": [{"value": each.index, "name": name_of(each)} for each in whole.runs],
        "replica": run.index,
        "router": listing(whole.router),
    }


def _track_of(side: Side, replica: int) -> Track:
    visits = visits_of(side.run)[replica] if isinstance(side.run, Fleet) else None
    return Track(side, "steps", None, replica, visits)


def _around(step: int, track: Track) -> Window:
    """Pages of steps, so that the timeline holds still while one steps through it."""
    if track.length <= 2 * STEPS_AROUND:
        return Window(0, track.length)
    start = min(step - step % STEPS_AROUND, track.length - STEPS_AROUND)
    return Window(start, start + STEPS_AROUND)


def _arithmetic(run: Run, step: StepRecord) -> Arithmetic:
    timing, load, drafts = run.timing, step.load, step.drafts
    moved = f"{timing.weights_read(load.tokens) / 1e9:.2f} GB of weights"
    if timing.expert_bytes:
        moved += f" (about {run.scenario.deployment.model.experts_read(load.tokens)} in a layer)"
    work = f"{load.tokens:,} × {timing.flops_per_token / 1e9:.2f} GFLOP a token"
    if timing.bytes_per_context:
        moved = f"({moved} + {timing.bytes_per_context * load.context / 1e9:.2f} GB of KV cache)"
        rest = timing.flops(load, drafts) - timing.flops_per_token * load.tokens
        work = f"({work} + {rest / 1e9:,.1f} GFLOP of attention and output head)"
    work += f" ÷ {timing.flops_per_ns / 1000:,.1f} TFLOP/s"
    if run.scenario.timing == "flat":
        work = "Flat timing leaves the arithmetic out"
    parts = {
        "memory": (f"{moved} ÷ {timing.bytes_per_ns:,.0f} GB/s", timing.memory_ns(load)),
        "compute": (work, timing.compute_ns(load, drafts)),
    }
    rule = "the longer of the two"
    added_ns, drafting_ns = timing.added_ns(load.requests, load.tokens), timing.drafting_ns(drafts)
    if added_ns or drafting_ns:
        link = ", and the traffic between GPUs" if timing.link_ns_per_token else ""
        costs = [f"what the step costs besides{link}"] * bool(added_ns)
        if drafting_ns:
            share = words.percent(timing.draft_cost)
            costs.insert(
                0, f"guessing {words.counted(drafts.most, 'token')}, each {share} of a step"
            )
        text = "; ".join(costs)
        parts["overhead"] = (text[0].upper() + text[1:], added_ns + drafting_ns)
        rule = "the longer of memory and compute, plus the overhead"
    bound = bound_of(timing, load, drafts)
    return {
        "bounds": [
            Bound(
                name=name.title(),
                sum=text,
                time=f"{time_ns / NS_PER_MS:,.2f} ms",
                bar=time_ns / parts[bound][1],
                bounds=name == bound,
            )
            for name, (text, time_ns) in parts.items()
        ],
        "caption": f"The step takes {rule}: {(step.end_ns - step.start_ns) / NS_PER_MS:,.2f} ms. "
        f"{_LESSONS[bound]}",
    }


def _abridged(numbers: Sequence[int], head: int = 4, tail: int = 2) -> list[str]:
    if len(numbers) <= head + tail + 1:
        return list(map(str, numbers))
    return [*map(str, numbers[:head]), "…", *(str(numbers[place]) for place in range(-tail, 0))]


def _ragged(run: Run, step: StepRecord, token_ids: Sequence[bytes], colours: Colours) -> Ragged:
    seats, tables = step.scheduled[: batch.MOST_REQUESTS_SHOWN], batch.tables_of(run, step)
    groups: list[RaggedGroup] = []
    for seat, end in zip(seats, accumulate(seat.new for seat in seats), strict=True):
        head = seat.new if seat.drafts else 4
        positions = _abridged(range(seat.cached, seat.cached + seat.new), head)
        texts = ["·"] * len(positions)
        if token_ids:
            texts = _abridged(seat.token_ids(token_ids[seat.request]), head)
        fates = [""] * (len(texts) - seat.drafts) + ["accepted"] * seat.accepted
        fates += ["rejected"] * (seat.drafts - seat.accepted)
        ids = [TokenId(text=text, draft=fate) for text, fate in zip(texts, fates, strict=True)]
        bounds, table = [end] if groups else [0, end], _abridged(tables[seat.request], head=12)
        chip = batch.chip(run, seat.request, colours)
        groups.append(
            {**chip, "ids": ids, "positions": positions, "bounds": bounds, "table": table}
        )
    more = batch.more_requests(len(step.scheduled))
    return {"groups": groups, "more": more, "has_drafts": any(seat.drafts for seat in seats)}
