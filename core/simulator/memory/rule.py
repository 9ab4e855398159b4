"""How many blocks of the KV cache a request takes."""

from batchlab.core.inputs.engines import ENGINES
from batchlab.core.scenarios.scenario import Scenario, Setup
from batchlab.core.simulator.window import Window


class MemoryRule:
    """A request's memory either grows with its tokens, or is all reserved when it is admitted."""

    def __init__(self, scenario: Scenario, batching: str) -> None:
        scheme = ENGINES[scenario.engine].memory
        self.block_size = scenario.block_size
        self.grows = scheme == "grow" and batching == "continuous"
        self.is_shared_equally = scheme == "equal shares"
        self.most_blocks = scenario.kv_blocks // (scenario.slots if self.is_shared_equally else 1)
        self._max_output, self.drafts = scenario.max_output, scenario.draft_tokens
        # A prefix cache needs whole blocks, so with one the tokens outside a window are kept too.
        is_whole = Setup(batching, batching, scenario).caches
        self.window = Window() if is_whole else Window.of(scenario.deployment.model)
        self._whole_tokens = self.window.tokens

    def blocks_for(self, tokens: int) -> int:
        """The blocks that hold this many tokens: the quotient, rounded up."""
        if tokens > self._whole_tokens:
            return -(-self.window.kept(tokens) // (self.block_size * self.window.parts))
        return -(-tokens // self.block_size)

    def limit(self, output_tokens: int) -> int:
        """The longest that the server expects an answer to be."""
        return output_tokens if output_tokens > self._max_output else self._max_output

    def need(self, prompt_tokens: int, output_tokens: int) -> int:
        """The blocks of a full answer, which it takes at admission unless memory grows."""
        if self.is_shared_equally:
            return self.most_blocks
        # Its last token is never fed back, so it needs no room.
        longest = self.limit(output_tokens) if self._max_output else output_tokens
        return self.blocks_for(prompt_tokens + longest - 1 + self.drafts)
