"""What some commands print, kept in `tests/data/golden.json` so that no number moves unnoticed.

After a change that is meant to move some, run `python -m tests.golden`, and read the file's diff.
"""

import csv
import io
import json
import os
import shlex
from contextlib import redirect_stderr, redirect_stdout
from itertools import groupby
from pathlib import Path
from unittest import mock

from batchlab.app.cli import main

FILE = Path(__file__).parent / "data" / "golden.json"

PRESETS = ("classroom", "twelve-requests", "six-requests", "long-prompt", "backlog", "uniform")
ENGINES = ("textbook", "orca", "vllm", "sarathi", "tgi", "tensorrt-llm", "lmdeploy", "sglang")
SCENARIOS = [
    *(f"--preset {preset}" for preset in (*PRESETS, "tight-memory")),
    "--preset chat --requests 200",
    *(f"--engine {engine} --prompt-mean 900 --timing calibrated" for engine in ENGINES),
    *(f"--preset tight-memory --engine {e} --block-size 16 --kv-blocks 11" for e in ENGINES),
    "--engine llama.cpp --kv-blocks 900",
    "--preset tight-memory --kv-blocks 5 --chunk 7",
    "--batch-wait-ms 40 --max-output 64 --kv-blocks 60 --seed 11",
    "--split-prompts no --chunk 200 --token-budget 150 --timing flat",
    "--preset long-prompt --model qwen3-32b --gpu h200 --slots 3",
    "--rate 0.5 --spread 1.4 --output-mean 40 --seed 4000000000",
]
COMMANDS = [
    *(f"compare --json --detail {scenario}" for scenario in SCENARIOS),
    "compare --preset six-requests",
    "sweep --over slots=1,3,8 --seeds 2 --json",
    "sweep --over engine=orca,vllm --csv",
    "sweep --preset long-prompt --over gpu=a100,l4 --json",
]


_OF_A_REQUEST = (
    "arrival_ms",
    "prompt_tokens",
    "output_tokens",
    "start_ms",
    "first_token_ms",
    "finish_ms",
)


def printed(command):
    """Each value by its path. JSON and CSV are taken apart, and other text is a line at a time."""
    with (
        mock.patch.dict(os.environ, COLUMNS="110"),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()),
    ):
        assert main(shlex.split(command)) == 0
    if "--csv" in command:
        rows = enumerate(csv.DictReader(out.getvalue().splitlines()), 1)
        return {f"row {n}/{column}": cell for n, row in rows for column, cell in row.items()}
    if "--json" not in command:
        return {f"line {n}": line for n, line in enumerate(out.getvalue().splitlines(), 1)}
    # Floats are cut to ten digits, since the order of a sum may change their last ones.
    return dict(
        _values(json.loads(out.getvalue(), parse_float=lambda n: float(f"{float(n):.10g}")))
    )


def _values(value, path=""):
    if path.endswith("/schedule"):
        yield from _steps(value, path)
    elif path.endswith("/requests") and isinstance(value, list):
        yield from (
            (f"{path}/{n}", _compact([row[key] for key in _OF_A_REQUEST]))
            for n, row in enumerate(value)
        )
    elif isinstance(value, dict | list) and value:
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(part, f"{path}/{key}")
    else:
        yield path, value


def _steps(schedule, path):
    """Steps in a row with one batch are told as one, and a batch by what changed, to be short."""
    first, before = 0, []
    for batch, alike in groupby(schedule, lambda step: step["scheduled"]):
        steps = list(alike)
        facts = {
            "out": [request for request, _ in before if request not in dict(batch)],
            "in": [entry for entry in batch if entry not in before],
            **{
                key: [x for s in steps for x in s[key]]
                for key in ("preempted", "finished", "cached")
            },
            "steps": len(steps),
            "last": [steps[-1][key] for key in ("start_ms", "duration_ms", "free_blocks")],
        }
        yield f"{path}/{first}", " ".join(f"{k} {_compact(v)}" for k, v in facts.items() if v)
        first, before = first + len(steps), batch


def _compact(value):
    return json.dumps(value, separators=(",", ":"))


if __name__ == "__main__":
    values = {command: printed(command) for command in COMMANDS}
    FILE.write_text(json.dumps(values, indent=0, ensure_ascii=False) + "\n", "utf-8")
