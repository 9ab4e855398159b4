"""The requests that a server could never finish, and so turns away."""

import sys

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator.loading import function_of
from batchlab.core.simulator.memory.rule import MemoryRule
from batchlab.core.simulator.schedulers import OWN_REJECTIONS
from batchlab.core.words import counted


def prefill_limit(scenario: Scenario) -> int:
    """The most prefill tokens that a step can hold; 0 if there is no limit."""
    return min(filter(None, (scenario.chunk, scenario.token_budget)), default=0)


class Gate:
    def __init__(self, scenario: Scenario, batching: str) -> None:
        self._memory = memory = MemoryRule(scenario, batching)
        self._most_tokens = memory.most_blocks * memory.block_size
        self._longest = prefill_limit(scenario) if scenario.split_prompts == "no" else 0
        # No request is rejected whose prompt and answer together are fewer tokens than this.
        self.sure_tokens = min(
            self._most_tokens - scenario.max_output - memory.drafts - 2,
            self._longest or self._most_tokens,
        )
        function = function_of(scenario, batching)
        self._own_rule = next((own for of, own in OWN_REJECTIONS if of is function), None)
        self._engine, self._chunk = ENGINES[scenario.engine].label, scenario.chunk

    def rejection(self, prompt_tokens: int, output_tokens: int) -> str:
        """The reason to turn such a request away, if there is one."""
        tokens = prompt_tokens + self._memory.limit(output_tokens)
        if self._memory.blocks_for(tokens - 1 + self._memory.drafts) > self._memory.most_blocks:
            return self._too_big()
        if self._longest and prompt_tokens + output_tokens - 1 > self._longest:
            lifted = "prefill chunk" if self._longest == self._chunk else "token budget"
            return (
                f"prompts may not be split, and its prompt and output exceed the {self._longest:,} "
                f"tokens of a step (turn the {lifted} off)"
            )
        return self._own_rule(tokens, self._most_tokens) if self._own_rule else ""

    def _too_big(self) -> str:
        memory, engine = self._memory, self._engine
        if not memory.is_shared_equally:
            return f"it needs more KV blocks than there are (the pool has {memory.most_blocks:,})"
        return (
            f"it needs more than a slot's share of the KV pool ({engine} divides the pool equally "
            f"among the slots, so each has room for {counted(self._most_tokens, 'token')}; fewer "
            "slots give each more)"
        )


def rejections(scenario: Scenario, batching: str, traffic: Traffic) -> dict[int, str]:
    """By id, each with the reason."""
    gate, prompts, outputs = Gate(scenario, batching), traffic.prompt_tokens, traffic.output_tokens
    if not gate.rejection(max(prompts, default=0), max(outputs, default=0)):
        return {}
    reasons = enumerate(map(gate.rejection, prompts, outputs))
    return {request: sys.intern(reason) for request, reason in reasons if reason}
