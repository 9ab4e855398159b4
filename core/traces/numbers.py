"""Columns of numbers, with a decimal point or a decimal comma, read without passing through floats.

`1,234` is a thousand and more to some and a little over one to others. The rest of the file decides
which, and where it cannot, the file is refused.
"""

import re
from collections.abc import Iterable, Sequence

from batchlab.core.options import MOST_TOKENS
from batchlab.core.traces.columns import Column

_OTHER_MARK = {".": ",", ",": "."}
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_SPACERS = " '’\u00a0\u202f\u2009"  # These group digits, and never mark a fraction.
_NUMBER = {
    mark: re.compile(
        rf"([+-]?)(?=[{mark}]?\d)(\d{{0,30}}|[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}}){{1,9}})"
        rf"(?:[{mark}](\d{{0,40}}))?(?:[eE]([+-]?\d{{1,3}}))?",
        re.ASCII,
    )
    for mark, other in _OTHER_MARK.items()
}
# Spreadsheets use semicolons where the comma is the decimal mark.
_USUAL_MARK = {";": ","}
_TOKEN_DECIMALS = 9


def decimal_mark(column: Column, others: Sequence[Column], delimiter: str, counts: bool) -> str:
    """The column's decimal mark. `counts` says that it holds whole numbers."""
    if not any(mark in "".join(column.cells) for mark in _OTHER_MARK):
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
    counts = []
    for row, cell in enumerate(column.cells):
        if len(cell) < 10 and cell.isdecimal():
            count = int(cell)
        else:
            billionths = scaled(cell or "0", mark, _TOKEN_DECIMALS)
            count, fraction = divmod(billionths or 0, 10**_TOKEN_DECIMALS)
            if billionths is None or fraction or count < 0:
                raise column.error(row, "is not a count of tokens (a whole number, 0 or more)")
        if count > MOST_TOKENS:
            raise column.error(row, f"is over the limit of {MOST_TOKENS:,} tokens")
        counts.append(count)
    return counts


def scaled(cell: str, mark: str, decimals: int) -> int | None:
    """The number times 10 ** decimals, to the nearest whole; None if the cell is not a number."""
    whole, _, fraction = cell.partition(mark)
    digits, shift, sign = whole + fraction, decimals - len(fraction), ""
    if len(digits) > 40 or not digits.isdecimal():  # Not the plain, and much commoner, spelling.
        match = _NUMBER[mark].fullmatch(cell)
        if not match:
            return None
        sign, whole, fraction, exponent = match.groups("")
        digits = "".join(filter(str.isdecimal, whole)) + fraction
        shift = decimals - len(fraction) + int(exponent or 0)
    size: int = int(digits) * 10**shift if shift >= 0 else round(int(digits), shift) // 10**-shift
    return -size if sign == "-" else size


def _mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark, number in _NUMBER.items() if number.fullmatch(cell)]
            if len(fitting) == 1:
                return fitting[0]
    return None
