"""Peak memory and CPU time at the corners of the limits, and how soon too much is refused.

    python -m benchmarks.limits [--full]

Each case runs in a process of its own. The page's are at its limits. The commands' are at a
twentieth of theirs, or with --full at the limits, which takes a quarter of an hour. Exits with
1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.harness import BATCHLAB, note, verdict

MOST_PAGE_MB = 200
MOST_COMMAND_MB = 1000
MOST_REFUSAL_S = 2
USUAL_SHARE = 0.05
OWN_FILE = "core/simulator/schedulers/shortest_prompt.py"  # As a file, it is asked in every step.

DRAW = """
import sys
from urllib.parse import parse_qsl
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.state import resolve
state = resolve(parse_qsl(sys.argv[1]), (), {})
assert not state.alerts, state.alerts
draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS)
"""

_HUGE_POOL = "kv_blocks=1000000000&timing=calibrated"
PAGES = {
    "one huge answer": f"requests=1&output_mean=1000000&spread=1&seed=6&{_HUGE_POOL}",
    "all three limits, in Inspect": "preset=chat&requests=25000&output_mean=228&prompt_mean=245"
    "&chunk=32&block_size=1&timing=calibrated&view=inspect&step=100000",
    "a full prefix cache, in Inspect": "requests=19&prompt_mean=100000&spread=0&chunk=0"
    "&block_size=1&kv_blocks=300000&prefix_caching=yes&view=inspect&step=60",
    "SGLang with 1,024 long answers at a time": "requests=25000&slots=1024&rate=0&output_mean=200"
    f"&prompt_mean=10&engine=sglang&max_output=5000&{_HUGE_POOL}",
    "preemptions up to the limit, all in view": "requests=20000&slots=1024&rate=0&output_mean=230"
    "&prompt_mean=1&spread=0&chunk=0&block_size=1&kv_blocks=3000&start=0&end=100000000000",
}

# Each has the count that takes it to its limit, or just under.
COMMANDS = {
    "requests": ("compare --rate 0 --output-mean 2 --timing calibrated --requests", 2_000_000),
    "prefill pieces": (
        "compare --prompt-mean 100000 --spread 0 --chunk 1 --timing calibrated --requests",
        200,
    ),
    "output tokens": (
        "compare --output-mean 1000000 --spread 0 --slots 16 --kv-blocks 1000000000 "
        "--timing calibrated --requests",
        1000,
    ),
    "--detail": ("compare --preset chat --slots 1 --json --detail --requests", 36_000),
    "a scheduler's file": (
        f"compare --scheduler {OWN_FILE} --slots 4 --rate 0.4 --output-mean 1000 --requests",
        9000,
    ),
    "a prefix cache": (
        "compare --prefix-caching yes --prompt-mean 100000 --spread 0 --chunk 0 --block-size 1 "
        "--kv-blocks 2000000 --requests",
        990,
    ),
    "a sweep": ("sweep --over slots=1,2 --requests 1 --json --seeds", 50_000),
}

REFUSED = (
    "compare --requests 2000000 --output-mean 1000",
    "compare --requests 250 --prompt-mean 100000 --spread 0 --b chunk:1",
    "compare --requests 2000000 --scheduler shortest-prompt",
    "compare --requests 500 --prompt-mean 100000 --prefix-caching yes --kv-blocks 9999999",
    "compare --preset chat --slots 1 --requests 50000 --json --detail",
    "sweep --over output_mean=10,1000000 --requests 2000",
)


class Cost(NamedTuple):
    status: int
    peak_mb: float
    cpu_s: float


def cost_of(command: Sequence[str]) -> Cost:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu_s = usage.ru_utime + usage.ru_stime
    return Cost(os.waitstatus_to_exitcode(status), peak_bytes / 1e6, cpu_s)


def fits(name: str, command: Sequence[str], most_mb: int) -> bool:
    status, peak_mb, cpu_s = cost_of(command)
    failure = f"; it failed with status {status}" if status else ""
    return verdict(
        not status and peak_mb < most_mb,
        f"{name}: {peak_mb:,.0f} MB (target under {most_mb:,} MB), {cpu_s:.1f} s{failure}",
    )


def is_refused(words: str) -> bool:
    status, _, cpu_s = cost_of([BATCHLAB, *words.split()])
    outcome = "refused" if status == 2 else f"ended with status {status}"
    return verdict(
        status == 2 and cpu_s < MOST_REFUSAL_S,
        f"{words}: {outcome} after {cpu_s:.1f} s (target under {MOST_REFUSAL_S} s)",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure runs at the corners of the limits.")
    parser.add_argument("--full", action="store_true", help="take the commands to their limits")
    share = 1 if parser.parse_args().full else USUAL_SHARE
    note("The page, at its limits:")
    met = [
        fits(name, [sys.executable, "-c", DRAW, query], MOST_PAGE_MB)
        for name, query in PAGES.items()
    ]
    note(f"Commands, at {share:.0%} of their limits:")
    for name, (words, count) in COMMANDS.items():
        command = [BATCHLAB, *words.split(), str(round(share * count))]
        met.append(fits(name, command, MOST_COMMAND_MB))
    note("Past the limits:")
    met += map(is_refused, REFUSED)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
