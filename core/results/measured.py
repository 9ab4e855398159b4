"""A real run beside its simulation: what happened, how to replay it, and how far off that is."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from operator import add
from statistics import fmean
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.errors import InputError, OptionError, quoted
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.inputs.traffic import NS_PER_MS, Trace
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Run

# Later releases of a model that keep its shape count as the same.
_MODEL_IDS = {
    "llama-3-8b": r"llama.?3([._]1)?-8b",
    "llama-3-70b": r"llama.?3([._][13])?-70b",
    "llama-2-7b": r"llama.?2-7b",
    "mistral-7b": r"mistral-7b",
    "qwen2.5-7b": r"qwen2[._]5-7b",
    "qwen3-32b": r"qwen3-32b",
}
_WIDTHS = {8: r"fp8|int8|w8a", 4: r"awq|gptq|int4|fp4|w4a|4bit"}


class Measured(NamedTuple):
    """By request id, on the clock of a run of the same scenario."""

    arrival_ns: Sequence[int]
    first_token_ns: Sequence[int]
    finish_ns: Sequence[int]


class Figures(NamedTuple):
    """A run's duration, and three means over its requests."""

    duration_ms: float
    ttft_ms: float
    tpot_ms: float | None  # None if no answer has a second token.
    latency_ms: float


FIGURE_NAMES = ("Duration", "Mean TTFT", "Mean TPOT", "Mean latency")


class Errors(NamedTuple):
    measured: Figures
    simulated: Figures

    @property
    def relative(self) -> dict[str, float]:
        """By the figure's name. Above 0, the simulation is the slower."""
        rows = zip(FIGURE_NAMES, self.measured, self.simulated, strict=True)
        return {name: ours / real - 1 for name, real, ours in rows if real and ours is not None}


class Replay(NamedTuple):
    """The scenario that comes nearest to the real run."""

    scenario: Scenario
    options: dict[str, Value]  # Those that were taken from the file, or assumed.
    notes: list[str]


def is_measured(scenario: Scenario) -> bool:
    """Under another load, or repeated, the file's times are no longer those of this traffic."""
    trace = scenario.trace
    if not (trace and trace.ttft_ns):
        return False
    return scenario.repeat == 1 and (scenario.load == 1 or not trace.has_times)


def measured_times(scenario: Scenario) -> Measured:
    trace, arrivals = _measured_trace(scenario), scenario.traffic().arrival_ns
    firsts, lasts = (list(map(add, arrivals, each)) for each in (trace.ttft_ns, trace.latency_ns))
    return Measured(arrivals, firsts, lasts)


def errors_of(run: Run) -> Errors:
    """Over the requests that the run served."""
    trace, traffic = _measured_trace(run.scenario), run.traffic
    arrivals, outputs = traffic.arrival_ns, traffic.output_tokens
    served = [request for request in range(len(traffic)) if request not in run.rejected]
    if not served:
        why = next(iter(run.rejected.values()), "")
        raise InputError(
            f"No request was served{why and '. The first was rejected because '}{why}."
        )

    def figures(ttft_ns: Callable[[int], int], latency_ns: Callable[[int], int]) -> Figures:
        tpots = [(latency_ns(r) - ttft_ns(r)) / (outputs[r] - 1) for r in served if outputs[r] > 1]
        return Figures(
            max(arrivals[r] + latency_ns(r) for r in served) / NS_PER_MS,
            fmean(map(ttft_ns, served)) / NS_PER_MS,
            fmean(tpots) / NS_PER_MS if tpots else None,
            fmean(map(latency_ns, served)) / NS_PER_MS,
        )

    def since_arrival(times_ns: Sequence[int | None]) -> Callable[[int], int]:
        return lambda request: (times_ns[request] or 0) - arrivals[request]

    return Errors(
        figures(trace.ttft_ns.__getitem__, trace.latency_ns.__getitem__),
        figures(since_arrival(run.first_token_ns), since_arrival(run.finish_ns)),
    )


def replay_of(scenario: Scenario) -> Replay:
    """The lower side's server. What was not given is taken from the file, or else assumed."""
    scenario = scenario.sides[1].scenario
    trace, given = _measured_trace(scenario), {*scenario.given, *PRESETS[scenario.preset].options}
    stated = {name: value for name, value in _stated_by(trace).items() if name not in given}
    engine = scenario.engine if "engine" in given else "vllm"
    slots = ENGINES[engine].slots_on(scenario.deployment.gpu)
    usual: dict[str, Value] = {"engine": engine, "slots": slots}
    usual |= {"model": str(scenario.model), "gpu": scenario.gpu}
    assumed = {name: value for name, value in usual.items() if name not in {*given, *stated}}
    for options in (stated, assumed):
        if "slots" in options and scenario.token_budget:
            options["slots"] = min(int(options["slots"]), scenario.token_budget)
    options = stated | assumed | ({} if "timing" in given else {"timing": "calibrated"})

    notes = [trace.measured_note]
    if stated:
        notes.append(f"Taken from the file: {_as_text(stated)}.")
    if trace.model_id and "model" in assumed:
        notes.append(f"{quoted(trace.model_id, 80)} is no built-in model; give its config.json.")
    if assumed:
        notes.append(f"Assumed, as the file does not say: {_as_text(assumed)}.")
    if not trace.has_times:
        pace = f"at {scenario.rate:g} a second" if scenario.rate else "all at once"
        most = f", but at most {trace.concurrency:,} at a time" if trace.concurrency else ""
        notes.append(f"With no arrival times, requests are taken to be sent {pace}{most}.")
        trace = _sent_in_turn(scenario, trace)
    return Replay(scenario.replace(**options, trace=trace), options, notes)


def _measured_trace(scenario: Scenario) -> Trace:
    if not (trace := scenario.trace):
        raise OptionError("There is no trace, so there is no real run to compare.", ("trace",))
    if not trace.ttft_ns:
        lack = (
            "The trace has no measured times. It needs columns such as first_token_s and "
            "last_token_s, or ttft_ms and latency_ms; vllm bench serve needs --save-detailed."
        )
        raise OptionError(trace.measured_note or lack, ("trace",))
    if not is_measured(scenario):
        name = "load" if scenario.repeat == 1 else "repeat"
        raise OptionError(f"{name} must be 1, since the times were measured at that.", (name,))
    return trace


def _stated_by(trace: Trace) -> dict[str, Value]:
    stated: dict[str, Value] = {}
    name = trace.model_id.lower()
    for model, pattern in _MODEL_IDS.items():
        if re.search(pattern, name):
            stated["model"] = model
    if widths := [bits for bits, mark in _WIDTHS.items() if re.search(mark, name)]:
        stated["weight_bits"] = widths[0]
    if trace.concurrency:
        stated["slots"] = min(trace.concurrency, int(OPTIONS["slots"].high))
    return stated


def _sent_in_turn(scenario: Scenario, trace: Trace) -> Trace:
    """The trace with arrivals. A client that limits concurrency waits for a request to end."""
    arrivals, ends = [], list[int]()
    due = trace.traffic(trace.rows, 0, scenario.rate, scenario.seed).arrival_ns
    for due_ns, latency_ns in zip(due, trace.latency_ns, strict=True):
        arrivals.append(max(due_ns, heappop(ends) if len(ends) == trace.concurrency else 0))
        heappush(ends, arrivals[-1] + latency_ns)
    return replace(trace, arrival_ns=tuple(arrivals))


def _as_text(options: dict[str, Value]) -> str:
    return words.listed([f"{name}={value}" for name, value in options.items()])
