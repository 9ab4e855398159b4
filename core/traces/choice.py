"""The `columns` option, with which a user says what the names do not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from batchlab.core.errors import OptionError, quoted
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.traces import names, tables

NO_ARRIVAL = "none"


class Choice(NamedTuple):
    """The columns that the user named. The others are empty."""

    prompt: str = ""
    output: str = ""
    # These may end in a unit. Only the header can tell, as a name may hold a colon.
    arrival: str = ""
    first: str = ""
    last: str = ""


def name_and_unit(chosen: str, header: Sequence[str]) -> tuple[str, str]:
    name, colon, ending = (part.strip() for part in chosen.rpartition(":"))
    if colon and chosen not in header:
        if ending.lower() in names.UNITS:
            return name, names.UNITS[ending.lower()]
        if not name or find(header, name) is not None:
            raise _refusal(f"gives the unit {quoted(ending)}, but it must be s, ms, us or ns")
    return chosen, ""


def parse_choice(columns: str | None) -> Choice:
    if columns is None:
        return Choice()
    chosen: dict[str, str] = {}
    # A comma starts a new part only before `word=`, so a name may hold one.
    for part in re.split(r",(?=\s*\w+\s*=)", str(OPTIONS["columns"].parse(columns)).rstrip(",")):
        role, _, name = (piece.strip() for piece in part.partition("="))
        role = {"first_token": "first", "last_token": "last"}.get(role, role)
        if role not in Choice._fields or not name:
            raise _refusal(f"has {quoted(part)}, but must be {OPTIONS['columns'].allowed}")
        if role in chosen:
            raise _refusal(f"gives {role} twice")
        chosen[role] = name
    return Choice(**chosen)


def find(header: Sequence[str], name: str) -> int | None:
    """Where a chosen column is. Its name may start with the path of the JSON list that holds it."""
    while name:
        if header.count(name) == 1:
            return header.index(name)
        for spelling in (name, f"{name}.value"):
            if (position := tables.position(header, spelling)) is not None:
                return position
        name = name.partition(".")[2]
    return None


def _refusal(problem: str) -> OptionError:
    return OptionError(f"columns {problem}.", ("columns",))
