"""How far a fixed file's points move with the marking seed, and what marking costs.

    python -m benchmarks.marks [CHALLENGE...]

Exits with 1 if a target is missed.
"""

import sys
import time

from batchlab.core import compare
from batchlab.core.coursework.challenges import CHALLENGES, SEEDS, Challenge
from batchlab.core.coursework.marking import mark
from batchlab.core.coursework.scoring import judged
from batchlab.core.inputs.own_scheduler import SchedulerSource
from benchmarks.harness import verdict
from tests.lab_solutions import FIRST_IDEAS, GOOD, ONLY_JUST, SHORT, SHORT_ONES

FIRST_SEED = 1_000_000
MARKINGS = 60
APART = 15  # Markings that overlap share their runs. It is odd, so that some start on an odd seed.
MOST_MOVEMENT = 10
MOST_CPU_S = {("batch", "smooth", "order", "memory"): 3, ("drafts", "route"): 4}


def points_by_seed(source: SchedulerSource, challenge: Challenge) -> list[int]:
    starts = range(0, MARKINGS * APART, APART)
    seeds = range(FIRST_SEED, FIRST_SEED + starts[-1] + SEEDS)
    runs = [compare(challenge.scenario(source, seed)) for seed in seeds]
    return [judged(challenge, runs[start : start + SEEDS]).points for start in starts]


def main() -> int:
    met = []
    for names, most_s in MOST_CPU_S.items():
        start = time.process_time()
        for name in names:
            mark(GOOD, CHALLENGES[name])
        cpu_s = time.process_time() - start
        figures = f"one file on {', '.join(names)}: {cpu_s:.1f} s (target under {most_s} s)"
        met.append(verdict(cpu_s < most_s, figures))
    for name in sys.argv[1:] or CHALLENGES:
        files = {"only just passes": ONLY_JUST[name], **FIRST_IDEAS.get(name, {})}
        files["short"] = SHORT_ONES.get(name, SHORT)
        for what, source in (files | {"good": GOOD}).items():
            points = points_by_seed(source, CHALLENGES[name])
            least, most = min(points), max(points)
            figures = f"{name}, {what}: {least} to {most} points (target within {MOST_MOVEMENT})"
            met.append(verdict(most - least <= MOST_MOVEMENT, figures))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
