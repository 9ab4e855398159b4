"""The figures of merit of one run. docs/model.md defines each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import compress, repeat
from operator import add, le, mul, sub, truediv
from typing import Any

from batchlab.core.inputs.overrides import Overrides
from batchlab.core.inputs.traffic import NS_PER_MS, NS_PER_S
from batchlab.core.results.distribution import Distribution, Listed, Summary, of_gaps
from batchlab.core.simulator.run import Run, Served
from batchlab.core.simulator.timing import Drafts, Load


@dataclass(frozen=True)
class Result:
    """How one side did. The names are those of `batchlab compare --json`."""

    steps: int
    duration_ms: float
    completed: int
    rejected: int
    preemptions: int
    output_tokens: int
    throughput_tok_s: float | None
    slot_steps: dict[str, int]
    slot_utilization: float | None
    compute_utilization: float | None
    bandwidth_utilization: float | None
    wait_ms: Summary
    ttft_ms: Summary
    tpot_ms: Summary
    itl_ms: Summary
    latency_ms: Summary
    goodput: float | None
    cached_tokens: int
    client_wait_ms: Summary
    drafts_checked: int
    drafts_accepted: int
    label: str = field(default="", compare=False)
    options: Overrides | None = field(default=None, compare=False)  # None without `a` and `b`.

    def to_dict(self) -> dict[str, Any]:
        left_out = ("label", "options") if self.options is None else ()
        return {name: value for name, value in asdict(self).items() if name not in left_out}


def padding_share(result: Result) -> float | None:
    """The share of all slot-steps that finished requests held."""
    total = sum(result.slot_steps.values())
    return result.slot_steps["padding"] / total if total else None


def accepted_share(result: Result) -> float | None:
    return result.drafts_accepted / result.drafts_checked if result.drafts_checked else None


def _of_served(run: Served, column: Sequence[Any]) -> Iterable[int]:
    """A column by request id, without the requests that were rejected."""
    return [v for r, v in enumerate(column) if r not in run.rejected] if run.rejected else column


def distributions(run: Served) -> Iterator[tuple[str, Distribution]]:
    """One at a time, each with its name in a `Result`, since they are large in a large run."""
    served = partial(_of_served, run)

    def since_arrival(times_ns: Sequence[int | None]) -> Listed:
        return Listed(map(sub, served(times_ns), served(run.sent_ns)))

    yield "wait_ms", since_arrival(run.start_ns)
    yield "ttft_ms", since_arrival(run.first_token_ns)
    spans = map(sub, served(run.finish_ns), served(run.first_token_ns))
    gaps = [output - 1 for output in served(run.traffic.output_tokens)]
    yield "tpot_ms", Listed(map(truediv, compress(spans, gaps), filter(None, gaps)))
    yield "itl_ms", of_gaps(run.gaps)
    yield "latency_ms", since_arrival(run.finish_ns)


def measure(run: Served, label: str = "", options: Overrides | None = None) -> Result:
    gpu, outputs, replicas = run.scenario.deployment, run.traffic.output_tokens, run.replicas
    loads = list(map(_total_load, replicas))
    load, checked = Load(*map(sum, zip(*loads, strict=True))), _in_checks(run, "checked")
    flops, moved = run.timing.flops(load, Drafts(checked)), sum(map(_total_bytes, replicas, loads))
    output_tokens = sum(outputs) - sum(outputs[request] for request in run.rejected)
    spreads: dict[str, Any] = {name: each.summary() for name, each in distributions(run)}
    return Result(
        steps=run.steps,
        duration_ms=run.duration_ns / NS_PER_MS,
        completed=len(run.traffic) - len(run.rejected),
        rejected=len(run.rejected),
        preemptions=sum(len(each.evictions) for each in replicas),
        output_tokens=output_tokens,
        throughput_tok_s=output_tokens * NS_PER_S / run.duration_ns if run.duration_ns else None,
        **_of_slots(run, run.scenario.slots, load.requests),
        compute_utilization=_share_of(run, flops / gpu.flops_per_ns),
        bandwidth_utilization=_share_of(run, moved / gpu.bytes_per_ns),
        **spreads,
        goodput=goodput(run),
        cached_tokens=sum(map(_cached_tokens, replicas)),
        client_wait_ms=_client_wait(run),
        drafts_checked=checked,
        drafts_accepted=_in_checks(run, "accepted"),
        label=label,
        options=options,
    )


def _in_checks(run: Served, column: str) -> int:
    return sum(sum(each.checks.column(column)) for each in run.replicas if each.checks)


def with_more_slots(result: Result, run: Served, slots: int) -> Result:
    """The same schedule, had there been this many slots."""
    busy = result.slot_steps["prefill"] + result.slot_steps["generating"]
    return replace(result, **_of_slots(run, slots, busy))


def goodput(run: Served) -> float | None:
    """The share of all requests that meet both targets. A rejected one does not."""
    return sum(map(all, targets_met(run))) / len(run.traffic) if run.traffic else None


def targets_met(run: Served) -> Iterator[tuple[bool, bool]]:
    """For each request that was served: whether it met the TTFT target, and the TPOT target."""
    scenario, traffic = run.scenario, run.traffic
    ttft_ns, tpot_ns = (
        round(ms * NS_PER_MS) for ms in (scenario.ttft_target, scenario.tpot_target)
    )
    columns = run.sent_ns, run.first_token_ns, run.finish_ns, traffic.output_tokens
    sent, firsts, lasts, outputs = (_of_served(run, column) for column in columns)
    allowed_ns = map(mul, repeat(tpot_ns), map(sub, outputs, repeat(1)))
    in_time = map(le, map(sub, firsts, sent), repeat(ttft_ns))
    return zip(in_time, map(le, map(sub, lasts, firsts), allowed_ns), strict=True)


def _client_wait(run: Served) -> Summary:
    if not run.scenario.concurrency:
        return Summary(*[0.0 if run.steps else None] * 5)
    waits = enumerate(map(sub, run.sent_ns, run.traffic.arrival_ns))
    return Listed(wait for request, wait in waits if request not in run.rejected).summary()


def _cached_tokens(run: Run) -> int:
    """The hits at each request's first admission."""
    return sum(stay.cached for stay in run.stays if not stay.recomputes) if run.caches else 0


