"""The simulator's speed beside commit 3d5b958 and the naive twin, and how time and memory grow.

    python -m benchmarks.simulator DATA_FOLDER [commit] [growth] [naive] [mechanisms]

DATA_FOLDER holds the Azure and Mooncake traces named below; docs/model.md says where to get them.
Name parts to run only those. `commit` needs git and the repository's history. Times are CPU
seconds for both policies with all their figures. Exits with 1 if a target is missed.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from batchlab.core import Scenario, compare
from benchmarks.harness import note, verdict
from tests import naive
from tests.simulator_helpers import differences

T = TypeVar("T")

TRACE = "traces/azure-2023-conversation.csv"
PREFIX_TRACE = "traces/mooncake-conversation-first-2000.jsonl"
REPOSITORY = Path(__file__).parents[1]
COMMIT = "3d5b958"
ROUNDS = 11
PARTS = ("growth", "commit", "naive", "mechanisms")
MOST_FLEET_COST, MOST_DRAFTS_US = 3, 1
MOST_CACHING_COST = 3
COPIES = 10
MOST_TIME_GROWTH = 1.3 * COPIES  # Linear, with room for sorting and for a noisy machine.
MOST_MEMORY_MB = 1000


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def compare_times_s(scenario: Scenario, tries: int) -> list[float]:
    return [timed(partial(compare, scenario))[0] for _ in range(tries)]


# It times each line of options that it is sent, with the batchlab that is in its folder.
TIMER = """
import ast, sys, time
from batchlab.core import Scenario, compare
assert compare.__code__.co_filename.startswith(sys.argv[1])
for line in sys.stdin:
    options, times = ast.literal_eval(line)
    scenario, start = Scenario(**options), time.process_time()
    for _ in range(times):
        result = compare(scenario)
    print((time.process_time() - start) / times, result.b.output_tokens, result.b.duration_ms)
"""


def timer_in(folder: Path) -> "subprocess.Popen[str]":
    (folder / "batchlab" / "__init__.py").touch()
    command, pipe = [sys.executable, "-u", "-c", TIMER, str(folder.resolve())], subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True)


def timed_by(timer: "subprocess.Popen[str]", options: dict[str, Any], times: int) -> list[float]:
    assert timer.stdin
    assert timer.stdout
    print(repr((options, times)), file=timer.stdin, flush=True)
    return [float(figure) for figure in timer.stdout.readline().split()]


def beside_the_commit(azure: dict[str, Any]) -> Iterator[bool]:
    """The two take turns, so that both meet the same drift in the machine's speed."""
    with TemporaryDirectory() as temporary:
        then, now, archive = (Path(temporary, name) for name in ("then", "now", "then.zip"))
        git = ["git", "archive", "--prefix=batchlab/", "-o", str(archive), COMMIT, "core"]
        subprocess.run(git, cwd=REPOSITORY, check=True)
        with zipfile.ZipFile(archive) as files:
            files.extractall(then)
        (now / "batchlab").mkdir(parents=True)
        (now / "batchlab" / "core").symlink_to(REPOSITORY / "core")
        # That commit's rule is written as students write theirs, a request at a time.
        file = {"scheduler": str(then / "batchlab/core/simulator/schedulers/continuous.py")}
        cases: list[tuple[str, dict[str, Any], int, float | None]] = [
            ("the Azure trace", azure, 1, 1),
            ("a student's file, 4 slots", {"requests": 500, "a": file, "b": file}, 1, 3),
            (
                "a student's file, chat",
                {"preset": "chat", "requests": 100, "a": file, "b": file},
                1,
                3,
            ),
            ("the default scenario", {}, 100, None),
        ]
        with timer_in(then) as old, timer_in(now) as new:
            for name, options, times, target in cases:
                rounds = [[timed_by(t, options, times) for t in (old, new)] for _ in range(ROUNDS)]
                speed = median(before[0] / after[0] for before, after in rounds)
                before, after = (min(each) for each in zip(*rounds, strict=True))
                old_us, new_us = (each[0] / (2 * each[1]) * 1e6 for each in (before, after))
                figures = (
                    f"{name}: {speed:.2f}× as fast as {COMMIT}, {new_us:.2f} µs a token against "
                    f"{old_us:.2f}; results {'equal' if before[1:] == after[1:] else 'differ'}"
                )
                if target is None:
                    note(figures)
                else:
                    is_met = speed >= target and before[1:] == after[1:]
                    yield verdict(is_met, f"{figures} (target {target}×)")


def race(name: str, scenario: Scenario, target: int) -> bool:
    # The short runs go on both sides of the long one, in case the machine's speed drifts.
    before_s = compare_times_s(scenario, tries=3)
    naive_s, expected = timed(partial(naive.compare, scenario))
    real_s = median(before_s + compare_times_s(scenario, tries=3))
    report = compare(scenario).to_dict()
    unequal = list(differences({policy: report[policy] for policy in expected}, expected))
    return verdict(
        naive_s / real_s >= target and not unequal,
        f"{name}: {real_s:.2f} s against the naive {naive_s:.2f} s, {naive_s / real_s:.1f}× "
        f"(target {target}×); {report['continuous']['preemptions']:,} preemptions; "
        f"results {'differ at ' + unequal[0] if unequal else 'equal'}",
    )


