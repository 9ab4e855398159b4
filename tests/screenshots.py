"""Remakes the pictures in docs/images/ from the real page: `make screenshots`."""

from playwright.sync_api import sync_playwright

from tests import prepare, servers
from tests.browser.driving import visit

# For each picture: the link, and a text that shows once it is complete.
SHOTS = {
    "compare": ("", "Among 50 seeds"),
    "lesson": ("scene=orca", "What did Orca change?"),
}


def main() -> None:
    with servers.batchlab_serve() as server, sync_playwright() as playwright:
        browser = prepare.launch(playwright)
        for name, (query, text) in SHOTS.items():
            page = browser.new_page(
                viewport={"width": 1280, "height": 720}, device_scale_factor=1.5
            )
            visit(page, server.url, query).get_by_text(text).wait_for()
            page.screenshot(path=servers.ROOT / "docs" / "images" / f"{name}.png")


if __name__ == "__main__":
    main()
