"""How numbers and requests are named, so that the page, the terminal and the lesson agree."""

import math
from collections.abc import Callable, Iterable
from decimal import ROUND_FLOOR, Context
from string import ascii_uppercase

NO_VALUE = "–"
LONGEST_IN_MS = 10_000


def request_name(request: int, requests: int) -> str:
    """A letter while the alphabet lasts for the whole run, else the id."""
    return ascii_uppercase[request] if requests <= len(ascii_uppercase) else str(request)


def number(value: float | None) -> str:
    """One decimal under 100 and none from there on, and never an exponent."""
    if value is None:
        return NO_VALUE
    return f"{value:,.0f}" if value >= 99.95 or value == 0 else f"{value:.1f}"


def whole(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:,.0f}"


def rounded_down(value: float, digits: int) -> float:
    """To so many significant digits. The error of a float's last digits is dropped first."""
    return float(Context(digits, ROUND_FLOOR).create_decimal(f"{value:.12g}"))


def rate(per_s: float, digits: int = 3) -> str:
    """Rounded down, since a rate may be a limit, and a server fails just above that."""
    return f"{rounded_down(per_s, digits):,.12f}".rstrip("0").rstrip(".")


def goodput(share: float | None) -> str:
    """Rounded down, so that a share which falls short of a target never reads as meeting it."""
    return NO_VALUE if share is None else f"{math.floor(round(1000 * share, 6)) / 10:.1f}%"


def pace(tokens_per_s: float | None) -> str:
    return NO_VALUE if tokens_per_s is None else f"{number(tokens_per_s)} tok/s"


def duration(ms: float | None) -> str:
    if ms is None:
        return NO_VALUE
    return f"{number(ms)} ms" if ms < LONGEST_IN_MS else seconds(ms)


def seconds(ms: float | None) -> str:
    if ms is None:
        return NO_VALUE
    return f"{ms / 1000:.2f} s" if ms < LONGEST_IN_MS else f"{number(ms / 1000)} s"


def in_unit_of(longest_ms: float) -> Callable[[float | None], str]:
    """How to write the times on a picture whose axis goes so far."""
    return duration if longest_ms < LONGEST_IN_MS else seconds


def like(times_ms: Iterable[float | None]) -> Callable[[float | None], str]:
    """How to write times that stand side by side: in one unit, unless they are far apart."""
    known = [ms or 0 for ms in times_ms]
    return seconds if min(known) >= 1000 and max(known) >= LONGEST_IN_MS else duration


def percent(share: float | None) -> str:
    if share is None:
        return NO_VALUE
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def times(ratio: float | None) -> str:
    if ratio is None:
        return NO_VALUE
    return f"{ratio:.2f}×" if ratio < 9.995 else f"{number(ratio)}×"


def round_times(ratio: float | None) -> str:
    """For the page: two digits, but three near 1, where the third is all that there is to tell."""
    if ratio is None:
        return NO_VALUE
    return format(ratio, ".2f" if ratio < 1.095 else ".1f" if ratio < 9.95 else ",.0f") + "×"


def beside(value: float, bound: float, decimals: int = 2) -> str:
    """With as many decimals as it takes to show which side of the bound the value is on."""
    while decimals < 9 and (round(value, decimals) < bound) != (value < bound):
        decimals += 1
    return f"{value:,.{decimals}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 6) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def spreadsheet_text(name: str) -> str:
    """An apostrophe stops a spreadsheet from taking a name for a formula, a number or a date."""
    is_safe = name[0].isalpha() and name.casefold() not in ("true", "false")
    return name if is_safe else f"'{name}"


def without_formula(text: str) -> str:
    """The same only for text that starts like a formula, so that a number stays one."""
    is_formula = text.lstrip().startswith(tuple("=+-@＝＋－＠")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula else text
