"""The whole app as a Panel page: a shell of our own, which opens the session's websocket."""

import gc
from functools import cache

import bokeh
import jinja2
from bokeh.document import Document
from panel.io.state import state

from batchlab.app.components import channel
from batchlab.app.serving import compression, connections
from batchlab.app.web import layouts, resources
from batchlab.app.web.figures import figure_json


def open_page(document: Document) -> None:
    """The document stays empty: the browser makes its own from each picture."""
    warm_up()
    channel.pages.add(document)
    document.template = _shell()
    static = f"{state.rel_path or '.'}/static"
    document.template_variables["bokeh_url"] = f"{static}/js/bokeh.min.js?v={bokeh.__version__}"


@cache
def warm_up() -> None:
    """What is done once for all visitors."""
    connections.make_room()
    compression.compress_replies()
    channel.take_sockets()
    figure_json("lane"), figure_json("chart"), layouts.layout("compare", ""), _shell()
    # Panel collects garbage whenever a visitor has left, and everyone waits for that. Frozen,
    # the many objects of the imported libraries are passed over.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)  # A chart makes thousands of small objects, and no cycles.


@cache
def _shell() -> jinja2.Template:
    parts = {
        "frame": layouts.frame("page"),
        "stylesheet": resources.stylesheet(),
        "script": resources.script("page"),
    }
    return resources.templates().get_template("shell.html", globals=parts)
