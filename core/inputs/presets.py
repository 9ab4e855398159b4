"""Named scenarios. A preset sets options, and may list its requests in place of drawing them."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Listed(NamedTuple):
    """One request that is written out. Without a name, it gets a letter."""

    name: str
    arrival_step: float
    prompt_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Preset:
    label: str
    summary: str
    options: dict[str, int | float | str] = field(default_factory=dict)
    listed: tuple[Listed, ...] = ()


def _listed(*rows: tuple[int, int], prompt: int = 16) -> tuple[Listed, ...]:
    """Each row is an arrival and an answer's length."""
    return tuple(Listed("", arrival, prompt, output) for arrival, output in rows)


# A worked example gives its well-known figures only if every prompt takes one step.
_WHOLE_PROMPTS: dict[str, int | float | str] = {"chunk": 128}

_BACKLOG: dict[str, int | float | str] = {
    "requests": 256,
    "rate": 0,
    "slots": 16,
    "prompt_mean": 16,
    "output_mean": 85,
    "spread": 0.85,
}

PRESETS = {
    "classroom": Preset("Classroom", "A dozen requests of mixed lengths, drawn from the seed."),
    "twelve-requests": Preset(
        "Twelve requests",
        "Twelve listed requests with short prompts, so that every step takes the same time.",
        _WHOLE_PROMPTS,
        listed=_listed(
            *((0, 11), (2, 3), (4, 10), (6, 16), (8, 16), (11, 6)),
            *((13, 11), (15, 13), (17, 8), (19, 16), (22, 9), (24, 9)),
        ),
    ),
    "six-requests": Preset(
        "Six requests",
        "Small enough to work out by hand: one long answer holds up a batch.",
        _WHOLE_PROMPTS,
        listed=_listed((0, 3), (0, 14), (0, 4), (0, 5), (2, 8), (3, 6)),
    ),
    "long-prompt": Preset(
        "Long prompt",
        "A 512-token prompt lands among three requests that are generating.",
        listed=_listed((0, 16), (0, 16), (0, 16)) + _listed((2, 4), prompt=512),
    ),
    "backlog": Preset("Backlog", "256 requests of very unequal lengths, all at once.", _BACKLOG),
    "uniform": Preset("Uniform", "The backlog, with all lengths equal.", _BACKLOG | {"spread": 0}),
    "chat": Preset(
        "Chat",
        "A busy chat service: 1,000 requests at 40 a second, with calibrated timing.",
        {
            "requests": 1000,
            "rate": 40,
            "prompt_mean": 256,
            "output_mean": 256,
            "slots": 64,
            "chunk": 512,
            "timing": "calibrated",
        },
    ),
    "steady": Preset(
        "Steady service",
        "A minute of a service near its capacity, with no freak answers: 31 requests a second.",
        {
            "requests": 2000,
            "rate": 31,
            "prompt_mean": 256,
            "output_mean": 200,
            "spread": 0.4,
            "slots": 192,
            "chunk": 512,
            "timing": "calibrated",
        },
    ),
    "tight-memory": Preset(
        "Tight memory",
        "A KV pool too small for four full answers, so that requests are preempted.",
        {"requests": 8, "prompt_mean": 28, "output_mean": 30, "spread": 0.5, "kv_tokens": 176},
    ),
    "system-prompt": Preset(
        "System prompt",
        "Ten short questions behind one 192-token system prompt, which continuous batching caches.",
        {
            "requests": 10,
            "rate": 40,
            "shared_prefix": 192,
            "prompt_mean": 28,
            "output_mean": 14,
            "spread": 0.5,
            "kv_tokens": 512,
            "prefix_caching": "yes",
        },
    ),
    "drafts": Preset(
        "Drafts",
        "Three answers, for which a drafter guesses three tokens in each step.",
        {"slots": 3, "draft_tokens": 3},
        listed=_listed((0, 17), (0, 14), (1, 15)),
    ),
    "replicas": Preset(
        "Two replicas",
        "Ten questions behind two system prompts, on two replicas with room to cache only one.",
        {
            "requests": 10,
            "rate": 40,
            "shared_prefix": 384,
            "prefix_groups": 2,
            "prompt_mean": 16,
            "output_mean": 5,
            "spread": 0.3,
            "slots": 2,
            "chunk": 0,
            "kv_tokens": 512,
            "prefix_caching": "yes",
            "replicas": 2,
            "router": "prefix",
        },
    ),
    "fleet": Preset(
        "Four replicas",
        "400 questions behind eight system prompts, on four replicas that can each cache three.",
        {
            "requests": 400,
            "rate": 25,
            "shared_prefix": 1024,
            "prefix_groups": 8,
            "prompt_mean": 32,
            "output_mean": 48,
            "chunk": 512,
            "kv_tokens": 4096,
            "prefix_caching": "yes",
            "replicas": 4,
        },
    ),
    "split": Preset(
        "Prefill apart",
        "A 1,024-token prompt lands among three answers. One replica prefills, and one decodes.",
        {"chunk": 0, "replicas": 2, "prefill_replicas": 1, "link_gb_s": 25},
        listed=_listed((0, 17), (0, 16), (0, 15)) + _listed((3, 6), prompt=1024),
    ),
}
