"""Ready pairs of sides, each with traffic on which the difference shows."""

from dataclasses import dataclass, field

from batchlab.core.scenarios.scenario import Scenario

PIN, OTHER = "pin", "other"  # The two entries of the page's menu that are no ready pair.


@dataclass(frozen=True)
class Pair:
    label: str
    sides: dict[str, str]  # The options `a` and `b`.
    preset: str = "classroom"
    options: dict[str, str] = field(default_factory=dict)  # Those that both sides share.


# Two engines given the same chunk and blocks differ in only the rule that a pair is about.
_ALIKE = {"chunk": "128", "block_size": "16"}

PAIRS = {
    "batching": Pair("Static and continuous", {}),
    "chunk": Pair("Chunk off and on", {"a": "chunk:0", "b": "chunk:128"}, "long-prompt"),
    "memory": Pair(
        "Memory reserved and on demand",
        {"a": "engine:orca", "b": "engine:textbook"},
        "tight-memory",
        _ALIKE | {"max_output": "80"},
    ),
    "prefill": Pair(
        "Prefill first and mixed",
        {"a": "engine:sglang", "b": "engine:textbook"},
        "long-prompt",
        _ALIKE,
    ),
    "prefix": Pair(
        "Prefix caching off and on",
        {"a": "prefix_caching:no", "b": "prefix_caching:yes"},
        "system-prompt",
    ),
    "engines": Pair(
        "Two engines: Orca and vLLM",
        {"a": "engine:orca", "b": "engine:vllm"},
        options={"prompt_mean": "1500", "rate": "5"},
    ),
    "drafts": Pair("Drafts off and on", {"a": "draft_tokens:0", "b": "draft_tokens:3"}, "drafts"),
    "routers": Pair(
        "Routing in turn and by prefix",
        {"a": "router:round-robin", "b": "router:prefix"},
        "replicas",
    ),
    "split": Pair(
        "Together and prefill apart",
        {"a": "prefill_replicas:0", "b": "prefill_replicas:1"},
        "split",
    ),
    "gpus": Pair("Two GPUs: A100 and H100", {"a": "gpu:a100", "b": "gpu:h100"}),
}


def pair_of(scenario: Scenario) -> str:
    """The name of the ready pair that these sides are, or else `OTHER`."""
    given = {side: text for side in ("a", "b") if (text := getattr(scenario, side))}
    return next((name for name, pair in PAIRS.items() if pair.sides == given), OTHER)


def is_pinned(scenario: Scenario) -> bool:
    """Whether the upper side is the scenario itself: it only repeats the lower one's batching."""
    return scenario.overrides("a") == {"batching": scenario.sides[1].batching}
