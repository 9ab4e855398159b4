"""A class on one server process, on loopback.

    python -m benchmarks.classroom [PART ...] [--panel-serve [asgi]]

Each part starts a server of its own. Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import gc
import sys
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

import psutil

from batchlab.app.open_files import raise_open_files_limit
from benchmarks import joining, largest
from benchmarks.harness import Server, add_server_choice, note, percentile, serving_the_app, verdict
from benchmarks.neighbours import neighbours
from benchmarks.students import Student
from benchmarks.visitor import Visitor

MOST_MEMORY_MB = 400
HALL = 3 * joining.VISITORS


@dataclass(frozen=True)
class Lesson:
    """A whole class does one thing, perhaps beside some visitors who ask for all they can."""

    activity: Callable[[Student], Coroutine[None, None, None]]
    most_p95_ms: int = 250
    most_ms: int | None = None
    size: int = joining.VISITORS
    hogs: Sequence[Callable[[Visitor], Coroutine[None, None, None]]] = ()
    listening_s: float = 0  # From the class's first picture until it is told what to do.

    async def __call__(self, server: Server) -> list[bool]:
        """A picture that is wrong or lost ends the benchmark with an error."""
        start = time.monotonic()
        visitors = await joining.arrive_at_once(server, self.size)
        note(f"{self.size} who come at once have a picture in {time.monotonic() - start:.1f} s")
        await asyncio.sleep(self.listening_s)
        hogging = [asyncio.create_task(hog(await joining.arrive(server))) for hog in self.hogs]
        students = [Student(visitor, number) for number, visitor in enumerate(visitors)]
        working = asyncio.gather(*map(self.activity, students))
        peak_mb, before = 0.0, _cpu_s(server)
        while not working.done():
            peak_mb = max(peak_mb, server.memory_mb())
            await asyncio.wait([working], timeout=0.25)
        spent = {who: now - before[who] for who, now in _cpu_s(server).items()}
        working.result()
        for task in hogging:
            if not task.cancel():
                task.result()  # It can only have ended by failing.
        for visitor in visitors:
            visitor.leave()
        waits_ms = [wait for student in students for wait in student.waits_ms]
        each = (f"{who} {1000 * max(0, cpu) / len(waits_ms):.1f}" for who, cpu in spent.items())
        note(f"ms of CPU for each of {len(waits_ms):,} waits: {', '.join(each)}")
        return self._verdicts(waits_ms, peak_mb)

    def _verdicts(self, waits_ms: list[float], peak_mb: float) -> list[bool]:
        p95, slowest = percentile(waits_ms, 95), max(waits_ms)
        of_slowest = f" (target {self.most_ms:,} ms)" if self.most_ms else ""
        return [
            verdict(
                p95 <= self.most_p95_ms and slowest <= (self.most_ms or slowest),
                f"median {median(waits_ms):,.0f} ms, P95 {p95:,.0f} ms (target "
                f"{self.most_p95_ms:,} ms), slowest {slowest:,.0f} ms{of_slowest}",
            ),
            verdict(
                peak_mb < MOST_MEMORY_MB,
                f"peak memory {peak_mb:.0f} MB (target under {MOST_MEMORY_MB} MB)",
            ),
        ]


def _cpu_s(server: Server) -> dict[str, float]:
    """A busy machine spoils the waits, so the output says how busy it was."""
    machine, loop, visitors = psutil.cpu_times(), server.own_cpu_s(), time.process_time()
    ours = {"event loop": loop, "workers": server.cpu_s() - loop, "the visitors": visitors}
    busy = machine.user + machine.nice + machine.system
    stolen = getattr(machine, "steal", 0)  # A virtual machine's host gave that time to others.
    return ours | {"other programs": busy - sum(ours.values()), "withheld by the host": stolen}


_SLIDERS = partial(Student.move_sliders, also_play=True)
PARTS: dict[str, tuple[str, Callable[[Server], Coroutine[None, None, list[bool]]]]] = {
    "cost": ("One more visitor", joining.cost),
    "sliders": ("Each moves the sliders, and now and then plays", Lesson(_SLIDERS, most_ms=1000)),
    "run": ("The same beside the largest run", Lesson(_SLIDERS, most_ms=1000, hogs=[largest.run])),
    "sweep-upload": (
        "The same beside the largest sweep and the largest upload",
        Lesson(_SLIDERS, most_ms=1000, hogs=[largest.sweep, largest.upload]),
    ),
    "hall": ("Three times the class moves the sliders", Lesson(Student.move_sliders, size=HALL)),
    "play": (
        "The hall has ten seconds to drag to seeds of their own, and presses Play at once",
        Lesson(partial(Student.play, within_s=10), 1000, size=HALL),
    ),
    "play-same": (
        "The hall has two seconds to pick one and the same seed, and presses Play at once",
        Lesson(partial(Student.play, within_s=2, is_own=False, notches=1), 1000, size=HALL),
    ),
    "play-rushed": (
        "The same with seeds of their own, which leaves the server no idle time",
        Lesson(partial(Student.play, within_s=2, notches=1), 1000, size=HALL),
    ),
    "explore": (
        "Five seconds after they have come, all open Explore with seeds of their own",
        Lesson(partial(Student.explore, until_own_seed=False), 1500, listening_s=5),
    ),
    "explore-own": (
        "The same, until their own seed is in the heat map",
        Lesson(Student.explore, 1500, listening_s=5),
    ),
    "explore-cold": (
        "The same at once, and with a chunk for which nothing is made beforehand",
        Lesson(partial(Student.explore, chunk=64), 3000),
    ),
    "inspect": ("Each steps through Inspect with a seed of their own", Lesson(Student.inspect)),
    "exercise": ("Each guesses in the slots exercise", Lesson(Student.guess_slots, 2000)),
    "neighbours": ("One visitor asks for a long job, and leaves", neighbours),
    "rounds": (f"The class joins and leaves, {joining.ROUNDS} times", joining.rounds),
}


def main() -> int:
    parser = argparse.ArgumentParser(description="Load one server with a class, on loopback.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    add_server_choice(parser)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    largest.encoded_trace()  # Making it later would hold up the visitors, who share this process.
    raise_open_files_limit()  # This process holds the other end of every socket.
    gc.freeze()  # The visitors should take as little of the two cores as they can.
    met: list[bool] = []
    for name in args.parts or PARTS:
        title, part = PARTS[name]
        print(title, flush=True)
        with serving_the_app(args.panel_serve) as server:
            met += asyncio.run(part(server))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
