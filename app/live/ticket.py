"""A live request, from its sending to its end. It outlasts any change of the server's settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Activity = Literal["prefill", "generating", "stalled", "padding"]


@dataclass(eq=False, slots=True)
class Ticket:
    name: str  # The server makes up all three, so nothing that a sender wrote is ever shown.
    described: str  # Such as "Blue Otter's essay".
    words: Sequence[str]  # The answer, a word to a token. It goes round if it is too short.
    colour: int
    prompt_tokens: int
    output_tokens: int
    prefix: Sequence[tuple[str, int]] = ()
    # It is told how many tokens each step gives, and 0 if the request is stopped.
    listener: Callable[[int], None] | None = None
    id: int = 0
    sent_ns: int = 0
    sent_s: float = 0
    first_ns: int = 0
    first_s: float | None = None
    last_s: float = 0  # When its latest token was due.
    emitted: int = 0
    stopped: str = ""  # Why it will get no more tokens, if it is unfinished.

    @property
    def is_over(self) -> bool:
        return self.emitted == self.output_tokens or bool(self.stopped)

    def text(self, start: int, end: int) -> str:
        """Of these tokens. Each but the answer's first begins with its space."""
        words = (self.words[token % len(self.words)] for token in range(start, end))
        return (" " if 0 < start < end else "") + " ".join(words)

    def wait_s(self, now_s: float) -> float:
        """Until its first token, or so far."""
        return (now_s if self.first_s is None else self.first_s) - self.sent_s


class Seat(NamedTuple):
    """What a slot does in the step under way."""

    ticket: Ticket
    activity: Activity
