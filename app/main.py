"""What `panel serve app` runs for each visitor."""

from bokeh.io import curdoc

from batchlab.app.panel_app.page import open_page

open_page(curdoc())
