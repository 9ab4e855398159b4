"""What visitors cost a server merely by coming and going."""

import asyncio
from pathlib import Path

from benchmarks.harness import PANEL_SERVE, Server, serving, verdict
from benchmarks.visitor import Visitor

VISITORS = 100
ROUNDS = 6
FORGOTTEN_AFTER_S = 35  # Bokeh looks every 17 s for sessions that have been unused for 15 s.
MOST_GROWTH_MB = 5  # Over the last four rounds, so a leak of 13 kB a visitor would show.


async def arrive(server: Server) -> Visitor:
    visitor = await Visitor.join(server.url, scripts=True)
    await visitor.show()
    return visitor


async def arrive_at_once(server: Server, count: int = VISITORS) -> list[Visitor]:
    return await asyncio.gather(*(arrive(server) for _ in range(count)))


async def cost(server: Server) -> list[bool]:
    """The two pages take turns, in case the machine's speed drifts."""
    plain_page = (
        *PANEL_SERVE,
        str(Path(__file__).with_name("plain_page.py")),
        "--log-level",
        "warning",
    )
    with serving(plain_page, "/plain_page") as plain:
        present = [await arrive(server), await Visitor.join(plain.url, scripts=True)]
        before_s, plain_before_s, before_mb = server.cpu_s(), plain.cpu_s(), server.memory_mb()
        for _ in range(VISITORS):
            present += [await arrive(server), await Visitor.join(plain.url, scripts=True)]
        our_ms = (server.cpu_s() - before_s) * 1000 / VISITORS
        plain_ms = (plain.cpu_s() - plain_before_s) * 1000 / VISITORS
        each_mb = (server.memory_mb() - before_mb) / VISITORS
        for visitor in present:
            visitor.leave()
    return [
        verdict(
            our_ms <= plain_ms / 2,
            f"a visitor costs {our_ms:.0f} ms of CPU, the plain page {plain_ms:.0f} ms: "
            f"{our_ms / plain_ms:.2f} of it (target at most 0.5)",
        ),
        verdict(each_mb < 2, f"a visitor costs {each_mb:.2f} MB (target under 2 MB)"),
    ]


async def rounds(server: Server) -> list[bool]:
    """Every round asks for the same pictures, so that the cache stays as it is. Workers are
    left out here: they know nothing of visitors, and one that ends would hide a leak."""
    memory_mb = []
    for _ in range(ROUNDS):
        visitors = await arrive_at_once(server)
        await asyncio.gather(*(v.show(seed=seed) for seed, v in enumerate(visitors)))
        memory_mb.append(server.process.memory_info().rss / 1e6)
        for visitor in visitors:
            visitor.leave()
        await asyncio.sleep(FORGOTTEN_AFTER_S)
    growth_mb = memory_mb[-1] - memory_mb[1]
    return [
        verdict(
            growth_mb < MOST_GROWTH_MB,
            f"{', '.join(f'{mb:.0f}' for mb in memory_mb)} MB: {growth_mb:+.1f} MB since the "
            f"second round (target under {MOST_GROWTH_MB} MB)",
        )
    ]
