"""How far the calibrated and the ideal timing are from measurements on real GPUs.

    python -m benchmarks.calibration DATA_FOLDER

DATA_FOLDER holds the three files in measured/ that docs/model.md describes.
Exits with 1 if the calibrated timing misses a target.
"""

import argparse
import csv
import sys
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from batchlab.core import Scenario, compare
from batchlab.core.results.fit import fit
from batchlab.core.results.measured import Errors, errors_of, measured_times
from batchlab.core.simulator.timing import Load, timing_for
from batchlab.core.simulator.window import Window
from benchmarks.harness import verdict

STEPS = "measured/steps.csv"
REQUESTS = "measured/vllm-rtx-4090-requests.jsonl"
TWO_GPUS = "measured/vllm-2x-rtx-pro-6000-qwen3-32b-requests.jsonl"
_VLLM = {"engine": "vllm", "token_budget": 2048}
SERVERS: dict[str, dict[str, Any]] = {
    REQUESTS: {"gpu": "rtx-4090", "slots": 256, "kv_blocks": 2587, **_VLLM},
    TWO_GPUS: {"model": "qwen3-32b", "gpu": "rtx-pro-6000", "gpus": 2, "slots": 128, **_VLLM},
}
TWO_GPUS_TARGET, FITTED_TARGET = 0.10, 0.03

TARGETS = {
    "step time, median": 0.15,
    "step time, 90th percentile": 0.30,
    "duration": 0.20,
    "mean TPOT": 0.20,
    "mean latency": 0.20,
}


def load_of(row: dict[str, str]) -> Load:
    shapes = [(int(row["decode_context"]), 1)] * int(row["decoding"])
    shapes += [(int(row["prefill_context"]), int(row["prefill_tokens"]))] * int(row["prefilling"])
    return Load(
        requests=len(shapes),
        tokens=sum(new for _, new in shapes),
        context=sum(cached + new for cached, new in shapes),
        pairs=sum(Window().attention(cached, new)[1] for cached, new in shapes),
    )


def step_errors(path: Path, timing: str) -> dict[str, float]:
    """The size of the relative error, over single steps."""
    errors = []
    for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines()):
        cost = timing_for(Scenario(model=row["model"], gpu=row["gpu"], timing=timing))
        errors.append(abs(cost.step_ns(load_of(row)) / 1e6 / float(row["measured_ms"]) - 1))
    return {
        "step time, median": median(errors),
        "step time, 90th percentile": quantiles(errors, n=10, method="inclusive")[-1],
    }


def _by_name(found: Errors) -> dict[str, float]:
    return {name[0].lower() + name[1:]: error for name, error in found.relative.items()}


def replay_errors(folder: Path, run: str, timing: str) -> dict[str, float]:
    """The signed relative error of a whole run, with the settings of the recorded server."""
    scenario = Scenario(trace=folder / run, timing=timing, **SERVERS[run])
    return _by_name(errors_of(compare(scenario).runs["continuous"]))


def fitted_errors(folder: Path, run: str) -> dict[str, float]:
    """Over the whole run, with the constants fitted to the tokens of its first half."""
    scenario = Scenario(trace=folder / run, **SERVERS[run])
    half_ms = max(measured_times(scenario).finish_ns) / 1e6 / 2
    return _by_name(fit(scenario, until_ms=half_ms).runs[0].after)


def _within(title: str, found: dict[str, float], target: float) -> bool:
    figures = ", ".join(f"{name} {error:+.1%}" for name, error in found.items())
    met = all(abs(error) <= target for error in found.values())
    return verdict(met, f"{title}: {figures} (target within {target:.0%})")


def errors(folder: Path, timing: str) -> dict[str, float]:
    return step_errors(folder / STEPS, timing) | replay_errors(folder, REQUESTS, timing)


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the timings against real GPUs.")
    parser.add_argument("data_folder", type=Path, help="the folder that holds measured/")
    folder = parser.parse_args().data_folder
    for name in (STEPS, *SERVERS):
        if not (folder / name).is_file():
            parser.error(f"there is no {folder / name}; docs/model.md describes it")
    calibrated, roofline = errors(folder, "calibrated"), errors(folder, "roofline")
    missed = [name for name, target in TARGETS.items() if abs(calibrated[name]) > target]
    print(f"{'error in':28}{'roofline':>10}{'calibrated':>12}   target for calibrated")
    for name in calibrated:
        sign = "" if name.startswith("step") else "+"
        verdict = "MISSED" if name in missed else "ok"
        target = f"within {TARGETS[name]:.0%}: {verdict}" if name in TARGETS else "none"
        print(f"{name:28}{roofline[name]:{sign}10.1%}{calibrated[name]:{sign}12.1%}   {target}")
    met = [
        _within("two GPUs", replay_errors(folder, TWO_GPUS, "calibrated"), TWO_GPUS_TARGET),
        _within("RTX 4090, fitted on half", fitted_errors(folder, REQUESTS), FITTED_TARGET),
        _within("two GPUs, fitted on half", fitted_errors(folder, TWO_GPUS), FITTED_TARGET),
    ]
    return 1 if missed or not all(met) else 0


if __name__ == "__main__":
    sys.exit(main())
