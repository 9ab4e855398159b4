"""The scheduler lab: the starter, and six challenges in rising order.

Goals and par follow from what the reference achieves on the same seeds. So they hold for any seed,
and no solution has to be shipped. After any change to a number here, run benchmarks/marks.py.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from batchlab.core import words
from batchlab.core.coursework.measures import (
    FROZEN,
    LATENCY,
    LONGEST_TTFT,
    TTFT,
    Measure,
    ideal_drafted_latency_ms,
    ideal_routed_ttft_ms,
    ideal_ttft_ms,
)
from batchlab.core.inputs.option import Value
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.run import Served

FIRST_SEED = 0
SEEDS = 48  # A mark is taken over this many in a row. With fewer, it would depend on which.

SCHEDULER_STARTER = '''\
def schedule(step):
    """Called before each step, to build its batch."""
    # This serves only one request at a time.
    if not step.running:
        step.admit(step.waiting[0])
    request = step.running[0]
    step.give(request, step.room(request))
'''
STARTER = f'''\
{SCHEDULER_STARTER}

def route(request, replicas):
    """Only for the last challenge: picks a server."""
    return replicas[0]
'''


@dataclass(frozen=True)
class Scale:
    """The measure that earns points. Its landmarks are in ms, and are those of the students' seeds.

    On other seeds, each keeps its place relative to the reference and the ideal.
    """

    measure: Measure
    zero: float
    goal: float
    par: float
    reference: float
    ideal: float = 0
    ideal_of: Callable[[Served], float] = lambda run: 0


@dataclass(frozen=True)
class Limit:
    """A measure that costs points once it is past `most` ms: half of them for each `halving` ms."""

    measure: Measure
    most: float
    halving: float
    is_above_reference: bool = False  # Whether `most` comes on top of the reference's.

    def __str__(self) -> str:
        if not self.most:
            return "no answer freezes"
        above = " above the reference's" if self.is_above_reference else ""
        return f"{self.measure.name} is at most {words.duration(self.most)}{above}"


@dataclass(frozen=True)
class Challenge:
    name: str
    title: str
    brief: str
    hints: tuple[str, ...]
    options: Mapping[str, Value]  # Of its scenario, the seed aside.
    scale: Scale
    limits: tuple[Limit, ...] = (Limit(FROZEN, 0, halving=30),)
    kinds: tuple[Mapping[str, Value], ...] = ({},)  # More options, which the seeds take in turn.
    reference: str = "first-come"
    option: str = "scheduler"  # The one that the student's code is for.

    @property
    def function(self) -> str:
        return "route" if self.option == "router" else "schedule"

    @property
    def goal(self) -> str:
        scale = self.scale
        earning = f"{scale.measure.name} is at most {words.duration(scale.goal)}"
        text = words.listed([earning, *map(str, self.limits)])
        return f"{text[0].upper()}{text[1:]}. Par is {words.duration(scale.par)}."

    def options_on(self, seed: int) -> dict[str, Value]:
        return {**self.options, **self.kinds[seed % len(self.kinds)], "seed": seed}

    def scenario(
        self, code: SchedulerSource | Callable[..., object] | str | None, seed: int = FIRST_SEED
    ) -> Scenario:
        """The reference on the upper side. On the lower is this code, or else the default rule."""
        upper = {self.option: self.reference}
        lower = {self.option: code or OPTIONS[self.option].default}
        return Scenario(**self.options_on(seed), a=upper, b=lower)


# fmt: off
_IN_ORDER = (
    Challenge(
        "batch", "Batch continuously",
        "A warm-up. The starter serves one request at a time, while the other slots stand empty. A "
        "step costs about the same for four requests as for one. Keep every running request going, "
        "and fill a slot as soon as it is free.",
        ("Loop over step.running, and give each request its room.",
         "Before that, admit from step.waiting for as long as step.free_slots is not 0.",
         "The prompts of one step share 128 tokens. Once those are given, the next prompt's room "
         "is 0: skip it until the next step."),
        {"requests": 24, "rate": 40},
        Scale(LATENCY, zero=900, goal=360, par=290, reference=289.8),
    ),
    Challenge(
        "smooth", "Smooth tokens",
        "Prompts are long now, and nothing limits a step. The reference reads each in one go, and "
        "the answers freeze meanwhile: their next token takes over 10 ms. Keep the tokens flowing, "
        "with the earliest first tokens that you can.",
        ("You may give a prompt fewer tokens than its room. How many fit in a step of 10 ms, if "
         "each takes 0.0515 ms?",
         "Keep a count of the tokens left in the step. Decodes count too, so serve them first.",
         "Several prompts may want what is left. Which should have it, for the lowest mean? Need "
         "it be the one that had it in the last step?"),
        {"requests": 64, "rate": 26, "prompt_mean": 600, "output_mean": 10, "spread": 0.6,
         "slots": 16, "chunk": 0},
        Scale(TTFT, zero=330, goal=105, par=71.5, reference=114.99, ideal=62.44,
              ideal_of=ideal_ttft_ms),
    ),
    Challenge(
        "order", "Who goes first",
        "Requests arrive faster than they can be served, so a queue builds up. The order in which "
        "you serve it decides how long people wait for a first token. Cut the mean, without "
        "starving anyone.",
        ("A short prompt that goes first delays a long one by little. Sort the queue.",
         "Then the longest prompt waits until the very end. Let the time that a request has "
         "waited count for something: step.now_ms - request.arrival_ms.",
         "Only the longest wait is limited. So until a request is in danger of that, it need not "
         "go ahead of a shorter one. The tokens in the queue tell you when it is."),
        {"requests": 80, "rate": 80, "prompt_mean": 450, "output_mean": 6, "spread": 0.6,
         "slots": 8, "chunk": 0, "token_budget": 192},
        Scale(TTFT, zero=530, goal=385, par=279, reference=475.9, ideal=240.2,
              ideal_of=ideal_ttft_ms),
        (Limit(LONGEST_TTFT, 200, halving=700, is_above_reference=True), Limit(FROZEN, 0, 30)),
    ),
    Challenge(
        "memory", "Tight memory",
        "All requests arrive at once, and the KV pool cannot hold them. The reference admits "
        "whoever fits now, runs out as the answers grow, and freezes some by preempting them. Keep "
        "them flowing, and lose little time by it. Answers are short on even seeds, and long on "
        "odd ones.",
        ("room ignores memory. Before each give, compare step.blocks_for(request, tokens) with "
         "step.free_blocks, and preempt someone if it does not fit.",
         "Admit a request only if that leaves some blocks for each running answer to grow into.",
         "How many? You cannot see an answer's length, but you can note how long the finished ones "
         "were. One that is nearly that long will soon give its blocks back."),
        {"rate": 0, "spread": 0.2, "slots": 32, "chunk": 0, "token_budget": 192, "kv_blocks": 56},
        Scale(LATENCY, zero=1500, goal=1080, par=895, reference=796.7),
        (Limit(FROZEN, 15, halving=56),),
        kinds=({"requests": 120, "prompt_mean": 8, "output_mean": 24},
               {"requests": 30, "prompt_mean": 32, "output_mean": 76}),
    ),
    Challenge(
        "drafts", "Drafts",
        "A drafter now guesses ahead, so a decoding request has room for its next token and 8 "
        "drafts. The reference checks them all, which pays only in a quiet step. Choose how many, "
        "step by step. Even seeds bring a crowd, and odd ones a few long answers.",
        ("Give a decoding request 1 + k tokens, and k drafts are checked. Try a few values of k "
         "on seed 0 and on seed 1. Which is best on each?",
         "The weights have 4 bits here, so a step takes 2.86 ms, and 55 tokens fit in it for "
         "nothing. Share what the prompts and the decodes leave of those.",
         "Drafting is not free: a step takes 0.23 ms more for each draft of the request that has "
         "most. And a fifth draft counts only if all five are right, each with a chance of 0.65."),
        {"prompt_mean": 4, "spread": 0.4, "slots": 56, "chunk": 0, "weight_bits": 4,
         "draft_tokens": 8, "acceptance": 0.65, "draft_cost": 0.08},
        Scale(LATENCY, zero=100, goal=78.5, par=70.8, reference=143.43, ideal=54.69,
              ideal_of=ideal_drafted_latency_ms),
        kinds=({"requests": 80, "rate": 3000, "output_mean": 18},
               {"requests": 8, "rate": 40, "output_mean": 50}),
    ),
    Challenge(
        "route", "Route",
        "Now write route(request, replicas), for four servers. Each prompt starts with one of six "
        "long system prompts, and one of those is hot. A server caches only a few. The reference "
        "picks the least loaded, and so reads them again and again.",
        ("replica.cached_tokens(request) is how much of the prompt it would not have to read. "
         "What happens if you always pick the most?",
         "The hot prompt is too much for one server. Weigh the tokens that a replica would spare "
         "against its load.",
         "Load counts requests, but a decoding one delays no one. A first token waits only for "
         "prompt tokens: its own, and what those ahead of it still want."),
        {"requests": 128, "rate": 105, "prompt_mean": 256, "output_mean": 10, "spread": 0.3,
         "shared_prefix": 1024, "prefix_groups": 6, "hot_share": 0.7, "prefix_caching": "yes",
         "replicas": 4, "slots": 24, "block_size": 128, "kv_blocks": 40},
        Scale(TTFT, zero=84, goal=59, par=37.7, reference=66.06, ideal=28.89,
              ideal_of=ideal_routed_ttft_ms),
        reference="least-loaded", option="router",
    ),
)
# fmt: on

CHALLENGES = {challenge.name: challenge for challenge in _IN_ORDER}
