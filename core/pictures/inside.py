"""Inspect: the inside of one step. The only picture that needs NumPy."""

from collections.abc import Sequence

from batchlab.core import words
from batchlab.core.execution import EXECUTABLE_SIZE, Execution, can_execute, execute, ragged_batch
from batchlab.core.inputs.traffic import NS_PER_MS
from batchlab.core.page.settings import Settings
from batchlab.core.pictures import batch
from batchlab.core.pictures.decisions import Decisions
from batchlab.core.pictures.drawing import Json
from batchlab.core.pictures.kept import kept
from batchlab.core.pictures.lanes import Lanes
from batchlab.core.pictures.loop import loop_lines
from batchlab.core.pictures.track import Track, Window
from batchlab.core.results import summary
from batchlab.core.results.comparison import Comparison
from batchlab.core.simulator.paging import tables_at
from batchlab.core.simulator.replay import Step
from batchlab.core.simulator.run import Run

STEPS_AROUND = 120
MOST_OUTPUTS_SHOWN = 6
MOST_TOKENS_SHOWN = 14


def inside(comparison: Comparison, settings: Settings) -> Json:
    run = comparison.runs[settings.policy]
    if not run.steps:
        notes = summary.rejection_notes(comparison)
        return {"headline": summary.headline(comparison), "nothing": True, "notes": notes}
    step, tables = tables_at(run, batch.chosen_step(run, settings.step))
    attempts = kept(_attempts, run, settings.sampler == "faulty") if can_execute(run) else None
    decisions = list(Decisions(run, step))
    track = Track(run, "steps")
    lanes = Lanes([track], _around(step.index, track))
    lane = lanes.draw(track, marked_step=step.index)
    bound = "compute-bound" if run.timing.is_compute_bound(step.load) else "memory-bound"
    notes = summary.rejection_notes(comparison)
    if settings.step is not None and settings.step >= run.steps:
        notes.append(f"This run has no step {settings.step:,}; its last one is shown.")
    tokens, requests = step.load.tokens, step.load.requests
    too_large = (
        f"This run is too large to execute, so it has no token ids. Limits: {EXECUTABLE_SIZE}."
    )
    return {
        "headline": f"Step {step.index:,} of {run.policy} batching: "
        f"{words.counted(tokens, 'token')} for {words.counted(requests, 'request')} in "
        f"{words.duration((step.end_ns - step.start_ns) / NS_PER_MS)}, {bound}.",
        "setting": summary.setting(run.scenario),
        "notes": notes,
        "step": {"index": step.index, "last": run.steps - 1},
        "charts": {"lane": lane},
        "key": lanes.key(lane["sources"]),
        "decisions": [{"text": text, "call": call} for call, text in decisions],
        "loop": loop_lines(run.policy, {call for call, _ in decisions if call}),
        "arithmetic": _arithmetic(run, step),
        "ragged": _ragged(run, step, tables, attempts[0] if attempts else None),
        "shapes": batch.shapes(run, step),
        "pool": batch.pool(run, step, tables),
        "outputs": attempts and _outputs(run, attempts),
        "unexecuted": "" if attempts else too_large,
    }


def _attempts(run: Run, faulty: bool) -> list[Execution]:
    return [execute(run, faulty_sampler=faulty, attempt=attempt) for attempt in range(2)]


def _around(step: int, track: Track) -> Window:
    """Pages of steps, so that the timeline holds still while one steps through it."""
    if track.length <= 2 * STEPS_AROUND:
        return Window(0, track.length)
    start = min(step - step % STEPS_AROUND, track.length - STEPS_AROUND)
    return Window(start, start + STEPS_AROUND)


