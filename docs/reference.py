"""Writes the tables of options.md from the code: `python -m docs.reference`."""

import re
from collections.abc import Iterable
from pathlib import Path

from batchlab.app.cli.compare import MOST_DETAILED_SLOT_STEPS
from batchlab.app.lesson import teaching
from batchlab.core.inputs.option import Option
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.inputs.presets import PRESETS
from batchlab.core.presentation.settings import SETTINGS
from batchlab.core.results.sweeps import MOST_EFFORT, MOST_RUNS

PAGE = Path(__file__).with_name("options.md")


def _table(*rows: Iterable[object]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * (lines[0].count("|") - 1) + "|", *lines[1:]])


def _option_table(options: Iterable[Option]) -> str:
    rows = (
        (
            f"`{o.name}`",
            o.default_from or o.default,
            o.allowed + (o.unit and f" ({o.unit})"),
            o.help,
        )
        for o in options
    )
    return _table(("Name", "Default", "Takes", "Meaning"), *rows)


def rewritten(text: str) -> str:
    presets = (
        (f"`{name}`", preset.summary, ", ".join(f"`{n}={v}`" for n, v in preset.options.items()))
        for name, preset in PRESETS.items()
    )
    parts = {
        "options": _option_table(OPTIONS.values()),
        "settings": _option_table(SETTINGS.values()),
        "presets": _table(("Name", "What it is", "Sets"), *presets),
        "scenes": ", ".join(f"`{name}`" for name in teaching.scenes()) + ".",
        "limits": "Besides [its other limits](model.md#the-size-of-a-run), a run with `--detail` "
        f"may have {MOST_DETAILED_SLOT_STEPS:,} slot-steps that are not idle. A sweep may have "
        f"{MOST_RUNS:,} runs, and in all as much work as {MOST_EFFORT:,} short requests.",
    }
    between_markers = r"(<!-- (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(between_markers, lambda m: f"{m[1]}{parts[m[2]]}\n{m[3]}", text, flags=re.S)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text("utf-8")), encoding="utf-8")
