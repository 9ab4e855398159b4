"""How many blocks of the KV cache a request takes, and which requests could never fit."""

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.words import counted


class MemoryRule:
    """A request's memory either grows with its tokens, or is all reserved when it is admitted."""

    def __init__(self, scenario: Scenario, batching: str) -> None:
        engine = ENGINES[scenario.engine]
        memory = engine.memory
        self.block_size = scenario.block_size
        self.grows = memory == "grow" and batching == "continuous"
        # SGLang's estimate is part of its own rule, so another scheduler does without it.
        self.keeps_headroom = self.grows and engine.prefill_first and scenario.scheduler == "engine"
        self.caches = Setup(batching, batching, scenario).caches
        self._max_output = scenario.max_output
        self._share = scenario.kv_blocks // scenario.slots if memory == "equal shares" else None

    def blocks_for(self, tokens: int) -> int:
        """The blocks that hold this many tokens: the quotient, rounded up."""
        return -(-tokens // self.block_size)

    def limit(self, output_tokens: int) -> int:
        """The longest that the server expects an answer to be."""
        return max(output_tokens, self._max_output)

    def need(self, prompt_tokens: int, output_tokens: int) -> int:
        """The blocks of a full answer. Its last token is never fed back, so it needs no room."""
        return self.blocks_for(prompt_tokens + self.limit(output_tokens) - 1)

    def reservation(self, prompt_tokens: int, output_tokens: int) -> int:
        """The blocks taken at admission and kept to the end. Memory that grows reserves none."""
        if self.grows:
            return 0
        return self.need(prompt_tokens, output_tokens) if self._share is None else self._share

    def growth(self, cached: int, new: int) -> int:
        """The further blocks that `new` tokens take after `cached` ones."""
        size = self.block_size
        return (cached + new - 1) // size - (cached - 1) // size if self.grows else 0


def prefill_limit(scenario: Scenario) -> int:
    """The most prefill tokens that a step can hold; 0 if there is no limit."""
    return min(filter(None, (scenario.chunk, scenario.token_budget)), default=0)


def rejections(scenario: Scenario, batching: str, traffic: Traffic) -> dict[int, str]:
    """The requests that could never finish, by id, each with the reason."""
    engine, memory = ENGINES[scenario.engine], MemoryRule(scenario, batching)
    room = scenario.kv_blocks // (scenario.slots if engine.memory == "equal shares" else 1)
    longest = prefill_limit(scenario) if scenario.split_prompts == "no" else 0

    def is_tight(prompt: int, output: int) -> bool:
        return (
            memory.keeps_headroom and prompt + memory.limit(output) + 2 > room * memory.block_size
        )

    rejected: dict[int, str] = {}
    largest = max(traffic.prompt_tokens, default=0), max(traffic.output_tokens, default=0)
    if not longest and memory.need(*largest) <= room and not is_tight(*largest):
        return rejected
    too_big, too_long, too_tight = _reasons(scenario, room, longest)
    lengths = zip(traffic.prompt_tokens, traffic.output_tokens, strict=True)
    for request, (prompt, output) in enumerate(lengths):
        if memory.need(prompt, output) > room:
            rejected[request] = too_big
        elif longest and prompt + output - 1 > longest:
            rejected[request] = too_long
        elif is_tight(prompt, output):
            rejected[request] = too_tight
    return rejected


def _reasons(scenario: Scenario, room: int, longest: int) -> tuple[str, str, str]:
    """For a request that needs more than `room` blocks, one that is longer than a step, and one
    that leaves SGLang nothing to spare."""
    engine, tokens = ENGINES[scenario.engine], counted(room * scenario.block_size, "token")
    too_big = f"it needs more KV blocks than there are (the pool has {room:,})"
    if engine.memory == "equal shares":
        too_big = (
            f"it needs more than a slot's share of the KV pool ({engine.label} divides the pool "
            f"equally among the slots, so each has room for {tokens}; fewer slots give each more)"
        )
    lifted = "chunk=0" if longest == scenario.chunk else "token_budget=0"
    too_long = (
        f"prompts may not be split, and its prompt and output exceed the {longest:,} tokens "
        f"of a step (try {lifted})"
    )
    too_tight = (
        f"{engine.label} admits it only if its prompt and answer leave two tokens of the KV pool "
        f"to spare (the pool has {tokens})"
    )
    return too_big, too_long, too_tight
