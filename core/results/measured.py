"""A real run beside its simulation: what happened, and how far off the simulation is."""

from collections.abc import Sequence
from itertools import compress
from operator import add, sub, truediv
from statistics import fmean
from typing import NamedTuple

from batchlab.core import words
from batchlab.core.errors import InputError, OptionError
from batchlab.core.inputs.limits import Limits
from batchlab.core.inputs.traffic import NS_PER_MS, Trace
from batchlab.core.scenarios.scenario import Scenario, mean_lengths
from batchlab.core.simulator.run import Served
from batchlab.core.simulator.run_size import traffic_within
from batchlab.core.simulator.simulate import simulate


class Measured(NamedTuple):
    """By request id, on the clock of a run of the same scenario."""

    arrival_ns: Sequence[int]
    first_token_ns: Sequence[int]
    finish_ns: Sequence[int]


class Figures(NamedTuple):
    """A run's duration, and three means over its requests."""

    duration_ms: float | None  # This and the latency may be missing from a summary.
    ttft_ms: float
    tpot_ms: float | None  # None if no answer has a second token.
    latency_ms: float | None


FIGURE_NAMES = ("Duration", "Mean TTFT", "Mean TPOT", "Mean latency")


class Errors(NamedTuple):
    measured: Figures
    simulated: Figures

    @property
    def relative(self) -> dict[str, float]:
        """By the figure's name. Above 0, the simulation is the slower."""
        rows = zip(FIGURE_NAMES, self.measured, self.simulated, strict=True)
        return {name: ours / real - 1 for name, real, ours in rows if real and ours is not None}

    def text(self, name: str) -> str:
        error = self.relative.get(name)
        return words.NO_VALUE if error is None else f"{error:+.1%}".replace("-", "−")


def is_measured(scenario: Scenario) -> bool:
    """Under another load, or repeated, the file's times are no longer those of this traffic."""
    trace = scenario.trace
    if not (trace and trace.is_measured):
        return False
    return scenario.repeat == 1 and (scenario.load == 1 or not trace.has_times)


def measured_times(scenario: Scenario) -> Measured:
    trace, arrivals = measured_trace(scenario), scenario.traffic().arrival_ns
    firsts, lasts = (list(map(add, arrivals, each)) for each in (trace.ttft_ns, trace.latency_ns))
    return Measured(arrivals, firsts, lasts)


def simulated(scenario: Scenario, limits: Limits) -> Served:
    """A real server batches continuously."""
    return simulate(scenario, "continuous", traffic_within(scenario, limits), limits)


def errors_of(run: Served) -> Errors:
    """Over the requests that the run served."""
    trace, traffic = measured_trace(run.scenario), run.traffic
    served = [request for request in range(len(traffic)) if request not in run.rejected]
    if not served:
        why = next(iter(run.rejected.values()), "")
        raise InputError(
            f"No request was served{why and '. The first was rejected because '}{why}."
        )

    weights = _weights(run.scenario, len(served))

    def figures(sent_ns: Sequence[int], *times_ns: Sequence[int | None]) -> Figures:
        sent, firsts, lasts = ([each[r] or 0 for r in served] for each in (sent_ns, *times_ns))
        gaps = [traffic.output_tokens[request] - 1 for request in served]
        tpots = map(truediv, compress(map(sub, lasts, firsts), gaps), filter(None, gaps))
        tpot = fmean(tpots, list(compress(weights, gaps))) / NS_PER_MS if any(gaps) else None
        ttft, latency = (fmean(map(sub, t, sent), weights) / NS_PER_MS for t in (firsts, lasts))
        return Figures(max(lasts) / NS_PER_MS, ttft, tpot, latency)

    ours = figures(run.sent_ns, run.first_token_ns, run.finish_ns)
    if trace.summary:  # Its requests are made up, and may be fewer than the real ones.
        return Errors(Figures._make(trace.summary), ours._replace(duration_ms=None))
    return Errors(figures(*measured_times(run.scenario)), ours)


def _weights(scenario: Scenario, requests: int) -> list[float]:
    """The clients' first requests queue behind each other, and their last ones meet a server that
    is emptying. So only those between stand for the requests that were not made up."""
    ends, whole = [1.0] * scenario.concurrency, measured_trace(scenario).stands_for
    if (between := requests - 2 * len(ends)) <= 0 or whole <= requests:
        return [1.0] * requests
    return [*ends, *[(whole - 2 * len(ends)) / between] * between, *ends]


def measured_trace(scenario: Scenario) -> Trace:
    if not (trace := scenario.trace):
        raise OptionError("There is no trace, so there is no real run to compare.", ("trace",))
    if not trace.is_measured:
        lack = (
            f"{trace.name} has no measured times. It needs columns such as first_token_s and "
            "last_token_s, or ttft_ms and latency_ms."
        )
        raise OptionError(trace.measured_note or lack, ("trace",))
    if not is_measured(scenario):
        name = "load" if scenario.repeat == 1 else "repeat"
        raise OptionError(f"{name} must be 1, since the times were measured at that.", (name,))
    return trace


def load_of(scenario: Scenario) -> str:
    """What sets a run apart from others of its server."""
    trace, (prompt, output) = measured_trace(scenario), mean_lengths(scenario)
    clients = [words.counted(scenario.concurrency, "client")] if scenario.concurrency else []
    rate = [f"{trace.rate_per_s:g} a second"] if trace.rate_per_s else []
    load = " and ".join(clients + rate) or trace.name
    return f"{load}, {prompt:,.0f} in, {output:,.0f} out"
