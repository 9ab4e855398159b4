"""Names each side of a comparison by what sets it apart from the other."""

import re
from typing import Any, NamedTuple

from batchlab.core.inputs.engines import ENGINE_OPTIONS, ENGINES
from batchlab.core.inputs.options import CODE_OPTIONS, OPTIONS, SIDE_OPTIONS
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.words import counted, listed

MOST_PARTS = 3
ORACLE_MARK = " (oracle)"

_MEMORY = {
    "grow": "memory on demand",
    "reserve": "reserved memory",
    "equal shares": "equal shares",
}
_PHRASES = {
    "gpu": "the {}",
    "chunk": "chunk {}",
    "token_budget": "budget {}",
    "concurrency": "concurrency {}",
    "block_size": "blocks of {}",
    "max_output": "max output {}",
    "batch_wait_ms": "batch wait {} ms",
    "gpu_gb": "{} GB of memory",
    "gpu_gb_s": "{} GB/s of bandwidth",
    "gpu_tflop_s": "{} TFLOP/s",
    "link_gb_s": "a link of {} GB/s",
    "weight_bits": "{}-bit weights",
    "kv_bits": "{}-bit KV cache",
    "acceptance": "acceptance {}",
    "draft_cost": "draft cost {}",
    "overhead_ms": "overhead {} ms",
    "bandwidth_share": "bandwidth share {}",
    "request_overhead_ms": "request overhead {} ms",
    "request_delay_ms": "request delay {} ms",
    "peak_share": "peak share {}",
}


class Name(NamedTuple):
    label: str  # To stand alone: "Chunk off".
    phrase: str  # To follow "with" in a sentence: "chunk off".

    def of_an_oracle(self) -> "Name":
        return Name(self.label + ORACLE_MARK, f"{self.phrase} (an oracle)")


def names_of(scenario: Scenario) -> tuple[Name, Name]:
    upper, lower = scenario.sides
    names = Name("Upper", "the upper side"), Name("Lower", "the lower side")
    if options := differences(scenario):
        names = _name(options, upper, lower), _name(options, lower, upper)
    return _unless_split(names[0], upper), _unless_split(names[1], lower)


def _unless_split(name: Name, side: Setup) -> Name:
    if side.prefill_replicas == side.scenario.prefill_replicas:
        return name
    return Name(*(f"{text} (not split)" for text in name))


def differences(scenario: Scenario) -> list[str]:
    """The options in which the sides were asked to differ, and do. What follows from those, such
    as the size of another GPU's pool, is left out."""
    upper, lower = scenario.sides
    asked = scenario.overrides("a").keys() | scenario.overrides("b").keys() | {"scheduler"}
    if asked >= {"kv_blocks", "kv_tokens"}:
        asked.remove("kv_blocks")
    options = [n for n in SIDE_OPTIONS if n in asked and _value(upper, n) != _value(lower, n)]
    return ["batching"] * (upper.batching != lower.batching) + options


def _value(side: Setup, option: str) -> Any:
    scenario = side.scenario
    value = side.scheduler if option == "scheduler" else getattr(scenario, option)
    return scenario.kv_blocks * scenario.block_size if option == "kv_tokens" else value


def _name(options: list[str], side: Setup, other: Setup) -> Name:
    if "batching" in options and "scheduler" in options:
        # Static batching has no scheduler to name, and a scheduler implies continuous batching.
        implied = "scheduler" if side.batching == "static" else "batching"
        options = [option for option in options if option != implied]
    parts = [_part(option, side, other) for option in options]
    later = [part.phrase.removeprefix("the ") for part in parts[1:MOST_PARTS]]
    label = ", ".join([parts[0].label, *later, *["…"] * (len(parts) > MOST_PARTS)])
    return Name(label, listed([part.phrase for part in parts], MOST_PARTS + 1))


def _part(option: str, side: Setup, other: Setup) -> Name:
    if option == "batching":
        return Name(side.batching.title(), f"{side.batching} batching")
    if option in CODE_OPTIONS:
        return _code(option, side, other)
    value, drafts = _value(side, option), side.scenario.draft_tokens
    shown = OPTIONS[option].shown(value)
    if option == "model" and shown == other.scenario.deployment.model.label:
        shown = f"{shown} ({side.key})"
    phrase = {
        "engine": _only_rule_that_differs(side.scenario, other.scenario),
        "slots": counted(side.scenario.slots, "slot"),
        "kv_blocks": counted(side.scenario.kv_blocks, "KV block"),
        "kv_tokens": counted(side.scenario.kv_blocks * side.scenario.block_size, "KV token"),
        "split_prompts": "split prompts" if value == "yes" else "whole prompts",
        "prefix_caching": "prefix caching" if value == "yes" else "no prefix caching",
        "concurrency": counted(value, "client") if option == "concurrency" and value else "",
        "gpus": counted(side.scenario.gpus, "GPU"),
        "draft_tokens": f"{counted(drafts, 'draft')} a step" if drafts else "no drafts",
        "replicas": counted(side.scenario.replicas, "replica"),
        "prefill_replicas": _split(side, other),
        "timing": f"{shown.lower()} timing",
    }.get(option) or _PHRASES.get(option, "{}").format(shown)
    if phrase.startswith("prefill and decode"):  # Cut short in a table, both would read alike.
        return Name("Prefill apart" if value else "Together", phrase)
    is_proper_name = phrase.removeprefix("the ") == shown
    return Name(shown if is_proper_name else phrase[0].upper() + phrase[1:], phrase)


def _code(option: str, side: Setup, other: Setup) -> Name:
    """A file goes by its name, with its folder only if the other side's has the same name."""
    value, rivals = _value(side, option), _value(other, option)
    shown = OPTIONS[option].shown(value)
    if isinstance(value, str):
        return Name(shown, f"routing {shown.lower()}" if value == "prefix" else shown.lower())
    own, rival = (re.split(r"[/\\]", str(each))[-1] for each in (value, rivals))
    if shown == str(rivals):
        shown = f"{own} ({side.key})"
    return Name(shown, shown) if own == rival else Name(own, own)


def _split(side: Setup, other: Setup) -> str:
    if not (apart := side.scenario.prefill_replicas):
        return "prefill and decode together"
    if not other.scenario.prefill_replicas:
        return "prefill and decode apart"
    return counted(apart, "prefill replica")


def _only_rule_that_differs(scenario: Scenario, other: Scenario) -> str:
    """Two engines that are alike but for one rule are named by that rule."""
    engine, rival = ENGINES[scenario.engine], ENGINES[other.engine]
    if any(getattr(scenario, name) != getattr(other, name) for name in ENGINE_OPTIONS):
        return ""
    if engine.prefill_first == rival.prefill_first and engine.memory != rival.memory:
        return _MEMORY[engine.memory]
    if engine.prefill_first != rival.prefill_first and engine.memory == rival.memory:
        return "prefill first" if engine.prefill_first else "mixed steps"
    return ""
