"""JSON a piece at a time, for lists too long to hold."""

import json
from collections.abc import Iterator
from itertools import islice

ITEMS_AT_A_TIME = 100


def json_pieces(value: object) -> Iterator[str]:
    """Joined, they are what `json.dumps` gives. An iterator in a dict is written as a list."""
    if isinstance(value, dict):
        yield "{"
        for at, (key, item) in enumerate(value.items()):
            yield f"{', ' if at else ''}{json.dumps(key)}: "
            yield from json_pieces(item)
        yield "}"
    elif isinstance(value, Iterator):
        yield "["
        separator = ""
        # One call for many items is several times faster than a call for each.
        while items := list(islice(value, ITEMS_AT_A_TIME)):
            yield separator + json.dumps(items)[1:-1]
            separator = ", "
        yield "]"
    else:
        yield json.dumps(value)
