"""How far the timing is from real servers' benchmarks, with no fit and between two fitted loads.

    python -m benchmarks.loads DATA_FOLDER

DATA_FOLDER holds measured/loads.csv, which docs/model.md describes. Exits with 1 if a target is
missed.
"""

import argparse
import csv
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, groupby
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from batchlab.core import InputError, Scenario
from batchlab.core.inputs.limits import COMMAND_LIMITS
from batchlab.core.inputs.traffic import Trace
from batchlab.core.results.fit import fit
from batchlab.core.results.measured import errors_of, simulated
from batchlab.core.results.replay import replay_of, stated_options, together
from batchlab.core.traces import read_runs
from benchmarks.harness import note, verdict

LOADS = "measured/loads.csv"
UNFITTED_TARGET, FITTED_TARGET, SECONDS_TARGET = 0.22, 0.05, 10
AMPLE_BLOCKS = 10**6

Miss = dict[str, float]


class Row(NamedTuple):
    server: int
    lengths: tuple[int, int]
    trace: Trace


def rows_of(path: Path) -> list[Row]:
    table = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return [
        Row(int(row["server"]), (int(row["prompt_tokens"]), int(row["output_tokens"])), trace)
        for row, trace in zip(table, read_runs(path), strict=True)
    ]


def scenario_of(traces: list[Trace]) -> Scenario:
    trace = together(traces)
    try:
        return Scenario(trace=trace, **stated_options(trace, {}))
    except InputError:  # The real server had some way to make room, and its flags are not known.
        return Scenario(trace=trace, kv_blocks=AMPLE_BLOCKS, **stated_options(trace, {}))


def misses(traces: Iterable[Trace], **constants: float) -> list[Miss]:
    runs = (replay_of(scenario_of([trace])).scenario.replace(**constants) for trace in traces)
    return [errors_of(simulated(run, COMMAND_LIMITS)).relative for run in runs]


def between(rows: list[Row]) -> list[Miss]:
    """Of the loads between the lightest and the heaviest, with only those two fitted."""
    traces = [row.trace for row in sorted(rows, key=lambda r: (r.trace.concurrency, r.lengths))]
    if len(traces) < 3:
        return []
    return misses(traces[1:-1], **fit(scenario_of([traces[0], traces[-1]])).options)


def grouped(rows: list[Row], key: Callable[[Row], tuple[int, ...]]) -> list[list[Row]]:
    return [list(group) for _, group in groupby(sorted(rows, key=key), key)]


def report(name: str, found: list[Miss], target: float | None) -> bool:
    tpot, ttft = ([abs(miss[f"Mean {figure}"]) for miss in found] for figure in ("TPOT", "TTFT"))
    told = (
        f"{figure} {median(sizes):.1%} off at the median, {quantiles(sizes, n=10)[-1]:.0%} at P90"
        for figure, sizes in (("TPOT", tpot), ("TTFT", ttft))
    )
    text = f"{name}, {len(found)} runs: {'; '.join(told)}"
    if target is None:
        note(text)
        return True
    return verdict(median(tpot) < target, f"{text} (target for TPOT under {target:.0%})")


def five_summaries(series: list[list[Row]]) -> bool:
    """Every fourth series, if it has five loads or more, is timed on its five heaviest."""
    seconds = []
    for rows in (rows for rows in series[::4] if len(rows) >= 5):
        traces = sorted((row.trace for row in rows), key=lambda trace: trace.concurrency or 0)
        start = time.process_time()
        fit(scenario_of(traces[-5:]))
        seconds.append(time.process_time() - start)
    text = f"{median(seconds):.1f} s at the median of {len(seconds)}, {max(seconds):.1f} s at most"
    is_met = max(seconds) < SECONDS_TARGET
    return verdict(is_met, f"a fit of five summaries: {text} (target {SECONDS_TARGET} s)")


def main() -> int:
    parser = argparse.ArgumentParser(description="Hold the timing against real benchmarks.")
    parser.add_argument("data_folder", type=Path, help=f"the folder that holds {LOADS}")
    if not (path := parser.parse_args().data_folder / LOADS).is_file():
        parser.error(f"there is no {path}; docs/model.md says where to get it")
    rows = rows_of(path)
    servers = grouped(rows, lambda row: (row.server,))
    series = grouped(rows, lambda row: (row.server, *row.lengths))
    with ProcessPoolExecutor() as pool:
        unfitted = pool.map(misses, ([row.trace for row in rows] for rows in servers))
        met = [report("no fit", [*chain(*unfitted)], UNFITTED_TARGET)]
        fitted = [*chain(*pool.map(between, servers))]
        met.append(report("between a server's lightest and heaviest", fitted, FITTED_TARGET))
        fitted = [*chain(*pool.map(between, series))]
        met.append(report("the same, where all requests are as long", fitted, None))
    met.append(five_summaries(series))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
