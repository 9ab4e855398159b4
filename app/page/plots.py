"""The Bokeh figures. Each is built once per process, with named and empty sources.

A figure costs a server far more to build than a simulation does, so visitors share these. In the
browser, assets/scripts/figure/plot.js fills the sources from each picture and colours each role.
"""

import json
from functools import cache
from typing import Any

import bokeh.models
from bokeh.embed import json_item
from bokeh.model import Model
from bokeh.transform import transform

from batchlab.core.presentation.charts.chart import SERIES
from batchlab.core.presentation.drawing import REQUEST_COLOURS
from batchlab.core.presentation.timeline.slots import SLOTS

models: Any = bokeh.models  # Its stubs reject keywords passed on in a dict, as these are.

BOX = {edge: edge for edge in ("left", "right", "bottom", "top")}
HEAT_COLOURS = 9


def themed(model: Model, **roles: str | list[str]) -> Any:
    """Notes which CSS variable each property takes. Bokeh cannot read those by itself."""
    model.tags = [json.dumps(roles)]
    return model


def _palette(roles: list[str], high: float) -> Any:
    mapper = models.LinearColorMapper(palette=["grey"] * len(roles), low=0, high=high)
    return themed(mapper, palette=roles)


class _Canvas:
    """A plot with no tools, so that it never captures a page's scrolling."""

    def __init__(self) -> None:
        self.plot: Any = models.Plot(
            x_range=models.Range1d(0, 1),
            y_range=models.Range1d(0, 1),
            sizing_mode="stretch_both",
            toolbar_location=None,
            title=None,
            background_fill_color=None,
            border_fill_color=None,
            outline_line_color=None,
            min_border=2,
            min_border_right=16,
        )
        self._sources: dict[str, Any] = {}

    def axis(self, name: str, side: str, grid: bool, **style: Any) -> None:
        ticker = models.FixedTicker(ticks=[])
        formatter = models.CustomJSTickFormatter(code="return labels.get(tick);")
        axis = models.LinearAxis(
            name=name, ticker=ticker, formatter=formatter, axis_line_color=None,
            major_tick_line_color=None, minor_tick_line_color=None, major_tick_out=0,
            major_tick_in=0, axis_label_text_font_style="normal", **style,
        )  # fmt: skip
        roles = {"color": "muted", "font": "font", "font_size": "size"}
        labels = ("major_label", "axis_label")
        themed(axis, **{f"{at}_text_{key}": role for at in labels for key, role in roles.items()})
        self.plot.add_layout(axis, side)
        if grid:
            lines = models.Grid(dimension=int(name == "y"), ticker=ticker)
            self.plot.add_layout(themed(lines, grid_line_color="grid"))

    def layer(self, source: str, glyph: Model, *columns: str, **roles: str) -> None:
        if source not in self._sources:
            empty: Any = {column: [] for column in columns}
            self._sources[source] = models.ColumnDataSource(empty, name=source)
        self.plot.add_glyph(self._sources[source], themed(glyph, **roles))

    def boxes(self, source: str, *columns: str, roles: dict[str, str], **style: Any) -> None:
        glyph = models.Quad(**BOX, **{"line_color": None, **style})
        self.layer(source, glyph, *BOX, *columns, **roles)

    def text(self, source: str, *columns: str, color: str, **style: Any) -> None:
        glyph = models.Text(x="x", y="y", text="text", **style)
        roles = {"text_font": "font", "text_color": color}
        if "text_font_size" not in style:
            roles["text_font_size"] = "size"
        self.layer(source, glyph, "x", "y", "text", *columns, **roles)

    def to_json(self) -> str:
        return json.dumps(json_item(self.plot), separators=(",", ":"))


