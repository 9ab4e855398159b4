"""What `panel serve app` runs for each visitor."""

from batchlab.app.page import page

page().servable(title="batchlab")
