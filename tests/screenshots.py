"""Remakes the pictures in docs/images/ from the real page: `make screenshots`."""

import os
import re
from itertools import cycle

from playwright.sync_api import expect, sync_playwright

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
        live(page)


def live(projector) -> None:
    """A continuous round that is over, and a static one under way, with the same ten phones."""
    room = os.environ | {"BATCHLAB_ROOM": "192.168.1.20:5006"}  # It is only shown.
    with servers.batchlab_live(env=room) as server:
        projector.goto(re.search(r"http\S+key=\w+", server.log)[0])
        phones = [projector.context.browser.new_page() for _ in range(10)]
        for phone in phones:
            phone.goto(f"{server.url}join")
        for batching in ("Continuous", "Static"):
            projector.get_by_label(batching, exact=True).check()
            projector.get_by_role("button", name="Start round").click()
            for phone, kind in zip(phones, cycle(("question", "essay", "question"))):
                phone.click(f"[value={kind}]")
            if batching == "Continuous":
                expect(projector.locator("[data-activity=idle]")).to_have_count(4, timeout=60_000)
                projector.get_by_role("button", name="End round").click()
        projector.wait_for_timeout(12_000)
        projector.screenshot(path=IMAGES / "live.png")


if __name__ == "__main__":
    main()
