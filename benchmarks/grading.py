"""A class is marked on two cores, from an empty cache, and one student as on Gradescope.

    python -m benchmarks.grading [--students 120]

Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from batchlab.core.coursework.challenges import CHALLENGES, SCHEDULER_STARTER, STARTER
from benchmarks.harness import BATCHLAB, Server, note, verdict
from tests.lab_solutions import GOOD, ONLY_JUST, SHORT, SOLUTIONS

CLASS, MOST_MINUTES, CORES = 120, 30, 2
GRADESCOPE_MB, GRADESCOPE_CPU_S = 768, 300  # Ten minutes, on half a core.
ENDLESS = (
    f"{SCHEDULER_STARTER}    while step.waiting:\n        step.room(request)\n"
    "def route(request, replicas):\n    while replicas:\n        replicas[0].load\n"
)
HOARDER = STARTER + "kept = []\nwhile True:\n    kept.append(b'x' * 10**6)\n"
_SCHEDULERS = [SHORT, *(files[n] for files in (SOLUTIONS, ONLY_JUST) for n in [*CHALLENGES][:4])]
_SOUND = [GOOD.text, *(each.text + SOLUTIONS["route"].text for each in _SCHEDULERS)]
# Of every twenty students, one loops for ever, one has a mistake and one hands in the starter.
FILES = [*_SOUND, ENDLESS, "def schedule(step)", STARTER, *_SOUND][:20]


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


def graded(folder: Path, files: list[str], *flags: str) -> Cost:
    """Its progress bar shows. No two files are the same, or they would be marked only once."""
    with TemporaryDirectory() as name, open(folder / "output", "w+", encoding="utf-8") as output:
        for number, text in enumerate(files):
            Path(name, f"student-{number}.py").write_text(f"{text}\n# {number}\n", "utf-8")
        began, before, peak_mb = time.monotonic(), os.times(), 0.0
        with subprocess.Popen(
            [BATCHLAB, "grade", name, "--seed", "123456789", *flags],
            stdout=output,
            env=os.environ | {"XDG_CACHE_HOME": str(folder / "cache")},
        ) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak_mb = max(peak_mb, Server("", psutil.Process(process.pid)).memory_mb())
                time.sleep(0.05)
        assert process.returncode == 0
        output.seek(0)
        cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
        return Cost(time.monotonic() - began, cpu_s, peak_mb, output.read())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=CLASS)
    students = parser.parse_args().students
    files = [text for _, text in zip(range(students), cycle(FILES), strict=False)]
    with TemporaryDirectory() as name:
        folder, alone = Path(name), ("--gradescope", "--jobs", "1")
        build = graded(folder, [STARTER], "--challenge", "smooth")
        good, hoarder = (graded(folder, [text], *alone) for text in (GOOD.text, HOARDER))
        whole = graded(folder, files, "--json", f"--jobs={CORES}", f"--out={folder / 'marks'}")
    assert "out of memory" in hoarder.output
    rows = json.loads(whole.output)["rows"]
    assert len(rows) == students * len(CHALLENGES)
    note(f"{sum(row['passed'] for row in rows)} of {len(rows)} rows pass")
    note(f"a student costs {whole.cpu_s / students:.1f} s of CPU; peak {whole.peak_mb:.0f} MB")
    minutes = (build.wall_s + whole.wall_s * CLASS / students) / 60
    scaled = "" if students == CLASS else f", going by {students}"
    met = [
        verdict(minutes <= MOST_MINUTES, f"{CLASS} students take {minutes:.1f} minutes{scaled}"),
        *(
            verdict(
                cost.peak_mb <= GRADESCOPE_MB and cost.cpu_s <= GRADESCOPE_CPU_S,
                f"{what}: {cost.cpu_s:.0f} s of CPU, and {cost.peak_mb:.0f} MB at the peak",
            )
            for what, cost in (("the build", build), ("a good file", good), ("a hoarder", hoarder))
        ),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
