"""Remakes the pictures in docs/images/ from the real page: `make screenshots`."""

from playwright.sync_api import sync_playwright

from batchlab.app.cli import main as batchlab
from batchlab.app.export.images import launch
from tests import servers
from tests.browser.driving import seek, visit

IMAGES = servers.ROOT / "docs" / "images"


def main() -> None:
    batchlab(["export", str(IMAGES / "compare.gif")])
    with servers.batchlab_serve() as server, sync_playwright() as playwright:
        size = {"width": 1280, "height": 720}
        page = launch(playwright).new_page(viewport=size, device_scale_factor=1.5)
        seek(visit(page, server.url, "scene=orca"), 4)
        page.screenshot(path=IMAGES / "lesson.png")


if __name__ == "__main__":
    main()
