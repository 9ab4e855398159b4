"""Looks up a roster's columns and cells in assets/homework/roster.toml."""

import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files

from batchlab.core.traces.tables import column_key

_TERMS = tomllib.loads(files("batchlab.assets").joinpath("homework/roster.toml").read_text("utf-8"))
_COLUMNS = {kind: [*map(column_key, names)] for kind, names in _TERMS["columns"].items()}
_CELLS = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _TERMS["cells"].items()}


def columns_of(header: Sequence[str], *kinds: str) -> list[int]:
    """The positions of the columns of these kinds, the likeliest first."""
    keys = [*map(column_key, header)]
    terms = (term for kind in kinds for term in _COLUMNS[kind] if term in keys)
    return [at for term in terms for at, key in enumerate(keys) if key == term]


def is_like(kind: str, cell: str) -> bool:
    return bool(_CELLS[kind].search(cell))