def _arithmetic(run: Run, step: Step) -> Json:
    timing, load = run.timing, step.load
    memory_ms, compute_ms = timing.memory_ns(load) / NS_PER_MS, timing.compute_ns(load) / NS_PER_MS
    longer, compute_bound = max(memory_ms, compute_ms), timing.is_compute_bound(load)
    moved = f"{timing.weight_bytes / 1e9:.2f} GB of weights"
    work = f"{load.tokens:,} × {timing.flops_per_token / 1e9:.2f} GFLOP a token"
    if timing.bytes_per_context:
        moved = f"({moved} + {timing.bytes_per_context * load.context / 1e9:.2f} GB of KV cache)"
        rest = timing.flops(load) - timing.flops_per_token * load.tokens
        work = f"({work} + {rest / 1e9:,.1f} GFLOP of attention and output head)"
    flat = run.scenario.timing == "flat"
    overhead = (
        f", plus {timing.overhead_ns / NS_PER_MS} ms of overhead" if timing.overhead_ns else ""
    )
    lesson = (
        "Arithmetic bounds it, so each further token makes everyone's step longer."
        if compute_bound
        else "Memory bounds it, so the arithmetic units have time to spare."
    )
    return {
        "sides": [
            {
                "name": "Memory",
                "sum": f"{moved} ÷ {timing.bytes_per_ns:,.0f} GB/s",
                "time": f"{memory_ms:,.2f} ms",
                "bar": memory_ms / longer,
                "bounds": not compute_bound,
            },
            {
                "name": "Compute",
                "sum": "Flat timing leaves the arithmetic out"
                if flat
                else f"{work} ÷ {timing.flops_per_ns / 1000:,.1f} TFLOP/s",
                "time": f"{compute_ms:,.2f} ms",
                "bar": compute_ms / longer,
                "bounds": compute_bound,
            },
        ],
        "caption": f"The step takes the longer of the two{overhead}: "
        f"{(step.end_ns - step.start_ns) / NS_PER_MS:,.2f} ms. {lesson}",
    }


def _abridged(numbers: Sequence[int], count: int, head: int = 4, tail: int = 2) -> list[str]:
    """The first and last few of `count` numbers, of which `numbers` may hold only the first."""
    if len(numbers) < count:
        return [*map(str, numbers[:head]), "…"]
    if count <= head + tail + 1:
        return list(map(str, numbers))
    return [*map(str, numbers[:head]), "…", *map(str, numbers[count - tail :])]


def _ragged(run: Run, step: Step, tables: batch.Tables, execution: Execution | None) -> Json:
    ragged = ragged_batch(step, tables, execution.token_ids_of if execution else None)
    groups = []
    for index, request in enumerate(ragged.requests[: batch.MOST_REQUESTS_SHOWN]):
        rows, table = ragged.rows(index), ragged.block_tables[index]
        count = rows.stop - rows.start
        positions = _abridged(ragged.positions[rows].tolist(), count)
        ids = ["·"] * len(positions)
        if ragged.token_ids is not None:
            ids = _abridged(ragged.token_ids[rows].tolist(), count)
        groups.append(
            batch.label(run, request)
            | {
                "ids": ids,
                "positions": positions,
                "bounds": [rows.stop] if index else [0, rows.stop],
            }
            | {"table": _abridged(table[:1000], len(table), head=12)}
        )
    return {
        "groups": groups,
        "more": batch.more_requests(len(ragged.requests)),
    }


def _outputs(run: Run, attempts: list[Execution]) -> Json:
    first, second = attempts
    served = [request for request in range(len(run.traffic)) if request not in run.rejected]
    greedy = [request for request in served if first.sampling[request].greedy]
    unsteady = [request for request in greedy if first.outputs[request] != second.outputs[request]]
    names = words.listed([batch.label(run, request)["name"] for request in unsteady or greedy])
    if unsteady:
        caption = (
            f"Greedy, yet different in the two runs: {names}. The first request's settings leaked."
        )
    elif greedy:
        caption = (
            f"Greedy, and so the same in both runs: {names}. Requests with no seed draw afresh."
        )
    else:
        caption = "No request here is greedy; with three or more, the third is."
    rows = []
    for request in sorted({*served[:MOST_OUTPUTS_SHOWN], *unsteady[:1]}):
        pairs = list(zip(first.outputs[request], second.outputs[request], strict=True))
        same = first.outputs[request] == second.outputs[request]
        rows.append(
            batch.label(run, request)
            | {"settings": first.sampling[request].label, "broken": request in unsteady}
            | {
                "verdict": "the same" if same else "different",
                "cut": len(pairs) > MOST_TOKENS_SHOWN,
            }
            | {
                "tokens": [
                    {"a": a, "b": b, "differs": a != b} for a, b in pairs[:MOST_TOKENS_SHOWN]
                ]
            }
        )
    return {"rows": rows, "caption": caption, "broken": bool(unsteady)}