def _lane() -> _Canvas:
    canvas = _Canvas()
    canvas.axis("x", "below", grid=True, major_label_policy=models.NoOverlap(min_distance=12))
    canvas.axis("y", "left", grid=False, major_label_standoff=4)
    canvas.axis("peaks", "right", grid=False, major_label_standoff=0)
    # The borders are fixed, so that the lanes line up.
    themed(
        canvas.plot, **{f"min_border_{side}": f"{side}-border" for side in ("left", "right", "top")}
    )
    colour, deep = (
        transform(
            "colour",
            _palette([f"{shade}-{n}" for n in range(REQUEST_COLOURS)], REQUEST_COLOURS - 1),
        )
        for shade in ("request", "deep")
    )
    # A pattern is cheap only as a constant, so each hatched state has a layer of its own.
    hatched: dict[str, Any] = {"hatch_pattern": "/", "hatch_scale": 12, "hatch_weight": 1}
    padding = {"fill_color": "padding", "hatch_color": "hatch"}
    canvas.boxes("idle", roles={"fill_color": "idle"})
    canvas.boxes("padding", roles=padding, **hatched)
    canvas.boxes("generating", "colour", roles={}, fill_color=colour)
    canvas.boxes("prefill", "colour", roles={}, fill_color=deep)
    dotted: dict[str, Any] = {"hatch_pattern": ".", "hatch_scale": 6, "hatch_color": "white"}
    canvas.boxes("recompute", roles={}, fill_color=None, **dotted)
    canvas.boxes("rejected_share", roles={"fill_color": "paper"}, fill_alpha=0.7)
    canvas.boxes("stalled", "colour", roles={}, fill_color=colour, fill_alpha=0.3)
    for state in ("generating", "prefill", "stalled"):
        canvas.boxes(f"count_{state}", roles={"fill_color": state})
    canvas.boxes("count_padding", roles=padding, **hatched)
    step_lines = models.Segment(x0="x", x1="x", y0=SLOTS[0], y1=SLOTS[1], line_alpha=0.3)
    canvas.layer("step_lines", step_lines, "x", line_color="paper")
    band_lines = models.Segment(x0="x", x1="x", y0="bottom", y1="top", line_alpha=0.3)
    canvas.layer("band_lines", band_lines, "x", "bottom", "top", line_color="paper")
    curve = {name: name for name in ("x0", "y0", "x1", "y1", "cx0", "cx1")}
    transfer = models.Bezier(**curve, cy0="y0", cy1="y1", line_color=deep, line_width=2)
    canvas.layer("transfers", transfer, *curve, "colour")
    canvas.boxes("marker", roles={"fill_color": "ink", "line_color": "ink"}, fill_alpha=0.2)
    dot = models.Scatter(x="x", y="y", line_color=None)
    canvas.layer("tokens", dot, "x", "y", fill_color="on-request", size="token")
    hollow = models.Scatter(x="x", y="y", fill_color=None)
    canvas.layer("rejected", hollow, "x", "y", line_color="on-request", size="token")
    for source, ink in (("names", "on-request"), ("prefill_names", "on-deep")):
        canvas.text(
            source,
            "size",
            color=ink,
            text_font_size={"field": "size"},
            anchor="center_left",
            x_offset=3,  # At its start, so that it shows as soon as the playhead gets there.
            text_font_style="bold",
        )
    for source, ink, ground in (("hits", "paper", "good"), ("misses", "danger", "paper")):
        tag = models.Text(
            x="x", y="y", text="text", text_font_size={"field": "size"}, text_font_style="bold",
            anchor="center_right", padding=(2, 1), border_radius=3,
        )  # fmt: skip
        roles = {"text_font": "font", "text_color": ink, "background_fill_color": ground}
        canvas.layer(source, tag, "x", "y", "text", "size", **roles)
    canvas.text("notes", color="muted", anchor="center")
    canvas.boxes("waits", "colour", roles={}, fill_color=colour)
    for source, role in (
        ("queue", "strip"),
        ("memory_bound", "strip"),
        ("compute_bound", "warm"),
        ("overhead_bound", "upper"),
        ("held", "held"),
        ("filled", "filled"),
    ):
        canvas.boxes(source, roles={"fill_color": role})
    rule = models.Segment(x0="left", x1="right", y0="y", y1="y", line_dash="dotted")
    canvas.layer("rules", rule, "left", "right", "y", line_color="muted")
    canvas.boxes("cuts", roles={"fill_color": "paper", "line_color": "edge"}, line_dash="dotted")
    arrival = models.Scatter(x="x", y="y", marker="triangle", fill_color=colour, line_width=0.5)
    canvas.layer("arrivals", arrival, "x", "y", "colour", line_color="muted", size="mark")
    eviction = models.Scatter(x="x", y="y", marker="x", line_width=3)
    canvas.layer("preemptions", eviction, "x", "y", line_color="danger", size="ring")
    finish = models.Segment(x0="x", x1="x", y0=0, y1=1000, line_width=1.5)
    canvas.layer("finish", finish, "x", line_color="ink")
    canvas.boxes("lit", roles={"line_color": "ink"}, fill_color=None, line_width=2)
    return canvas


def _chart() -> _Canvas:
    canvas = _Canvas()
    canvas.axis("x", "below", grid=False, major_label_policy=models.NoOverlap(min_distance=8))
    canvas.axis("y", "left", grid=True)
    series = transform("series", _palette(list(SERIES), len(SERIES) - 1))
    heat = transform("heat", _palette([f"heat-{index}" for index in range(HEAT_COLOURS)], 1))
    canvas.boxes("cells", "heat", roles={"line_color": "paper"}, fill_color=heat, line_width=0.5)
    canvas.boxes("chosen", roles={"line_color": "warm"}, fill_color=None, line_width=3)
    band = models.VArea(x="x", y1="low", y2="high", fill_alpha=0.18)
    canvas.layer("band", band, "x", "low", "high", fill_color="lower")
    rule = models.MultiLine(xs="xs", ys="ys", line_dash=[2, 4], line_width=1.5)
    canvas.layer("rules", rule, "xs", "ys", line_color="muted")
    for source, dash in (("dashed", [7, 4]), ("lines", [])):
        line = models.MultiLine(xs="xs", ys="ys", line_color=series, line_width=2.5, line_dash=dash)
        canvas.layer(source, line, "xs", "ys", "series")
    dot = models.Scatter(x="x", y="y", fill_color=series)
    canvas.layer("dots", dot, "x", "y", "series", line_color="paper", size="dot")
    cross = models.Scatter(x="x", y="y", marker="x", line_width=2)
    canvas.layer("crosses", cross, "x", "y", line_color="danger", size="mark")
    ring = models.Scatter(x="x", y="y", fill_color=None, line_width=2)
    canvas.layer("rings", ring, "x", "y", line_color="ink", size="ring")
    canvas.boxes("lit", roles={"line_color": "ink"}, fill_color=None, line_width=2)
    canvas.text("notes", "anchor", color="ink", anchor={"field": "anchor"}, padding=(6, 4))
    return canvas


@cache
def plot_json(kind: str) -> str:
    return {"lane": _lane, "chart": _chart}[kind]().to_json()
