"""A scenario: every option, checked and resolved."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.hardware import Deployment, Model
from batchlab.core.inputs.listed import read_listed
from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import GPU_FIGURES, OPTIONS, SIDE_OPTIONS, TIMING_CONSTANTS
from batchlab.core.inputs.overrides import Overrides, in_side, overrides_text, read_overrides
from batchlab.core.inputs.own_scheduler import OwnScheduler
from batchlab.core.inputs.presets import PRESETS, Listed
from batchlab.core.inputs.traffic import Trace, Traffic, generate, listed_traffic
from batchlab.core.scenarios.files import opened
from batchlab.core.scenarios.gpu_memory import deployment_of
from batchlab.core.scenarios.precedence import RIVALS, overlaid, parse_option, resolved
from batchlab.core.words import counted

_LENGTH_OPTIONS = ("prompt_mean", "output_mean", "spread")
SHAPE_OF_TRAFFIC = ("rate", "requests", *_LENGTH_OPTIONS)
# For these, None means that the option is not given, and `to_dict` then leaves it out.
_MAY_BE_NONE = {"columns", "listed", "kv_tokens", "scheduler", "a", "b"}


class Setup(NamedTuple):
    """What one side of a comparison runs on."""

    key: str  # Its name in the JSON: static or continuous, or else a or b.
    batching: str
    scenario: "Scenario"

    @property
    def scheduler(self) -> str | OwnScheduler:
        """Static batching always follows its own rule."""
        return self.scenario.scheduler if self.batching == "continuous" else "engine"

    @property
    def why_no_cache(self) -> str:
        """Why prefix caching would have no effect on this side; empty if it would."""
        engine = ENGINES[self.scenario.engine]
        if self.batching == "static":
            return "static batching reserves each request's memory"
        if engine.memory != "grow":
            return f"{engine.label} reserves each request's memory"
        if engine.prefill_first and self.scheduler == "engine":
            return f"{engine.label}'s own cache is not simulated"
        return ""

    @property
    def caches(self) -> bool:
        return self.scenario.prefix_caching == "yes" and not self.why_no_cache

    @property
    def why_no_split(self) -> str:
        """Why no replica could only prefill on this side; empty if one could."""
        engine = ENGINES[self.scenario.engine]
        if self.batching == "static" or engine.memory != "grow":
            return self.why_no_cache
        if engine.prefill_first and self.scheduler == "engine":
            return f"{engine.label}'s own rule is not simulated with prefill apart"
        return ""

    @property
    def prefill_replicas(self) -> int:
        asked = self.scenario.prefill_replicas
        return asked if asked and not self.why_no_split else 0

    @property
    def has_own_code(self) -> bool:
        router = self.scenario.router if self.scenario.replicas > 1 else ""
        return not (isinstance(self.scheduler, str) and isinstance(router, str))

    @property
    def unused(self) -> dict[str, str]:
        """The options of the server that have no effect on this side, each with the reason."""
        server, unused = self.scenario, {}
        if self.batching == "static":
            unused["scheduler"] = "static batching follows its own rule"
        else:
            unused["batch_wait_ms"] = "only static batching waits for a batch"
        if self.why_no_cache:
            unused["prefix_caching"] = self.why_no_cache
        if not (server.chunk or server.token_budget):
            unused["split_prompts"] = "there is no chunk or token budget to split them"
        if server.timing != "calibrated":
            constants = (*TIMING_CONSTANTS, "link_gb_s")
            unused |= dict.fromkeys(constants, "the timing is not calibrated")
        if server.gpus == 1:
            unused["link_gb_s"] = "there is only one GPU"
        if self.prefill_replicas:
            unused.pop("link_gb_s", None)
        if not server.draft_tokens:
            unused |= dict.fromkeys(("acceptance", "draft_cost"), "there are no drafts")
        if server.replicas == 1:
            unused |= dict.fromkeys(("router", "prefill_replicas"), "there is only one replica")
        elif self.why_no_split:
            unused["prefill_replicas"] = self.why_no_split
        return unused


@dataclass(frozen=True, init=False, repr=False)
class Scenario:
    """What to simulate. Takes any option by name, as in `Scenario(preset="chat", slots=128)`.

    Later wins: the defaults, the preset, an engine that was named, the options that were given.
    `a` and `b` each override some of those for one side, as in `Scenario(a="chunk:0")`.
    A trace, a scheduler or a model that is given as a path is read at once, and not again.
    """

    preset: str
    slots: int
    seed: int
    chunk: int
    requests: int
    rate: float
    concurrency: int
    prompt_mean: float
    output_mean: float
    spread: float
    shared_prefix: int
    prefix_groups: int
    trace: Trace | None
    columns: str | None
    load: float
    repeat: int
    listed: str | None
    engine: str
    token_budget: int
    split_prompts: str
    block_size: int
    kv_blocks: int
    kv_tokens: int | None
    prefix_caching: str
    max_output: int
    batch_wait_ms: float
    scheduler: str | OwnScheduler
    draft_tokens: int
    acceptance: float
    draft_cost: float
    replicas: int
    router: str | OwnScheduler
    prefill_replicas: int
    timing: str
    overhead_ms: float
    bandwidth_share: float
    peak_share: float
    request_overhead_ms: float
    request_delay_ms: float
    fitted_batch: float
    model: str | Model
    weight_bits: int
    kv_bits: int
    gpu: str
    gpu_gb: float
    gpu_gb_s: float
    gpu_tflop_s: float
    gpus: int
    link_gb_s: float
    ttft_target: float
    tpot_target: float
    a: str | None
    b: str | None
    _sides: tuple[Setup, ...]
    _given: dict[str, Value] = field(compare=False)
    _overrides: dict[str, Overrides] = field(compare=False)  # Text could not hold a function.

    def __init__(self, **options: Any) -> None:
        source = options.pop("trace", None)
        given: dict[str, Value] = {}
        overrides: dict[str, Overrides] = {}
        for name, raw in options.items():
            if name in ("a", "b") and raw is not None:
                overrides[name] = read_overrides(name, raw, opened) or {"batching": "continuous"}
                given[name] = overrides_text(overrides[name])
            elif raw is not None or name not in _MAY_BE_NONE:
                given[name] = parse_option(name, opened(name, raw))
        _check_rivals([*given, "trace"] if source is not None else [*given])
        values = resolved(given, must_run=not overrides)
        values["trace"] = trace = _trace_from(source, given.get("requests"), values["columns"])
        self.__dict__.update(values, _given=given, _overrides=overrides, _sides=())
        if trace:
            self.__dict__["requests"] = min(int(given.get("requests", trace.rows)), trace.rows)
            if trace.rate_per_s is not None and "rate" not in given:
                self.__dict__["rate"] = OPTIONS["rate"].parse(trace.rate_per_s)
        elif listed := self._listed():
            self.__dict__["requests"] = len(listed)
        if overrides:
            self.__dict__["_sides"] = (self._side("a"), self._side("b"))
        elif trace and trace.prefix_fault and self.sides[1].caches:
            raise OptionError(trace.prefix_fault, ("prefix_caching", "trace"))

    def __repr__(self) -> str:
        options = {**self._given, "trace": self.trace.name} if self.trace else self._given
        return f"Scenario({', '.join(f'{name}={value!r}' for name, value in options.items())})"

    @property
    def given(self) -> dict[str, Value]:
        """The options that were given, the trace aside."""
        return dict(self._given)

    @property
    def deployment(self) -> Deployment:
        """The model on its GPUs, with the sizes and speeds that follow."""
        return _deployment(*_values_of_a_deployment(self))

    @property
    def requests_in_all(self) -> int:
        """With a trace's repeats."""
        return self.requests * self.repeat if self.trace else self.requests

    @property
    def has_own_sides(self) -> bool:
        """Whether `a` or `b` was given. If not, static batching is compared with continuous."""
        return bool(self._sides)

    @property
    def sides(self) -> tuple[Setup, ...]:
        """The upper side, then the lower."""
        return self._sides or tuple(Setup(each, each, self) for each in ("static", "continuous"))

    def overrides(self, side: str) -> Overrides:
        return dict(self._overrides.get(side, {}))

    def replace(self, **options: Any) -> "Scenario":
        """This scenario with some options given anew."""
        return Scenario(
            **overlaid({**self._given, **self._overrides, "trace": self.trace}, options)
        )

    def to_dict(self) -> dict[str, Any]:
        """The options, resolved, so that they give this scenario again.

        The pool is given in blocks, and a file by its name. A scheduler, `repeat`, and an option
        that takes text, is there only if it was given.
        """
        values = {name: getattr(self, name) for name in OPTIONS if name != "kv_tokens"}
        values["trace"] = self.trace.name if self.trace else None
        values |= {"model": str(self.model), "router": str(self.router)}
        values["scheduler"] = str(self.scheduler) if "scheduler" in self._given else None
        if "repeat" not in self._given:
            del values["repeat"]
        for key, batching, side in self._sides:
            own = {name: value for name, value in side.to_dict().items() if name in SIDE_OPTIONS}
            kept = {n: v for n, v in own.items() if v != values[n] or n in self.overrides(key)}
            values[key] = overrides_text(
                ({"batching": batching} if batching == "static" else {}) | kept
            )
        return {name: v for name, v in values.items() if v or name not in _MAY_BE_NONE}

    def traffic(self) -> Traffic:
        """The requests of both sides. A base step is that of the scenario's own model and GPU."""
        step_ns = self.deployment.base_step_ns
        if self.trace:
            return self.trace.traffic(
                self.requests, step_ns, self.rate, self.seed, self.load, self.repeat
            )
        if listed := self._listed():
            traffic = listed_traffic(listed, step_ns)
        else:
            lengths = self.prompt_mean, self.output_mean, self.spread
            traffic = generate(self.requests, self.rate, *lengths, self.seed)
        return traffic.behind(self.shared_prefix, self.prefix_groups, self.seed)

    @property
    def has_a_fleet(self) -> bool:
        return any(side.scenario.replicas > 1 for side in self.sides)

    def _listed(self) -> tuple[Listed, ...]:
        return read_listed(self.listed) if self.listed else PRESETS[self.preset].listed

    def _side(self, key: str) -> Setup:
        overrides = self.overrides(key)
        batching = str(overrides.pop("batching", "continuous"))
        try:
            return Setup(key, batching, self.replace(a=None, b=None, **overrides))
        except OptionError as error:
            raise in_side(key, error) from None


