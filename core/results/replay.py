"""The scenario that comes nearest to a real run: what its file says, and what must be assumed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import compress
from operator import add
from statistics import median
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.inputs.traffic import NS_PER_MS, Trace
from batchlab.core.results.measured import measured_trace
from batchlab.core.scenarios.precedence import RIVALS
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.rejection import prefill_limit

MOST_RUNS = 64
COLD = 10  # Times the median TTFT.


class Replay(NamedTuple):
    scenario: Scenario  # Of the trace's own run.
    others: tuple[Scenario, ...]  # The same server at the other loads.
    options: dict[str, Value]  # Those of the server that were taken from the file, or assumed.
    notes: list[str]

    @property
    def runs(self) -> tuple[Scenario, ...]:
        return (*self.others, self.scenario)


def together(runs: Sequence[Trace]) -> Trace:
    """Runs of one server as one trace: the last, with the others beside it."""
    if len(runs) > MOST_RUNS:
        raise InputError(f"There are {len(runs):,} runs, but a fit takes at most {MOST_RUNS}.")
    stated: dict[str, tuple[str | int, str]] = {}
    for run in runs:
        if runs[1:] and not run.is_measured:
            raise InputError(f"{run.name}: {run.measured_note or 'It has no measured times.'}")
        for option, value in run.stated:
            first, where = stated.setdefault(option, (value, run.name))
            if first != value:
                raise InputError(
                    f"The runs must be of one server, but {where} has {option}={first} and "
                    f"{run.name} has {value}."
                )
    agreed = tuple((option, value) for option, (value, _) in stated.items())
    return replace(runs[-1], stated=agreed, others=tuple(runs[:-1]))


def stated_options(trace: Trace, given: Mapping[str, object]) -> dict[str, Value]:
    """What the file says of its server, where nothing else was given."""
    return {n: v for n, v in trace.stated if n not in given and RIVALS.get(n) not in given}


def replay_of(scenario: Scenario) -> Replay:
    """The lower side's server. What was not given is taken from the file, or else assumed."""
    scenario = scenario.sides[1].scenario
    trace, given = measured_trace(scenario), {**PRESETS[scenario.preset].options, **scenario.given}
    stated = stated_options(trace, given)
    assumed = _assumed(scenario.replace(**stated), {*given, *stated}, (*trace.others, trace))
    options = stated | assumed | ({} if "timing" in given else {"timing": "calibrated"})
    server, notes = scenario.replace(**options), []

    held = {n: v for n, v in trace.stated if str(getattr(server, n)) == str(v)}
    clients = {"concurrency": trace.concurrency} if trace.concurrency and not trace.others else {}
    if taken := held | ({} if server.concurrency else clients):
        notes.append(f"Taken from the file: {_as_text(taken)}.")
    if overruled := {name: value for name, value in trace.stated if name not in held}:
        notes.append(f"The file says {_as_text(overruled)}, but what was given counts.")
    if trace.model_id and "model" in assumed:
        notes.append(f"{quoted(trace.model_id, 80)} is no built-in model; give its config.json.")
    if assumed:
        notes.append(f"Assumed, as the file does not say: {_as_text(assumed)}.")
    if any(run.concurrency for run in (*trace.others, trace)) and trace.others:
        server = server.replace(concurrency=0)  # One value cannot stand for every load.
    *others, own = (_of_run(server, run, notes) for run in (*trace.others, trace))
    return Replay(own, tuple(others), options, [*filter(None, dict.fromkeys(notes))])


def _assumed(scenario: Scenario, known: set[str], runs: Sequence[Trace]) -> dict[str, Value]:
    engine = scenario.engine if "engine" in known else "vllm"
    server = scenario.replace(engine=engine, slots=1)
    # Whoever measures so many clients has given the server as many slots.
    slots = max(
        ENGINES[engine].slots_on(server.deployment.gpu), *(r.concurrency or 0 for r in runs)
    )
    slots = min(slots, int(OPTIONS["slots"].high), server.token_budget or slots)
    usual: dict[str, Value] = {"engine": engine, "slots": slots}
    usual |= {"model": str(scenario.model), "gpu": scenario.gpu}
    longest = max(max(map(add, run.prompt_tokens, run.output_tokens)) for run in runs)
    if server.split_prompts == "no" and 0 < prefill_limit(server) < longest - 1:
        usual["split_prompts"] = "yes"  # Or the real server could not have served it.
    return {name: value for name, value in usual.items() if name not in known}


def _of_run(server: Scenario, trace: Trace, notes: list[str]) -> Scenario:
    """The client's limit is no part of the server, so it is here and not among its options."""
    clients = server.concurrency or trace.concurrency or 0
    run = server.replace(trace=trace, concurrency=clients)
    notes += [trace.measured_note, *trace.ignored]
    if trace.summary:
        return run
    if not trace.has_times:
        pace = f"at {run.rate:g} a second" if run.rate else "all at once"
        most = f", but at most {clients:,} at a time" if clients else ""
        notes.append(f"With no arrival times, requests are taken to be sent {pace}{most}.")
        trace = _sent_in_turn(run, trace)
    return run.replace(trace=_without_a_cold_start(trace, notes))


def _sent_in_turn(scenario: Scenario, trace: Trace) -> Trace:
    """The trace with arrivals. A client that limits concurrency waits for a request to end."""
    arrivals, ends = [], list[int]()
    due = trace.traffic(trace.rows, 0, scenario.rate, scenario.seed).arrival_ns
    for due_ns, latency_ns in zip(due, trace.latency_ns, strict=True):
        arrivals.append(max(due_ns, heappop(ends) if 0 < scenario.concurrency == len(ends) else 0))
        heappush(ends, arrivals[-1] + latency_ns)
    return replace(trace, arrival_ns=tuple(arrivals))


def _without_a_cold_start(trace: Trace, notes: list[str]) -> Trace:
    """The first request may wait while the server compiles its kernels, and others with it."""
    if not (arrivals := trace.arrival_ns):
        return trace
    ttfts, prompts = trace.ttft_ns, trace.prompt_tokens
    first = arrivals.index(min(arrivals))
    usual_ns = median(ttfts) * max(1, prompts[first] / median(prompts))
    if ttfts[first] <= COLD * usual_ns:
        return trace
    warm_ns = arrivals[first] + ttfts[first]
    kept = [
        at >= warm_ns or ttft <= COLD * usual_ns for at, ttft in zip(arrivals, ttfts, strict=True)
    ]
    notes.append(
        f"Left out {words.counted(kept.count(False), 'request')} as a cold start: the very first "
        f"token took {words.duration(ttfts[first] / NS_PER_MS)}."
    )
    columns = ("prompt_tokens", "output_tokens", "arrival_ns", "ttft_ns", "latency_ns", "prefixes")
    return replace(trace, **{n: tuple(compress(getattr(trace, n), kept)) for n in columns})  # type: ignore[arg-type]


def _as_text(options: Mapping[str, Value]) -> str:
    return words.listed([f"{name}={value}" for name, value in options.items()], most=12)
