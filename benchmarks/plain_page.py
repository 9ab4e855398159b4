"""The yardstick of benchmarks.classroom: two figures and six sliders, built for each visitor."""

import panel as pn
from bokeh.plotting import figure

pn.extension()

figures = [figure(height=250), figure(height=250)]
for each in figures:
    each.quad(left=[0, 1], right=[1, 2], bottom=[0, 1], top=[1, 2])
sliders = [
    pn.widgets.IntSlider(start=1, end=32)  # type: ignore[no-untyped-call]
    for _ in range(6)
]
pn.Column(*sliders, *figures).servable()
