"""What every Bokeh picture is made of: named sources, two axes, and spots to point at."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Unpack

from batchlab.core.presentation.messages import Axis, Columns, Meaning, Plot, Spot
from batchlab.core.words import LONGEST_IN_MS

REQUEST_COLOURS = 12  # assets/styles/theme.css has them.


def colour_of(request: int) -> int:
    """Its first choice. colours.py may give it another."""
    return request % REQUEST_COLOURS


class Drawing:
    """Collects rows for the sources that app/page/plots.py names."""

    def __init__(self) -> None:
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._whole: dict[str, Columns] = {}
        self.spots: list[Spot] = []

    def add(self, source: str, **row: Any) -> None:
        self._rows[source].append(row)

    def box(
        self, source: str, left: float, right: float, bottom: float, top: float, **more: Any
    ) -> None:
        self._rows[source].append(
            {"left": left, "right": right, "bottom": bottom, "top": top, **more}
        )

    def set(self, source: str, **columns: list[Any]) -> None:
        self._whole[source] = columns

    def extend(self, source: str, **columns: Iterable[Any]) -> None:
        for name, cells in columns.items():
            self._whole.setdefault(source, {}).setdefault(name, []).extend(cells)

    def bars(self, source: str, bars: Iterable[tuple[float, float, float, float]]) -> None:
        """Boxes from left to right. Those that continue each other merge, and so paint sooner."""
        merged: list[list[float]] = []
        for left, right, bottom, top in bars:
            if merged and merged[-1][1:] == [left, bottom, top]:
                merged[-1][1] = right
            elif top > bottom:
                merged.append([left, right, bottom, top])
        if merged:
            edges = zip(("left", "right", "bottom", "top"), zip(*merged, strict=True), strict=True)
            self.extend(source, **dict(edges))

    def spot(
        self, left: float, right: float, bottom: float, top: float, **what: Unpack[Meaning]
    ) -> None:
        """A place that answers the pointer."""
        self.spots.append({"box": (left, right, bottom, top), **what})

    def figure(self, x: Axis, y: Axis) -> Plot:
        sources = {
            source: {name: [row[name] for row in rows] for name in rows[0]}
            for source, rows in self._rows.items()
        }
        return {"x": x, "y": y, "sources": sources | self._whole, "spots": self.spots, "go": {}}


def axis(low: float, high: float, ticks: Iterable[tuple[float, str]], label: str = "") -> Axis:
    return {
        "range": (low, high),
        "ticks": [(round(at, 4), text) for at, text in ticks],
        "label": label,
    }


def round_ticks(low: float, high: float, most: int, least_gap: float = 0) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    rough = max((high - low) / most, least_gap, 1e-6)
    power = 10.0 ** math.floor(math.log10(rough))
    gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [n * gap for n in range(math.ceil(low / gap), math.floor(high / gap + 1e-9) + 1)]


def plain(value: float) -> str:
    """A tick's number, with no trailing zeros."""
    return f"{value:,.4f}".rstrip("0").rstrip(".")


def time_ticks(low: float, high: float, unit: str, most: int = 9) -> list[tuple[float, str]]:
    ticks = round_ticks(low, high, most, least_gap=1)
    if unit == "steps":
        return [(at, plain(at) if at != ticks[0] else f"step {plain(at)}") for at in ticks]
    return in_one_unit(ticks, high)


def in_one_unit(ticks_ms: Iterable[float], high_ms: float) -> list[tuple[float, str]]:
    """That in which a sentence would give the axis's end."""
    size, unit = (1, "ms") if high_ms < LONGEST_IN_MS else (1000, "s")
    return [(at, f"{plain(at / size)} {unit}") for at in ticks_ms]
