"""Command-line flags from the option table, and refusals in one sentence."""

import argparse
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import Any, NoReturn

from batchlab.core.errors import InputError, quoted
from batchlab.core.inputs.option import Option, given_twice, nearest
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.scenarios.scenario import Scenario, cut_note, unused_options

_METAVARS = {"choice": "NAME", "file": "FILE", "whole": "N", "number": "X", "text": "LIST"}


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Abbreviations would stop working when a later option made them ambiguous.
        super().__init__(**settings, allow_abbrev=False)
        # So that `--rate -1e3` or `-inf` reaches the option table, and is refused in its words.
        self._negative_number_matcher = re.compile(r"-(\d|\.\d|inf|nan)", re.IGNORECASE)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            word = unknown[0].split("=")[0]
            known = self._option_string_actions
            hint = nearest(word, known) or f"; see {self.prog} --help."
            if word.removeprefix("--").replace("-", "_") in OPTIONS and "--slots" not in known:
                hint = " here; it belongs to compare, sweep and export, or in the page's URL."
            raise InputError(f"There is no option {quoted(word)}{hint}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help.")


class Once(argparse.Action):
    """argparse would let the last of two values win in silence."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        if (first := getattr(namespace, self.dest)) is not None:
            raise given_twice(self.dest, first, values)
        setattr(namespace, self.dest, values)


def add_options(parser: argparse.ArgumentParser, title: str, options: Iterable[Option]) -> None:
    group = parser.add_argument_group(title)
    for option in options:
        default = option.default_from or option.default
        group.add_argument(
            f"--{option.name.replace('_', '-')}",
            action=Once,
            metavar=_METAVARS[option.kind],
            help=f"{option.help} Takes {option.allowed}. Default: {default}.".replace("%", "%%"),
        )


def add_scenario_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options]"
    add_options(parser, "what to simulate", OPTIONS.values())


def value_of(args: argparse.Namespace, option: Option) -> Any:
    raw = getattr(args, option.name)
    return option.default if raw is None else option.parse(raw)


def given_options(args: argparse.Namespace) -> dict[str, str]:
    return {name: value for name in OPTIONS if (value := getattr(args, name)) is not None}


def scenario_from(options: dict[str, Any]) -> Scenario:
    """Says on standard error how a trace was read, and which of the options have no effect."""
    scenario = Scenario(**options)
    if scenario.trace:
        from batchlab.core.traces import describe

        note(f"{describe(scenario.trace)} {cut_note(scenario)}".strip())
        if scenario.trace.notes and "columns" not in options:
            note("To choose its columns, give --columns prompt=NAME,output=NAME,arrival=NAME:UNIT.")
    overridden = scenario.overrides("a").keys() & scenario.overrides("b").keys()
    unused = unused_options(scenario) | dict.fromkeys(overridden, "both sides override it")
    for name, why in unused.items():
        if name in options:
            note(f"{name} has no effect: {why}.")
    return scenario


def prints_set_aside() -> AbstractContextManager[object]:
    """What a scheduler prints goes to standard error, where it cannot spoil JSON or CSV."""
    return redirect_stdout(sys.stderr)


def note(text: str) -> None:
    print(text, file=sys.stderr)
