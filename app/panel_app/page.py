"""The whole page as a Panel app: our shell is its template, and one component carries the visit."""

import panel as pn
from bokeh.document import Document

from batchlab.app import resources
from batchlab.app.open_files import raise_open_files_limit
from batchlab.app.page.shell import shell
from batchlab.app.panel_app.bridge import Bridge


class Page(Bridge):
    _esm = resources.script("component")


def open_page(document: Document) -> None:
    raise_open_files_limit()
    pn.extension()  # Without this, Panel sends the scripts of all its extensions.
    Page().server_doc(document, location=False)  # The page keeps its address itself.
    document.template = shell()
    document.template_variables["root_url"] = pn.state.rel_path or "."
    # The page reconnects by loading itself again, which also works if the server is a new one.
    document.config.update(reconnect_session=False, notify_connection_status=False)
