"""The served page's HTML, with its styles and its script."""

from functools import cache

import bokeh
import jinja2

from batchlab.app import resources
from batchlab.app.page import layouts

BOKEHJS = "static/js/bokeh.min.js"  # Where any Bokeh server has it.


@cache
def shell(has_live: bool = False) -> jinja2.Template:
    """It needs `root_url`. Given Panel's variables too, it talks through a Panel session."""
    parts = {
        "frame": layouts.frame("page", has_live),
        "stylesheet": resources.stylesheet(),
        "script": resources.script("page"),
        "bokehjs": f"{BOKEHJS}?v={bokeh.__version__}",
    }
    return resources.templates().get_template("shell.html", globals=parts)
