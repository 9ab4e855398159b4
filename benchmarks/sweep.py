"""How long a sweep takes on one core, and how soon the command answers.

    python -m benchmarks.sweep

Exits with 1 if a target is missed.
"""

import subprocess
import sys
import time
from statistics import median

from batchlab.core import Scenario, sweep
from benchmarks.harness import BATCHLAB, verdict

TRIES = 5


def sweep_cpu_s(first_seed: int) -> float:
    start = time.process_time()
    sweep(Scenario(seed=first_seed), "slots", range(1, 17), seeds=50)
    return time.process_time() - start


def command_s() -> float:
    start = time.monotonic()
    subprocess.run([BATCHLAB, "compare"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def main() -> int:
    swept_s = median(sweep_cpu_s(first_seed=50 * each) for each in range(TRIES))
    answered_s = median(command_s() for _ in range(TRIES))
    met = [
        verdict(swept_s < 2, f"50 seeds × 16 slot counts: {swept_s:.2f} s (target under 2 s)"),
        verdict(answered_s < 0.5, f"batchlab compare: {answered_s:.2f} s (target under 0.5 s)"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
