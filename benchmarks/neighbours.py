"""One visitor's largest job must not spoil the server for another, or outlast that visitor."""

import asyncio
import base64
import time

from benchmarks.harness import Server, verdict
from benchmarks.joining import arrive

LINKS = {
    "the knee of 20,000 requests": {"scene": "limits", "requests": 20_000},
    "Explore on 20,000 requests": {"view": "explore", "preset": "chat", "requests": 20_000},
}
TWO_ROWS = base64.b64encode(b"prompt_tokens,output_tokens\n5,5\n9,9\n").decode()
HEAD_START_S = 5
MOST_S = 2
LOOK_EVERY_S = 0.25
IDLE_CORES = 0.1


async def neighbours(server: Server) -> list[bool]:
    met = []
    for name, link in LINKS.items():
        hog, other = await arrive(server), await arrive(server)
        hogging = asyncio.create_task(hog.show(**link))
        await asyncio.sleep(HEAD_START_S)
        start = time.monotonic()
        assert "error" not in await other.ask("upload", name="two.csv", data=TWO_ROWS)
        upload_s = time.monotonic() - start
        hogging.cancel()
        hog.leave()
        idle_s = await _until_idle(server)
        other.leave()
        figures = (
            f"beside {name}, two rows are uploaded in {upload_s:.1f} s; the work stops "
            f"{idle_s:.1f} s after its visitor has left (target {MOST_S} s each)"
        )
        met.append(verdict(max(upload_s, idle_s) <= MOST_S, figures))
    return met


async def _until_idle(server: Server) -> float:
    start = time.monotonic()
    while True:
        before_s, since = server.cpu_s(), time.monotonic()
        await asyncio.sleep(LOOK_EVERY_S)
        if server.cpu_s() - before_s < IDLE_CORES * LOOK_EVERY_S:
            return since - start
