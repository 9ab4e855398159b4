"""How far the calibrated and the ideal timing are from measurements on real GPUs.

    python -m benchmarks.calibration DATA_FOLDER

DATA_FOLDER holds measured/steps.csv and measured/vllm-rtx-4090-requests.jsonl, which
docs/model.md describes. Exits with 1 if the calibrated timing misses a target.
"""

import argparse
import csv
import json
import sys
from pathlib import Path
from statistics import fmean, median, quantiles

from batchlab.core import Scenario, compare
from batchlab.core.simulator.timing import Load, attention_pairs, timing_for

STEPS = "measured/steps.csv"
REQUESTS = "measured/vllm-rtx-4090-requests.jsonl"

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
        pairs=sum(attention_pairs(cached, new) for cached, new in shapes),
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


def measured_ms(path: Path) -> dict[str, float]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line]
    seconds = {
        "duration": max(row["last_token_ts"] for row in rows)
        - min(row["queued_ts"] for row in rows),
        "mean TPOT": fmean(
            (row["last_token_ts"] - row["first_token_ts"]) / (row["output_toks"] - 1)
            for row in rows
            if row["output_toks"] > 1
        ),
        "mean latency": fmean(row["last_token_ts"] - row["queued_ts"] for row in rows),
        "mean TTFT": fmean(row["first_token_ts"] - row["queued_ts"] for row in rows),
    }
    return {name: 1000 * value for name, value in seconds.items()}


def replay_errors(path: Path, timing: str) -> dict[str, float]:
    """The signed relative error of a whole run, with the settings of the recorded server."""
    server = {"engine": "vllm", "gpu": "rtx-4090", "slots": 256, "kv_blocks": 2587}
    result = compare(Scenario(trace=path, timing=timing, **server)).continuous.to_dict()
    simulated_ms = {
        "duration": result["duration_ms"],
        "mean TPOT": result["tpot_ms"]["mean"],
        "mean latency": result["latency_ms"]["mean"],
        "mean TTFT": result["ttft_ms"]["mean"],
    }
    return {name: simulated_ms[name] / real - 1 for name, real in measured_ms(path).items()}


def errors(folder: Path, timing: str) -> dict[str, float]:
    return step_errors(folder / STEPS, timing) | replay_errors(folder / REQUESTS, timing)


def main() -> int:
    parser = argparse.ArgumentParser(description="Check the timings against real GPUs.")
    parser.add_argument("data_folder", type=Path, help=f"the folder with {STEPS} and {REQUESTS}")
    folder = parser.parse_args().data_folder
    for name in (STEPS, REQUESTS):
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
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