def _of_slots(run: Served, slots: int, busy: int) -> dict[str, Any]:
    prefills = sum(len(each.pieces) for each in run.replicas)
    counts = {"prefill": prefills, "generating": busy - prefills, "stalled": 0, "padding": 0}
    for column in (each.stretches.column for each in run.replicas):
        for state in (state for state in ("stalled", "padding") if any(column(state))):
            counts[state] += sum(map(mul, column("steps"), column(state)))
    return {
        "slot_steps": counts | {"idle": run.steps * slots - sum(counts.values())},
        "slot_utilization": _share_of(run, sum(map(_busy_slot_ns, run.replicas)) / slots),
    }


def _share_of(run: Served, ideal_ns: float) -> float | None:
    whole_ns = run.duration_ns * run.scenario.replicas
    return min(ideal_ns, whole_ns) / whole_ns if whole_ns else None


def _busy_slot_ns(run: Run) -> int:
    column = run.stretches.column
    lengths_ns = map(sub, column("end_ns"), column("start_ns"))
    return sum(map(mul, lengths_ns, map(add, column("decodes"), column("prefills"))))


def _total_load(run: Run) -> Load:
    """The loads of all steps added up."""
    stretch, piece = run.stretches.column, run.pieces.column
    steps, decodes, first, growth = map(stretch, ("steps", "decodes", "context", "growth"))
    decoded, grown = sum(map(mul, steps, decodes)), list(map(mul, steps, growth))
    context = sum(map(mul, steps, first)) + (sum(map(mul, grown, steps)) - sum(grown)) // 2
    prefilled, pairs = run.window.attention_in_all(piece("cached"), piece("tokens"))
    tokens = decoded + _in_checks(run, "checked") + sum(piece("tokens"))
    pairs += _in_checks(run, "pairs") or context
    return Load(decoded + len(run.pieces), tokens, context + prefilled, pairs)


def _total_bytes(run: Run, load: Load) -> int:
    timing = run.timing
    sizes = run.step_sizes if timing.expert_bytes else {1: run.steps}
    weights = sum(steps * timing.weights_read(tokens) for tokens, steps in sizes.items())
    return round(weights + timing.bytes_per_context * load.context)