def unused_options(scenario: Scenario) -> dict[str, str]:
    """The options that have no effect on this scenario, each with the reason."""
    by_upper, by_lower = (side.unused for side in scenario.sides)
    unused = {name: why for name, why in by_lower.items() if name in by_upper}
    if not (scenario.trace and scenario.trace.has_times):
        unused["load"] = "there is no trace with arrival times"
    is_drawn = any(side.scenario.draft_tokens for side in scenario.sides)  # The drafter's luck is.
    if scenario.trace:
        timed = ("rate", *["seed"] * (not is_drawn)) if scenario.trace.has_times else ()
        names = (*_LENGTH_OPTIONS, "shared_prefix", "prefix_groups", *timed)
        return unused | dict.fromkeys(names, "the trace gives the requests")
    unused["repeat"] = "there is no trace"
    if scenario.columns:
        unused["columns"] = "there is no trace"
    if not scenario.shared_prefix:
        unused["prefix_groups"] = "there is no shared prefix"
    if scenario._listed():
        is_drawn |= bool(scenario.shared_prefix and scenario.prefix_groups > 1)
        why = "the requests are your own" if scenario.listed else "this preset lists its requests"
        unused |= dict.fromkeys((*["seed"] * (not is_drawn), *SHAPE_OF_TRAFFIC), why)
    return unused