def caching(scenario: Scenario) -> bool:
    naive_s, _ = timed(partial(naive.compare, scenario.replace(prefix_caching="no")))
    real_s = median(compare_times_s(scenario, tries=3))
    return verdict(
        real_s / naive_s <= MOST_CACHING_COST,
        f"Mooncake with prefix caching: {real_s:.2f} s against the naive {naive_s:.2f} s without, "
        f"{real_s / naive_s:.2f}× the time (target at most {MOST_CACHING_COST}×)",
    )


def mechanisms(azure: Scenario) -> Iterator[bool]:
    """Each takes turns with the plain run."""
    tokens = 2 * sum(azure.traffic().output_tokens)

    def beside_plain(**options: Any) -> tuple[float, float]:
        rounds = [
            [compare_times_s(s, 1)[0] for s in (azure, azure.replace(**options))] for _ in "123"
        ]
        plain_s, own_s = map(min, zip(*rounds, strict=True))
        return own_s / plain_s, (own_s - plain_s) / tokens * 1e6

    cost, _ = beside_plain(replicas=8)
    yield verdict(
        cost <= MOST_FLEET_COST, f"8 replicas: {cost:.1f}× the time (target {MOST_FLEET_COST}×)"
    )
    note(f"the same, least loaded: {beside_plain(replicas=8, router='least-loaded')[0]:.1f}×")
    note(f"the same, 2 only prefill: {beside_plain(replicas=8, prefill_replicas=2)[0]:.1f}×")
    _, more_us = beside_plain(draft_tokens=3)
    figures = f"3 drafts: {more_us:.2f} µs more for each token (target {MOST_DRAFTS_US} µs)"
    yield verdict(more_us <= MOST_DRAFTS_US, figures)


def repeated(scenario: Scenario, copies: int) -> Scenario:
    """The scenario's traffic several times over, end to end, so that the load stays the same."""
    trace = scenario.traffic().repeated("repeated", copies)
    return scenario.replace(trace=trace, requests=trace.rows)


def seconds_and_peak_mb(scenario: Scenario, copies: int) -> tuple[float, float]:
    seconds = median(compare_times_s(repeated(scenario, copies), tries=max(1, 5 // copies)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def growth(name: str, scenario: Scenario) -> bool:
    measured = []
    for copies in (1, COPIES):
        # A process's peak memory never falls, so each size gets a new process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            measured.append(process.submit(seconds_and_peak_mb, scenario, copies).result())
    (small_s, small_mb), (large_s, large_mb) = measured
    return verdict(
        large_s / small_s <= MOST_TIME_GROWTH and large_mb < MOST_MEMORY_MB,
        f"{COPIES} times {name}, {COPIES * scenario.requests:,} requests: {large_s:.1f} s, "
        f"{large_s / small_s:.1f}× the time (target at most {MOST_TIME_GROWTH:.0f}×); peak memory "
        f"{small_mb:.0f} MB, then {large_mb:.0f} MB (target under {MOST_MEMORY_MB:,} MB)",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the simulator's speed and growth.")
    parser.add_argument("data_folder", type=Path, help="the folder that holds traces/")
    parser.add_argument("parts", nargs="*", help=f"any of {PARTS}; all if none is named")
    arguments = parser.parse_args()
    folder, parts = arguments.data_folder.resolve(), arguments.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    for path in (folder / TRACE, folder / PREFIX_TRACE):
        if not path.is_file():
            parser.error(f"there is no {path}; docs/model.md says where to get it")
    options: dict[str, Any] = {"engine": "vllm", "slots": 128, "timing": "calibrated"}
    azure = Scenario(trace=folder / TRACE, **options)
    mooncake = azure.replace(trace=folder / PREFIX_TRACE, prefix_caching="yes")
    chat = Scenario(preset="chat", engine="vllm", slots=128, requests=2000, rate=25)
    backlog = Scenario(requests=5000, rate=0, scheduler="shortest-job")
    met: list[bool] = []
    if "growth" in parts:  # It goes first, since a child starts with its parent's peak memory.
        met.append(growth("the Azure trace", azure))
        met.append(growth("Mooncake with prefix caching", mooncake))
        met.append(growth("shortest-job with all queued at once", backlog))
    if "commit" in parts:
        met += beside_the_commit({"trace": str(folder / TRACE), **options})
    if "naive" in parts:
        met.append(caching(mooncake))
        met.append(race("chat near saturation", chat, target=10))
        met.append(race("the same with 2,500 blocks", chat.replace(kv_blocks=2500), target=5))
        met.append(race("Azure conversation trace", azure, target=10))
    if "mechanisms" in parts:
        met += mechanisms(azure)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
