"""A small chart of lines, dots or cells, with the sentence and the table that say the same."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from batchlab.core import words
from batchlab.core.presentation.drawing import Drawing, axis, in_one_unit, plain, round_ticks
from batchlab.core.presentation.messages import Axis, Changes, ChartPlot, KeyEntry

SIDE_SERIES = ("upper", "lower")
SERIES = (*SIDE_SERIES, "warm", "good")  # Roles; the stylesheet gives them their colours.

Point = tuple[float, float | None]


@dataclass(frozen=True)
class Scale:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False
    text: Callable[[float], str] = plain

    def __call__(self, value: float) -> float:
        return math.log2(max(value, self.low)) if self.log else value

    def axis(self, headroom: float = 0) -> Axis:
        low, high = self(self.low), self(self.high) + headroom
        margin = (high - low) * 0.04 or 0.5
        ticks = [(self(at), text) for at, text in self.ticks]
        return axis(low - margin, high + margin, ticks, self.label)


def linear(
    label: str,
    values: Iterable[float | None],
    text: Callable[[float], str] = plain,
    tick: Callable[[float], str] = plain,
) -> Scale:
    """From zero, so that heights can be compared."""
    high = max(filter(None, values), default=1) * 1.08
    return Scale(label, 0, high, [(at, tick(at)) for at in round_ticks(0, high, 6)], text=text)


def doubling(label: str, values: Iterable[float], text: Callable[[float], str] = plain) -> Scale:
    """A logarithmic scale for counts, with ticks at powers of two."""
    low, *_, high = sorted([*values] * 2)
    powers = range(math.ceil(math.log2(low)), math.floor(math.log2(high)) + 1)
    ticks = [(2.0**n, text(2.0**n)) for n in powers[:: 1 + len(powers) // 9]]
    return Scale(label, low, high, ticks, log=True, text=text)


def shares(label: str, text: Callable[[float], str], high: float = 1) -> Scale:
    return Scale(label, 0, high, [(n / 4, f"{n / 4:.0%}") for n in range(5)], text=text)


def linear_times(label: str, values_ms: Iterable[float | None]) -> Scale:
    longest = max(filter(None, values_ms), default=1)
    high = 1.08 * longest
    ticks = in_one_unit(round_ticks(0, high, 6), longest)
    return Scale(label, 0, high, ticks, text=words.duration)


def times_scale(label: str, values_ms: Iterable[float | None]) -> Scale:
    """Times: linear while they are alike, logarithmic where they span decades."""
    known = [value for value in values_ms if value] or [1]
    low, high = min(known), max(known)
    if high < 12 * low:
        return linear_times(label, known)
    factors = (1, 3) if high < 3000 * low else (1,)
    steps = [factor * 10.0**n for n in range(-1, 13) for factor in factors]
    ticks = in_one_unit((at for at in steps if low / 1.2 <= at <= high * 1.2), high)
    return Scale(f"{label} (log scale)", low / 1.2, high * 1.2, ticks, True, words.duration)


class Chart:
    def __init__(self, x: Scale, y: Scale) -> None:
        self.x, self.y, self.drawing = x, y, Drawing()
        self.key: list[KeyEntry] = []
        self._headroom = 0.0
        self._columns: dict[str, dict[float, str]] = {}
        self._points: list[tuple[float, float]] = []

    def line(
        self,
        name: str,
        series: str,
        points: Iterable[Point],
        dots: bool = True,
        go: Callable[[float], Changes] | None = None,
    ) -> None:
        """Only the lower side's line is solid, so that colour is not the only cue. `go` gives the
        changes that open the run at an x."""
        known = [(x, y) for x, y in points if y is not None]
        xs, ys = [self.x(x) for x, _ in known], [self.y(y) for _, y in known]
        source = "lines" if series == "lower" else "dashed"
        self.drawing.add(source, xs=xs, ys=ys, series=SERIES.index(series))
        self.key.append({"name": name, "look": f"line {series}"})
        self._columns[name] = {x: self.y.text(y) for x, y in known}
        self._points += known
        for x, y in known if dots else ():
            tip = f"{name}: {self.y.text(y)}\n{self._x_name}: {self.x.text(x)}"
            self.dot(x, y, series, tip, go(x) if go else None)

    def dot(self, x: float, y: float, series: str, tip: str, go: Changes | None = None) -> None:
        at_x, at_y = self.x(x), self.y(y)
        self.drawing.add("dots", x=at_x, y=at_y, series=SERIES.index(series))
        self.drawing.spot(at_x, at_x, at_y, at_y, tip=tip)
        if go:
            self.drawing.spots[-1]["go"] = go

    def band(self, name: str, rows: Sequence[tuple[float, float, float]]) -> None:
        for x, low, high in rows:
            self.drawing.add("band", x=self.x(x), low=self.y(low), high=self.y(high))
        self.key.append({"name": name, "look": "band"})
        text = self.y.text
        self._columns[name] = {x: f"{text(low)} to {text(high)}" for x, low, high in rows}

    def ring(self, name: str, x: float, y: float | None) -> None:
        if y is not None:
            self.drawing.add("rings", x=self.x(x), y=self.y(y))
            if (entry := KeyEntry(name=name, look="ring")) not in self.key:
                self.key.append(entry)

    def crosses(self, name: str, heading: str, remarks: dict[float, str]) -> None:
        """Marks the lines' points at these places. The remarks go in the tips and the table."""
        if not remarks:
            return
        self._columns[heading] = remarks
        self.key.append({"name": name, "look": "cross"})
        tips = {self.x(x): f"\n{heading}: {remark}" for x, remark in remarks.items()}
        for spot in self.drawing.spots:
            spot["tip"] += tips.get(spot["box"][0], "")
        for x, y in self._points:
            if x in remarks:
                self.drawing.add("crosses", x=self.x(x), y=self.y(y))

    def vertical(self, x: float, text: str, side: str = "left", other: str = "") -> bool:
        """Says whether there is room on its left, which `other` is for if `text` is not."""
        # The label stands above the data, so that no line runs through it.
        self._headroom = 0.09 * (self.y(self.y.high) - self.y(self.y.low))
        at, top = self.x(x), self.y(self.y.high) + self._headroom
        self.drawing.add("rules", xs=[at, at], ys=[self.y(self.y.low), top])
        has_room = at >= 0.77 * self.x(self.x.low) + 0.23 * self.x(self.x.high)
        left, right = (text, "") if side == "left" and has_room else (other * has_room, text)
        for label, anchor in ((left, "top_right"), (right, "top_left")):
            if label:
                self.drawing.add("notes", x=at, y=top, text=label, anchor=anchor)
        return has_room

    def horizontal(self, y: float, text: str) -> None:
        at = self.y(y)
        self.drawing.add("rules", xs=[self.x(self.x.low), self.x(self.x.high)], ys=[at, at])
        self.key.append({"name": text, "look": "line rule"})

    def figure(self, caption: str, warning: str = "") -> ChartPlot:
        xs = sorted({x for column in self._columns.values() for x in column})
        rows = [
            [self.x.text(x), *(column.get(x, words.NO_VALUE) for column in self._columns.values())]
            for x in xs
        ]
        return {
            **self.drawing.figure(self.x.axis(), self.y.axis(self._headroom)),
            "caption": caption,
            "warning": warning,
            "key": self.key,
            "table": {"head": [self._x_name, *self._columns], "rows": rows},
        }

    @property
    def _x_name(self) -> str:
        return self.x.label.removesuffix(" (log scale)")