def cut_note(scenario: Scenario) -> str:
    """Says so if only the start of the trace runs."""
    trace = scenario.trace
    if not trace or (scenario.requests == trace.rows and not trace.is_cut):
        return ""
    return f"Only its first {counted(scenario.requests, 'row')} will run."


_OF_A_DEPLOYMENT = ("model", "gpu", *GPU_FIGURES, "gpus", "weight_bits", "kv_bits")
_values_of_a_deployment = attrgetter(*_OF_A_DEPLOYMENT)


@lru_cache(maxsize=64)
def _deployment(*values: object) -> Deployment:
    """Even a small run asks for it some twenty times."""
    return deployment_of(dict(zip(_OF_A_DEPLOYMENT, values, strict=True)))


def mean_lengths(scenario: Scenario) -> tuple[float, float]:
    """Of a prompt and of an answer, without generating the traffic."""
    prompt, output = scenario.prompt_mean, scenario.output_mean
    if trace := scenario.trace:
        count = min(scenario.requests, len(trace.prompt_tokens)) or 1
        prompt = sum(trace.prompt_tokens[:count]) / count
        output = sum(trace.output_tokens[:count]) / count
    elif listed := scenario._listed():
        prompt = sum(request.prompt_tokens for request in listed) / len(listed)
        output = sum(request.output_tokens for request in listed) / len(listed)
    return prompt + (0 if trace else scenario.shared_prefix), output


def effort(scenario: Scenario) -> int:
    """A rough size of a run, in short requests."""
    prompt, output = mean_lengths(scenario)
    servers = [side.scenario for side in scenario.sides]
    named = sum((prompt + output) / s.scenario.block_size for s in scenario.sides if s.caches)
    pieces = prompt / min(each.chunk or each.token_budget or prompt for each in servers)
    # With drafts or a chosen scheduler, every step is worked out. Otherwise most are skipped.
    called = (
        (pieces + output)
        / 2
        * sum(
            side.scheduler != "engine" or side.scenario.draft_tokens > 0 for side in scenario.sides
        )
    )
    return round(scenario.requests_in_all * (1 + pieces / 4 + output / 500 + called + named / 25))


def _check_rivals(names: list[str]) -> None:
    for name in names:
        if (rival := RIVALS.get(name)) in names:
            message = f"{name} and {rival} are both given, but only one of them may be."
            raise OptionError(message, (rival, name))


def _trace_from(source: object, rows: Value | None, columns: str | None) -> Trace | None:
    if source is None or isinstance(source, Trace):
        return source
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        allowed = OPTIONS["trace"].allowed
        raise OptionError(f"trace is {quoted(source)}, but must be {allowed}.", ("trace",))
    from batchlab.core.traces import read_trace  # Most runs need no reader, and start sooner.

    return read_trace(source, rows=None if rows is None else int(rows), columns=columns)
