"""A class with phones on `batchlab live`, on loopback.

    python -m benchmarks.live [--hour]

Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import json
import re
import socket
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, pairwise
from random import Random
from statistics import median
from typing import Any
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from playwright.sync_api import sync_playwright
from tornado.httpclient import HTTPRequest
from tornado.websocket import WebSocketClientConnection, websocket_connect

from batchlab.app.export.images import launch
from benchmarks.harness import BATCHLAB, Server, note, percentile, serving, verdict

PHONES = 200
WATCHED_S = 30
MOST_LATE_MS = 100
MOST_GROWTH_MB = 5
CASES = {
    "The default server, where nearly all of them queue": "",
    "16 slots, the most whose words are shown": "--slots 16",
    "A slot for each, so that all get words at once": "--slots 256 --chunk 0",
}
FRAME_TIMES = """async (seconds) => {
  const times = [await new Promise(requestAnimationFrame)];
  while (times.at(-1) - times[0] < 1000 * seconds)
    times.push(await new Promise(requestAnimationFrame));
  return times;
}"""


@contextmanager
def serving_live(flags: str) -> Iterator[tuple[Server, str]]:
    """With the lecturer's key."""
    with serving((BATCHLAB, "live", "--no-browser", *flags.split())) as server:
        assert server.output
        yield server, re.findall(r"key=(\w+)", server.output.readline().decode())[0]


async def screen(server: Server, name: str, cookie: str = "") -> WebSocketClientConnection:
    url = f"{server.url.replace('http', 'ws')}live/{name}"
    return await websocket_connect(HTTPRequest(url, headers={"Cookie": cookie}))


async def next_view(connection: WebSocketClientConnection) -> Any:
    message = await connection.read_message()
    assert message, "The server closed a socket."
    return json.loads(message)


async def ask(phone: WebSocketClientConnection, kind: str, late_ms: list[float]) -> None:
    """Notes how late each word comes. The server's clock is this machine's, and so ours."""
    phone.write_message(kind)
    while not (view := await next_view(phone))["is_busy"]:
        pass
    words, due_s = 0, 0.0
    while True:
        came_s, new = time.perf_counter(), len(view["answer"].split()) - words
        # Of words that came together, the earlier ones were due earlier.
        step_s = (view["due_s"] - due_s) / new if words and new else 0
        late_ms += [1000 * (came_s - view["due_s"] + step_s * older) for older in range(new)]
        words, due_s = words + new, view["due_s"]
        if not view["is_busy"]:
            return
        view = await next_view(phone)


def stalled(server: Server, name: str) -> socket.socket:
    """A screen that reads nothing, and has hardly any buffer."""
    address, connection = urlsplit(server.url), socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    connection.connect(("127.0.0.1", address.port))
    handshake = (
        f"GET /live/{name} HTTP/1.1\r\nHost: {address.netloc}\r\nUpgrade: websocket\r\n"
        "Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAA\r\n\r\n"
    )
    connection.sendall(handshake.encode())
    connection.recv(1024)
    connection.sendall(b"\x81\x85\0\0\0\0essay")  # One masked text frame.
    return connection


async def all_press(server: Server) -> list[float]:
    """At one instant, and each again as soon as its answer is whole."""
    phones = [await screen(server, "phone") for _ in range(PHONES)]
    late_ms: list[float] = []

    async def keep_asking(phone: WebSocketClientConnection, chance: Random) -> None:
        while True:
            await ask(phone, chance.choice(("question", "essay")), late_ms)

    with stalled(server, "phone"), stalled(server, "projector"), suppress(TimeoutError):
        asking = (keep_asking(phone, Random(number)) for number, phone in enumerate(phones))
        await asyncio.wait_for(asyncio.gather(*asking), WATCHED_S)
    for phone in phones:
        phone.close()
    return late_ms


def crowd(flags: str) -> list[bool]:
    with serving_live(flags) as (server, key), sync_playwright() as driver:
        page = launch(driver).new_page(viewport={"width": 1280, "height": 720})
        page.route(lambda url: "//localhost:" not in url, lambda route: route.abort())
        page.goto(f"{server.url}?key={key}")
        page.get_by_role("button", name="Start round").click()
        before_s = server.own_cpu_s()
        with ThreadPoolExecutor(1) as thread:
            phones = thread.submit(asyncio.run, all_press(server))
            frames = page.evaluate(FRAME_TIMES, WATCHED_S)
            late_ms = phones.result()
        note(f"the server took {(server.own_cpu_s() - before_s) / WATCHED_S:.0%} of a core")
    p95_ms, gaps_ms = percentile(late_ms, 95), [b - a for a, b in pairwise(frames)]
    rate = 1000 * len(gaps_ms) / sum(gaps_ms)
    return [
        verdict(
            p95_ms <= MOST_LATE_MS,
            f"{len(late_ms):,} words came {median(late_ms):.0f} ms after their time, P95 "
            f"{p95_ms:.0f} ms, at worst {max(late_ms):.0f} ms (target: P95 {MOST_LATE_MS} ms)",
        ),
        verdict(round(rate) >= 59, f"the projector: {rate:.0f} frames a second (target 60 ± 1)"),
    ]


async def hour(server: Server, key: str) -> bool:
    """Each minute is a round with new phones, made-up traffic, a program and the other batching."""
    lecturer = await screen(server, "projector", f"batchlab-key-{urlsplit(server.url).port}={key}")
    body = json.dumps({"prompt": "Hi", "max_tokens": 20, "stream": True}).encode()
    memory_mb = []

    async def watch() -> None:
        while True:
            await next_view(lecturer)

    async def visit(kind: str) -> None:
        await ask(phone := await screen(server, "phone"), kind, [])
        phone.close()

    def call() -> None:
        with urlopen(Request(f"{server.url}v1/completions", body)) as answer:
            answer.read()

    watching = asyncio.create_task(watch())
    with stalled(server, "phone"), stalled(server, "projector"):
        for _, batching in zip(range(60), cycle(("static", "continuous"))):
            for command in ("end", f"batching={batching}", "start", "traffic"):
                lecturer.write_message(command)
            visits = (visit(kind) for kind in ["question", "essay"] * 20 + ["document"])
            await asyncio.gather(*visits, asyncio.to_thread(call), asyncio.sleep(60))
            memory_mb.append(server.memory_mb())
    watching.cancel()
    shown = ", ".join(f"{each:.1f}" for each in memory_mb[14::15])
    return verdict(
        memory_mb[-1] - memory_mb[14] < MOST_GROWTH_MB,
        f"memory at each quarter of an hour: {shown} MB (target: level, within {MOST_GROWTH_MB})",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Load batchlab live with phones, on loopback.")
    parser.add_argument("--hour", action="store_true", help="watch its memory for an hour instead")
    met = []
    if parser.parse_args().hour:
        with serving_live("--slots 16") as (server, key):
            return 0 if asyncio.run(hour(server, key)) else 1
    for title, flags in CASES.items():
        print(title, flush=True)
        met += crowd(flags)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
