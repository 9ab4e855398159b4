"""Columns of numbers, with a decimal point or a decimal comma, read without passing through floats.

`1,234` is a thousand and more to some and a little over one to others. The rest of the file decides
which, and where it cannot, the file is refused.
"""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation

from batchlab.core.inputs.options import MOST_TOKENS
from batchlab.core.traces.columns import LONGEST_CELL, Column

_OTHER_MARK = {".": ",", ",": "."}
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_SPACERS = " '’\u00a0\u202f\u2009"  # These group digits, and never mark a fraction.
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}
_MOST_DIGITS = 40  # Before the decimal mark. `1e999999` would take long to turn into an integer.
# Spreadsheets use semicolons where the comma is the decimal mark.
_USUAL_MARK = {";": ","}
# As databases, R, NumPy and pandas write it.
_MISSING = frozenset(("", "null", "none", "na", "n/a", "\\n", "nan", "nat"))


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def number(cell: str, mark: str) -> Decimal | None:
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(f"[{_OTHER_MARK[mark]}{_SPACERS}]", "", cell)
    if _OTHER_MARK[mark] in cell or len(cell) > LONGEST_CELL:
        return None
    try:
        value = Decimal(cell.replace(",", "."))
    except InvalidOperation:
        return None
    return value if value.is_finite() and value.adjusted() < _MOST_DIGITS else None


def scaled(cell: str, mark: str, decimals: int) -> int | None:
    """The number times 10 ** decimals, to the nearest whole; None if the cell is not a number."""
    whole, _, fraction = cell.partition(mark)
    if len(fraction) <= decimals and len(whole) < _MOST_DIGITS and (whole + fraction).isdecimal():
        return int(whole + fraction.ljust(decimals, "0"))  # In a third of Decimal's time.
    value = number(cell, mark)
    return None if value is None else round(value.scaleb(decimals))


def rough(cell: str) -> float | None:
    """The number, if the cell is one. It may be misread, so it serves only to judge a column."""
    return next((float(n) for mark in _OTHER_MARK if (n := number(cell, mark)) is not None), None)


def decimal_mark(column: Column, others: Sequence[Column], delimiter: str, counts: bool) -> str:
    """The column's decimal mark. `counts` says that it holds whole numbers."""
    everything = "".join(column.cells)
    if "." not in everything and "," not in everything:
        return "."
    for witness in (column, *others):
        if mark := _mark_shown(witness.cells):
            return mark
    usual = _USUAL_MARK.get(delimiter, ".")
    unusual = [row for row, cell in enumerate(column.cells) if _OTHER_MARK[usual] in cell]
    doubtful = [row for row in unusual if _TWO_READINGS.fullmatch(column.cells[row])]
    # Tokens are whole, so 4,808 of them shows that the comma groups thousands; 4,000 would not.
    if doubtful and not (counts and any(column.cells[row][-3:] != "000" for row in doubtful)):
        digits = column.cells[doubtful[0]].replace(",", ".")
        raise column.error(
            doubtful[0],
            f"could mean {digits.replace('.', '')} or {digits.rstrip('0').rstrip('.')}; "
            f"save the file with decimal points, commas between cells and no thousands separators",
        )
    return usual


def token_counts(column: Column, mark: str) -> list[int]:
    """An empty cell counts as no tokens."""
    if all(map(str.isdecimal, column.cells)):  # The usual case, and several times quicker.
        counts = list(map(int, column.cells))
    else:
        counts = [_token_count(column, row, mark) for row in range(len(column.cells))]
    if max(counts, default=0) > MOST_TOKENS:
        row = next(row for row, count in enumerate(counts) if count > MOST_TOKENS)
        raise column.error(row, f"is over the limit of {MOST_TOKENS:,} tokens")
    return counts


def _token_count(column: Column, row: int, mark: str) -> int:
    count = 0 if is_missing(column.cells[row]) else number(column.cells[row], mark)
    if count is None or count < 0 or count != int(count):
        raise column.error(row, "is not a count of tokens (a whole number, 0 or more)")
    return int(count)


def _mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark in _OTHER_MARK if number(cell, mark) is not None]
            if len(fitting) == 1:
                return fitting[0]
    return None
