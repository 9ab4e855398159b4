"""One option: what it takes, and how text or a Python value is read as a value of it."""

import difflib
import numbers
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.hardware import Model
from batchlab.core.inputs.own_scheduler import OwnScheduler, SchedulerFunction

Value = int | float | str

LONGEST_TEXT = 8000

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?", re.ASCII)


@dataclass(frozen=True)
class Option:
    name: str
    label: str
    kind: Literal["whole", "number", "choice", "file", "text"]
    default: Value | None
    help: str
    unit: str = ""
    low: float = 0
    high: float = 0
    zero: str = ""  # What 0 is shown as, where it switches the option off.
    choices: Mapping[str, str] = field(default_factory=dict)
    slider: tuple[float, ...] = ()
    default_from: str = ""
    only: tuple[int, ...] = ()  # The few numbers that it takes, if not all from low to high.
    takes: str = ""  # What a file or a text must be, in words.

    @property
    def allowed(self) -> str:
        if self.kind == "choice":
            return "one of " + ", ".join(self.choices)
        if self.takes:
            return self.takes
        if self.only:
            return f"{', '.join(map(str, self.only[:-1]))} or {self.only[-1]}"
        if self.high == 1 and self.kind == "whole":
            return "0 or 1"
        noun = "a whole number" if self.kind == "whole" else "a number"
        span = f"{noun} from {self.low:,} to {self.high:,}"
        return f"0 or {span}" if self.zero and self.low else span

    def parse(self, raw: object) -> Value:
        """The value that `raw` stands for, be it text or a Python value."""
        value = {"choice": self._choice, "text": _text}.get(self.kind, self._number)(raw)
        if value is None:
            rule = f"is {quoted(raw)}, but must be {self.allowed}"
            rule += nearest(raw, self.choices) or "."
            raise OptionError(f"{self.name} {rule}", (self.name,), f"{self.label} {rule}")
        return value

    def shown(self, value: Value) -> str:
        """The value as the page writes it."""
        if isinstance(value, str):
            return self.choices.get(value, value)
        return self.zero if self.zero and value == 0 else f"{value:,}"

    def _choice(self, raw: object) -> str | None:
        if isinstance(raw, bool):
            raw = "yes" if raw else "no"
        name = raw.strip().lower() if isinstance(raw, str) else None
        return name if name in self.choices else None

    def _number(self, raw: object) -> float | None:
        if isinstance(raw, str):
            text = unicodedata.normalize("NFKC", raw[:100]).strip().lower()
            if self.zero and text == self.zero:
                return 0
            text = self._without_commas(text)
            if len(raw.strip()) > 40 or not _NUMBER.fullmatch(text):
                return None
            raw = float(text)
        if isinstance(raw, bool) or not isinstance(raw, numbers.Real):
            return None
        if self.zero and raw == 0:
            return 0
        if raw < self.low or not raw <= self.high:  # Written so that NaN fails too.
            return None
        if self.only and raw not in self.only:
            return None
        number = float(raw)
        if number.is_integer():
            return int(number)
        return number if self.kind == "number" else None

    def _without_commas(self, text: str) -> str:
        """`1,000` is a thousand, where the option can be that large, and `0,5` is a half."""
        if self.high >= 1000 and _IN_THOUSANDS.fullmatch(text):
            return re.sub("[, '’]", "", text)
        return text.replace(",", ".")


class _BuiltInOrOwn(Option):
    """A choice that also takes something of one's own. Text is only ever a built-in's name, so
    that nothing which a page or a link says can lead to a file, or to code."""

    @property
    def allowed(self) -> str:
        return f"{super().allowed}, or {self.takes}"

    def _built_in(self, raw: object, ending: str = "; a page or a link cannot name a file.") -> str:
        if name := self._choice(raw):
            return name
        hint = nearest(raw, self.choices) or ending
        rule = f"is {quoted(raw)}, but must be {super().allowed}{hint}"
        raise OptionError(f"{self.name} {rule}", (self.name,), f"{self.label} {rule}")


class SchedulerOption(_BuiltInOrOwn):
    def parse(self, raw: object) -> Any:
        if isinstance(raw, OwnScheduler):
            return raw
        if callable(raw):
            return SchedulerFunction(raw)
        if isinstance(raw, str):
            return self._built_in(raw)
        return self._built_in(raw, ", a path or a function.")

    def shown(self, value: object) -> str:
        return self.choices[value] if isinstance(value, str) else str(value)


class ModelOption(_BuiltInOrOwn):
    def parse(self, raw: object) -> Any:
        return raw if isinstance(raw, Model) else self._built_in(raw)

    def shown(self, value: Value | Model) -> str:
        return value.label if isinstance(value, Model) else super().shown(value)


class GpuOption(Option):
    @property
    def allowed(self) -> str:
        return f"{super().allowed} (for any other, {self.takes})"


def _text(raw: object) -> str | None:
    return raw.strip() or None if isinstance(raw, str) and len(raw) <= LONGEST_TEXT else None


def nearest(typed: object, names: Iterable[str]) -> str:
    """The end of a sentence that suggests the name meant, or nothing."""
    if not isinstance(typed, str):
        return ""
    close = difflib.get_close_matches(typed[:40].lower(), list(names), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def given_twice(name: str, first: object, second: object) -> OptionError:
    return OptionError(
        f"{name} is given twice, as {quoted(first)} and {quoted(second)}, but may be given once.",
        (name,),
    )
