"""A scheduler of the user's own, as the value of an option. Holding one runs none of its code."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class SchedulerSource:
    """The text of a scheduler's file. The name is only for labels and messages."""

    name: str
    text: str = field(repr=False)

    def __post_init__(self) -> None:
        text = re.sub(r"\r\n?", "\n", self.text.removeprefix("\ufeff"))
        object.__setattr__(self, "text", text)

    def __str__(self) -> str:
        return self.name

    def first_globals(self) -> dict[str, object]:
        """What its module holds before its first line runs."""
        return {}


@dataclass(frozen=True)
class SchedulerFunction:
    function: Callable[[Any], object]

    def __str__(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


OwnScheduler = SchedulerSource | SchedulerFunction
