"""How much work one run may ask for, so that no input hangs or fills the memory."""

from dataclasses import dataclass

from batchlab.core.errors import TooLargeError
from batchlab.core.inputs.options import MOST_REQUESTS

MOST_CHOSEN_REQUESTS = 1_000_000  # A chosen scheduler keeps more for each request that waits.


@dataclass(frozen=True)
class Limits:
    """The counts that a run's cost follows. A prefill piece is one prompt in one step.

    A user's scheduler, which is called in every step, also pays for each slot in use in each. A
    prefix cache pays in time for each block of each request, and in memory for the blocks that it
    keeps track of at once.
    """

    requests: int
    output_tokens: int
    prefill_pieces: int
    chosen_slot_steps: int = 300_000
    named_blocks: int = 2_000_000
    kept_blocks: int = 300_000
    drafted_tokens: int = 450_000  # Output tokens, in a run with drafts.

    def check(
        self,
        requests: int = 0,
        output_tokens: int = 0,
        prefill_pieces: int = 0,
        chosen_requests: int = 0,
        chosen_slot_steps: int = 0,
        named_blocks: int = 0,
        kept_blocks: int = 0,
        drafted_tokens: int = 0,
    ) -> None:
        for asked, most, what in (
            (requests, self.requests, "requests"),
            (output_tokens, self.output_tokens, "output tokens"),
            (prefill_pieces, self.prefill_pieces, "prefill pieces (a larger chunk makes fewer)"),
            (chosen_requests, MOST_CHOSEN_REQUESTS, "requests under a chosen scheduler"),
            (chosen_slot_steps, self.chosen_slot_steps, "slot-steps under a chosen scheduler"),
            (drafted_tokens, self.drafted_tokens, "output tokens with drafts"),
            (named_blocks, self.named_blocks, "blocks to cache (a larger block size makes fewer)"),
            (kept_blocks, self.kept_blocks, "blocks at once (a larger block size makes fewer)"),
        ):
            if asked > most:
                raise TooLargeError(f"This run comes to {asked:,} {what}; the limit is {most:,}.")


COMMAND_LIMITS = Limits(
    MOST_REQUESTS, 1_000_000_000, 20_000_000, 10_000_000, 100_000_000, 2_000_000, 20_000_000
)
PAGE_LIMITS = Limits(25_000, 6_000_000, 225_000)
