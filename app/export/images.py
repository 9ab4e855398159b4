"""Pictures of an exported page. A browser draws them, so that they are just what the page shows."""

import base64
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from batchlab.app import signals
from batchlab.app.export.gif import gif_of
from batchlab.core.errors import InputError

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page, Playwright

WIDTH, HEIGHT = 1280, 720
FRAME_MS = 100
STILL_MS = 2000  # For the finished picture, which a film starts and ends with.
FILM_SPEED = "2"
MOST_FRAMES = 600

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_IS_DRAWN = """() => globalThis.batchlabImages && [...document.querySelectorAll(".figure")]
    .every((figure) => figure.matches(".blank, [data-paints]") || !figure.offsetParent)"""
_SLIDE = """async (kind) => {
    const blob = await batchlabImages[kind]();
    return blob && new Promise((resolve) => {
        const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result) });
        reader.readAsDataURL(blob);
    });
}"""
# What only a hand could use has no place in a picture.
_FOR_HANDS = ".unfold, .fine-controls > :not(.clock), .zoom, .chart details, [data-save-chart]"


def image_of(html: str, kind: str) -> bytes:
    """`kind` is svg, png or gif."""
    with signals.held() as stopped, _opened(html) as page:
        if kind != "gif":
            return _slide(page, kind)
        shots = _film(page, stopped)
    return gif_of(shots, [STILL_MS, *[FRAME_MS] * (len(shots) - 2), STILL_MS])


def chromium_on_path() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def launch(playwright: "Playwright", *flags: str, scratch: str = "") -> "Browser":
    """A Chromium or Chrome on PATH, else Playwright's own, else an installed Chrome or Edge."""
    from playwright.sync_api import Error

    on_path, failures = chromium_on_path(), []
    # A browser that is stopped in a hurry leaves its temporary files behind.
    env: dict[str, str | float | bool] = {**os.environ, **({"TMPDIR": scratch} if scratch else {})}
    for path, channel in ((on_path, None), (None, "chrome"), (None, "msedge")):
        try:
            return playwright.chromium.launch(
                executable_path=path, channel=channel, args=[*_QUIET, *flags], env=env
            )
        except Error as error:
            failures.append(error.message.splitlines()[0])
    if on_path:
        raise InputError(f"The browser {on_path} did not start: {failures[0]}")
    raise InputError(
        "An image needs Chromium or Chrome, and none was found. Install one, or run: "
        "playwright install chromium"
    )


@contextmanager
def _opened(html: str) -> Iterator["Page"]:
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise InputError(
            'An image needs Playwright. In batchlab\'s folder, run: pip install -e ".[images]"'
        ) from None
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        sync_playwright() as playwright,
    ):
        file = Path(folder, "figure.html")
        file.write_text(html, encoding="utf-8")
        page = launch(playwright, scratch=folder).new_page(
            viewport={"width": WIDTH, "height": HEIGHT}, offline=True
        )
        page.clock.install()
        page.goto(f"{file.as_uri()}?play=0")
        page.add_style_tag(content=_FOR_HANDS + "{ display: none }")
        page.wait_for_function(_IS_DRAWN)
        if (reveal := page.locator('.held-back [data-reveal=""]')).count():
            reveal.click()
            for scrubber in page.locator("[data-scrub]").all():
                scrubber.dispatch_event("input")  # A reveal starts playing; this stops it.
                scrubber.press("End")
                scrubber.blur()
        yield page


def _slide(page: "Page", kind: str) -> bytes:
    if slide := page.evaluate(_SLIDE, kind):
        return base64.b64decode(slide.partition(",")[2])
    if kind == "svg":
        raise InputError("This view has no picture to write as SVG. Try .png.")
    return page.locator(".view").screenshot(animations="disabled")


def _screenshot(page: "Page") -> bytes:
    return page.screenshot(full_page=True, animations="disabled")


def _film(page: "Page", stopped: list[int]) -> list[bytes]:
    """The page's clock is ours, so the frames are even however slow the machine is."""
    if not page.locator("[data-play]").count():
        raise InputError("This figure does not play, so there is nothing to film. Try .png.")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    shots = [_screenshot(page)]
    page.locator("[data-speed]").select_option(FILM_SPEED, force=True)
    page.locator("[data-play]").dispatch_event("click")
    while page.locator("[aria-label=Pause]").count() and len(shots) < MOST_FRAMES and not stopped:
        page.clock.run_for(FRAME_MS)
        shots.append(_screenshot(page))
    return shots
