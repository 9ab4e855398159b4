"""A stock Firefox, driven by Marionette. Playwright needs its own build, or a very recent one."""

import re
import socket
from contextlib import contextmanager

from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from tests.servers import free_port

_IS_SETTLED = """return !!document.querySelector(".view[aria-busy=false]") &&
  ![...document.querySelectorAll(".figure:not(.blank, [data-paints])")]
    .some((e) => e.offsetParent)"""
_TEXTS = """return [...document.querySelectorAll(arguments[0])]
  .filter((e) => e.checkVisibility()).map((e) => e.textContent.trim())"""


class Tab:
    def __init__(self, driver, log_path):
        self.driver, self._log_path = driver, log_path

    def visit(self, url, query=""):
        self.driver.navigate(url + (query and f"?{query}"))
        return self.settled()

    def settled(self):
        self.until(lambda: self.driver.execute_script(_IS_SETTLED), "the page to settle")
        return self

    def until(self, condition, what):
        Wait(self.driver, timeout=60).until(lambda _: condition(), message=f"Waiting for {what}")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(_TEXTS, [selector])

    def expect_text(self, selector, part):
        self.until(lambda: part in " ".join(self.texts(selector)), f"{part!r} in {selector}")

    def expect_texts(self, selector, texts):
        self.until(lambda: self.texts(selector) == texts, f"{texts} in {selector}")

    def expect_to_look_other_than(self, element, before):
        self.until(lambda: self.driver.screenshot(element, format="hash") != before, "a repaint")

    @property
    def problems(self):
        """The errors of our pages' scripts, without those of Firefox's own."""
        return re.findall(r"JavaScript error: http.*", self._log_path.read_text("utf-8", "replace"))


@contextmanager
def firefox_tab(program, folder):
    log_path = folder / "firefox.log"
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))  # It never listens, and no one else can take its port.
        driver = Marionette(
            bin=program,
            port=free_port(),
            headless=True,
            prefs=_only_loopback(dead_end.getsockname()[1]),
            gecko_log=str(log_path),
            workspace=str(folder),
        )
        try:
            driver.start_session()
            driver.set_window_rect(width=1280, height=800)
            yield Tab(driver, log_path)
        finally:
            driver.cleanup()


def _only_loopback(dead_port):
    """Firefox uses no proxy for loopback. Marionette itself turns off updates and telemetry."""
    return {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": dead_port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": dead_port,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.dns.forceResolve": "127.0.0.1",
        "network.trr.mode": 5,  # No DNS over HTTPS.
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "dom.push.connection.enabled": False,
    }
