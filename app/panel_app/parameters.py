"""The option table as Param parameters, so that widgets can follow options or be made from them."""

from typing import Any

import param

from batchlab.core.inputs.option import Option
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.scenarios.scenario import Scenario


class _Text(param.String):  # type: ignore[type-arg]
    """Also takes what `Scenario` takes in place of text, which then checks it."""

    def _validate(self, val: Any) -> None:
        pass


class _OrOwn(param.Selector):  # type: ignore[type-arg]
    """Offers the built-ins, and leaves a path or an object for `Scenario` to check."""

    def _validate(self, val: Any) -> None:
        pass


def values_of(scenario: Scenario) -> dict[str, Any]:
    """Text that was not given is empty, which is how a text box has it."""
    values = {name: getattr(scenario, name) for name in OPTIONS}
    return {n: (v or "") if OPTIONS[n].kind == "text" else v for n, v in values.items()}


def option_parameters() -> dict[str, Any]:
    return {name: _parameter(OPTIONS[name], value) for name, value in values_of(Scenario()).items()}


def _parameter(option: Option, default: Any) -> Any:
    about: dict[str, Any] = {"default": default, "label": option.label, "doc": option.help}
    if option.kind == "choice":
        selector: Any = _OrOwn if option.takes else param.Selector
        return selector(objects={label: n for n, label in option.choices.items()}, **about)
    if option.kind == "text":
        return _Text(**about)
    if option.kind == "file":
        return param.Parameter(precedence=-1, **about)
    bounds = (0 if option.zero else option.low, option.high)
    # A slider made from the parameter gets the range of the page's own.
    usual = (min(option.slider), max(option.slider)) if option.slider else None
    number: Any = param.Integer if option.kind == "whole" else param.Number
    return number(bounds=bounds, softbounds=usual, allow_None=default is None, **about)
