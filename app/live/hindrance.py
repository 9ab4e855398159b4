"""Whom a request waited for, until its first token."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from batchlab.app.live.ticket import Ticket
from batchlab.core.words import counted


@dataclass
class Hindrance:
    _holders: set[int] = field(default_factory=set)
    _longest_holder: tuple[float, str] = (0, "")
    _longest_prompt: tuple[int, str] = (0, "")

    def add_holder(self, other: Ticket, seconds: float) -> None:
        """The other had to give up its slot first, and had kept it for so much of the wait."""
        self._holders.add(other.id)
        self._longest_holder = max(self._longest_holder, (seconds, other.described))

    def add_prompts(self, others: Iterable[Ticket]) -> None:
        """A step went on reading these."""
        prompts = ((other.prompt_tokens, other.described) for other in others)
        self._longest_prompt = max((self._longest_prompt, *prompts))

    @property
    def sentence(self) -> str:
        if self._holders:
            others = len(self._holders) - 1
            more = f", and for {counted(others, 'other request')}" if others else ""
            return f"You waited for {self._longest_holder[1]}{more}."
        if self._longest_prompt[0]:
            return f"The server was also reading the prompt of {self._longest_prompt[1]}."
        return "You waited for no one else."
