"""Reads a picture as its reader would: a mark's value is what the ticks of its axes say."""

import math
import re

import pytest

from batchlab.core.presentation.charts.chart import SERIES

_UNITS = {"": 1, "×": 1, "ms": 1, "s": 1000, "%": 0.01}


def close_to(values, abs=1e-9):
    """Like `pytest.approx`, for a list of tuples."""
    return [pytest.approx(each, abs=abs) for each in values]


def rows(figure, source, *columns):
    found = figure["sources"].get(source)
    return list(zip(*(found[column] for column in columns), strict=True)) if found else []


def value_at(axis, place):
    """Fails if the place is off the axis, or if the ticks fit neither a linear nor a log scale."""
    low, high = axis["range"]
    assert low <= place <= high
    told = ((at, re.fullmatch(r"([\d.,]+) ?(.*)", text)) for at, text in axis["ticks"])
    ticks = [(at, float(m[1].replace(",", "")) * _UNITS[m[2]]) for at, m in told if m]
    assert ticks
    if all(math.isclose(at, value) for at, value in ticks):
        return place
    assert [2**at for at, _ in ticks] == pytest.approx([value for _, value in ticks], rel=0.005)
    return 2**place


def point_at(chart, x, y):
    return value_at(chart["x"], x), value_at(chart["y"], y)


def marks(chart, source):
    return [point_at(chart, x, y) for x, y in rows(chart, source, "x", "y")]


def curve(chart, series):
    """The points of a series' line. Its dots, if it has any, must lie on them."""
    index = SERIES.index(series)
    lines = [row for name in ("lines", "dashed") for row in rows(chart, name, "xs", "ys", "series")]
    (places,) = [list(zip(xs, ys, strict=True)) for xs, ys, n in lines if n == index]
    assert [(x, y) for x, y, n in rows(chart, "dots", "x", "y", "series") if n == index] in (
        [],
        places,
    )
    return [point_at(chart, x, y) for x, y in places]


def vertical_rules(chart):
    return [value_at(chart["x"], xs[0]) for (xs,) in rows(chart, "rules", "xs") if xs[0] == xs[1]]


def horizontal_rules(chart):
    return [value_at(chart["y"], ys[0]) for (ys,) in rows(chart, "rules", "ys") if ys[0] == ys[1]]
