"""One visitor in Chromium: loading the page, a slider's change, playback, and changing views.

    python -m benchmarks.page [--panel-serve [asgi]]

Exits with 1 if a target is missed.
"""

import argparse
import sys
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median

from playwright.sync_api import CDPSession, Page, sync_playwright

from batchlab.app.export.images import launch
from batchlab.core.presentation.settings import VIEWS
from benchmarks.harness import Server, add_server_choice, note, percentile, serving_the_app, verdict

# Slider positions. No two moves lead to the same scenario, so no picture comes from a cache.
MOVES = [
    move
    for turn in range(20)
    for move in (("seed", 5 + turn), ("slots", 2 + turn % 7), ("chunk", turn % 9))
]
VIEW_CHANGES = 54  # Whole rounds of the views.
MOST_GROWTH = 1.1


def load(page: Page, server: Server, by_panel: bool) -> bool:
    page.goto(server.url)
    page.get_by_text("all done").wait_for()  # The last thing to be drawn.
    megabytes = page.evaluate("bytesSoFar()") / 1e6
    if by_panel:
        note(f"a first visit takes {megabytes:.2f} MB, with Panel's scripts")
    return by_panel or verdict(
        megabytes < 1, f"a first visit takes {megabytes:.2f} MB (target under 1 MB)"
    )


def changes(page: Page, server: Server) -> list[bool]:
    before_s = server.cpu_s()
    timings = [page.evaluate("(move) => timeChange(...move)", list(move)) for move in MOVES]
    cpu_ms = (server.cpu_s() - before_s) * 1000 / len(MOVES)
    arrivals = [timing["arrival_ms"] for timing in timings]
    paints = [timing["paint_ms"] for timing in timings if timing["paint_ms"]]
    sizes_kb = [timing["bytes"] / 1000 for timing in timings]
    return [
        verdict(cpu_ms < 30, f"a change costs the server {cpu_ms:.0f} ms (target under 30 ms)"),
        verdict(
            median(sizes_kb) <= 15,
            f"its picture is {_spread(sizes_kb, 'kB')} on the wire (target 15 kB)",
        ),
        verdict(
            percentile(arrivals, 95) < 100,
            f"it reaches the browser in {_spread(arrivals)} (target under 100 ms)",
        ),
        verdict(median(paints) <= 50, f"it is painted in {_spread(paints)} (target 50 ms)"),
    ]


def playback(page: Page) -> bool:
    gaps_ms = page.evaluate("timePlayback()")
    rate = 1000 / mean(gaps_ms)
    return verdict(
        round(rate) >= 59,
        f"playback: {rate:.0f} frames a second (target 60, give or take 1); "
        f"a frame takes {_spread(gaps_ms)}",
    )


def view_changes(page: Page) -> bool:
    """Counted from the second round on, since the first ones make the figures and compile code."""
    tools = page.context.new_cdp_session(page)
    note(f"before any change of view: {_told(_memory(tools))}")
    _go_through_views(page, 2 * len(VIEWS))
    before = _memory(tools)
    _go_through_views(page, VIEW_CHANGES)
    after = _memory(tools)
    return verdict(
        all(now <= MOST_GROWTH * then for then, now in zip(before, after, strict=True)),
        f"after two rounds of the views: {_told(before)}; after {VIEW_CHANGES} more changes: "
        f"{_told(after)} (target level, within {MOST_GROWTH - 1:.0%})",
    )


def _go_through_views(page: Page, count: int) -> None:
    for view in islice(cycle(VIEWS), 1, count + 1):
        page.evaluate("(view) => openView(view)", view)


def _memory(tools: CDPSession) -> tuple[float, int]:
    for _ in range(3):  # One collection frees what held the garbage of the next.
        tools.send("HeapProfiler.collectGarbage")
    heap_mb = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
    return heap_mb, tools.send("Memory.getDOMCounters")["nodes"]


def _told(memory: tuple[float, int]) -> str:
    return f"a heap of {memory[0]:.1f} MB and {memory[1]:,} nodes"


def _spread(values: list[float], unit: str = "ms") -> str:
    return f"{median(values):.0f} {unit}, P95 {percentile(values, 95):.0f} {unit}"


def main() -> int:
    parser = argparse.ArgumentParser(description="Time one visitor's page, on loopback.")
    add_server_choice(parser)
    by_panel = parser.parse_args().panel_serve
    with serving_the_app(by_panel) as server, sync_playwright() as driver:
        page = launch(driver).new_page(viewport={"width": 1280, "height": 720})
        page.route(lambda url: "//localhost:" not in url, lambda route: route.abort())
        page.add_init_script(path=Path(__file__).with_suffix(".js"))
        met = [
            load(page, server, bool(by_panel)),
            playback(page),
            *changes(page, server),
            view_changes(page),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
