"""From the options that were given to the value of every option.

Later wins: the defaults, the preset, an engine that was named, the options that were given.
"""

from collections.abc import Callable, Mapping
from typing import Any

from batchlab.core.errors import OptionError
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.hardware import GPUS
from batchlab.core.inputs.listed import listed_text, read_listed
from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import GPU_FIGURES, OPTIONS, option_named
from batchlab.core.inputs.overrides import overrides_text, read_overrides
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.scenarios.gpu_memory import check_fit, deployment_of, gpu_of

# Each of these says the same thing as another in a different way, so only one can hold.
RIVALS = {"kv_blocks": "kv_tokens", "kv_tokens": "kv_blocks", "trace": "listed", "listed": "trace"}

_DEFAULTS: dict[str, Any] = {name: option.default for name, option in OPTIONS.items()}
_DEFAULTS |= ENGINES[_DEFAULTS["engine"]].options_on(GPUS[_DEFAULTS["gpu"]])


def parse_option(name: str, raw: object) -> Value:
    """The value that `raw` stands for. Requests and sides come out as their shortest text."""
    if name == "listed":
        return listed_text(read_listed(raw))
    if name in ("a", "b"):
        return overrides_text(read_overrides(name, raw))
    return option_named(name).parse(raw)


def overlaid(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """The later options on top of the earlier. One that is given also displaces its rival."""
    displaced = {RIVALS.get(name) for name, value in later.items() if value is not None}
    return {name: value for name, value in earlier.items() if name not in displaced} | dict(later)


def resolved(given: dict[str, Value], must_run: bool) -> dict[str, Any]:
    """With `must_run`, options that are at odds with each other are refused."""
    chosen: dict[str, Any] = {}
    origins: dict[str, str] = {}
    named: dict[str, Any] = _DEFAULTS | given
    layers: dict[str, Mapping[str, Value]] = {
        "preset": PRESETS[named["preset"]].options,
        "engine": ENGINES[named["engine"]].options_on(gpu_of(named)),
    }
    for source, layer in layers.items():
        if source in given:
            chosen |= layer
            origins |= {name: source for name in layer if name not in given}
    values = _DEFAULTS | overlaid(chosen, given)
    served = deployment_of(values)
    gpu = served.gpu
    values |= zip(GPU_FIGURES, (gpu.memory_gb, gpu.bandwidth_gb_s, gpu.peak_tflop_s), strict=True)
    values |= {"link_gb_s": values["link_gb_s"] or gpu.link_gb_s, "weight_bits": served.weight_bits}
    if must_run:
        _check_budget(values, origins)
        _check_memory(values)
        _check_mechanisms(values)
        check_fit(values, is_pool_given="kv_blocks" in given or "kv_tokens" in given)
    if values["kv_tokens"]:
        return values | {"kv_blocks": values["kv_tokens"] // values["block_size"]}
    return values | {"kv_blocks": values["kv_blocks"] or served.pool_blocks(values["block_size"])}


def _check_budget(values: dict[str, Any], origins: dict[str, str]) -> None:
    def sentence(name: Callable[[str], str], value: Callable[[str, Any], str]) -> str:
        def described(option: str) -> str:
            source = origins.get(option)
            origin = f" from the {source} {value(source, values[source])}" if source else ""
            return value(option, values[option]) + origin

        return (
            f"{name('token_budget')} is {described('token_budget')}, but must be 0 or at least "
            f"{name('slots')} ({described('slots')}), so that every slot can decode."
        )

    if 0 < values["token_budget"] < values["slots"]:
        raise OptionError(
            sentence(str, lambda _, value: str(value)),
            ("token_budget", "slots", "engine", "preset"),
            sentence(lambda name: OPTIONS[name].label, lambda name, v: OPTIONS[name].shown(v)),
        )


def _check_memory(values: dict[str, Any]) -> None:
    block_size = values["block_size"]
    if (tokens := values["kv_tokens"]) and tokens < block_size:
        rule = f"is {tokens:,} tokens, but must hold at least one block of {block_size:,}."
        names = ("kv_tokens", "block_size", "engine", "preset")
        raise OptionError(f"kv_tokens {rule}", names, f"The KV pool {rule}")


def _check_mechanisms(values: dict[str, Any]) -> None:
    engine = ENGINES[values["engine"]]
    apart, replicas = values["prefill_replicas"], values["replicas"]
    if values["draft_tokens"] and engine.prefill_first and values["scheduler"] == "engine":
        why = f"must be 0, since {engine.label}'s own rule is not simulated with drafts."
        raise OptionError(f"draft_tokens {why}", ("draft_tokens", "engine"), f"Drafts {why}")
    if apart >= replicas:
        rule = "is {}, but must be fewer than {} ({}), so that some replica decodes."
        raise OptionError(
            f"prefill_replicas {rule.format(apart, 'replicas', replicas)}",
            ("prefill_replicas", "replicas"),
            f"Prefill replicas {rule.format(apart, 'Replicas', replicas)}",
        )
