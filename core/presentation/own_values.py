"""Values that text cannot hold, such as a scheduler's source. They travel beside a page's query.

Only the page's host can supply one. The query can then name it, but can never name a file.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from batchlab.core.inputs.option import Value
from batchlab.core.inputs.overrides import overrides_text, read_overrides
from batchlab.core.scenarios.precedence import parse_option
from batchlab.core.scenarios.scenario import Scenario

IN_THE_LAB = "lab"  # In place of an option, for the scheduler that the Lab's editor holds.


class Own(NamedTuple):
    option: str
    name: str  # What a query calls it.
    value: Any
    is_default: bool = False  # Whether it applies where the query does not give the option.


def value_of(option: str, raw: object, own: Sequence[Own]) -> Any:
    """What the text of an option stands for. A side's overrides come out as a dict."""
    if option in ("a", "b"):
        return read_overrides(option, raw, lambda name, text: value_of(name, text, own))
    return next((each.value for each in own if (each.option, each.name) == (option, raw)), raw)


def checked_text(option: str, text: str, own: Sequence[Own]) -> str:
    """Its shortest form, unless it names such a value. Raises an `OptionError` if it is bad."""
    parsed = parse_option(option, value_of(option, text, own))
    return text if any(each.name in text for each in own) else str(parsed)


def query_for(scenario: Scenario) -> tuple[dict[str, str], tuple[Own, ...]]:
    """A scenario as a page has it."""
    own: dict[str, Own] = {}

    def text_of(option: str, value: object) -> str:
        if isinstance(value, Value):
            return str(value)
        name = str(value).replace(",", " ")
        while own.setdefault(name, Own(option, name, value)).value != value:
            name += "′"
        return name

    query = {name: text_of(name, value) for name, value in scenario.given.items()}
    for side in query.keys() & {"a", "b"}:
        overrides = scenario.overrides(side).items()
        query[side] = overrides_text({name: text_of(name, value) for name, value in overrides})
    return query, tuple(own.values())
