"""Python in the browser: where Pyodide comes from, and the part of batchlab that it runs."""

import os
from functools import cache
from importlib.resources import files
from pathlib import Path

from batchlab.app import resources
from batchlab.core.errors import InputError, quoted

VERSION = "314.0.8"
PUBLIC = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full/"
ADDRESS_VARIABLE = "BATCHLAB_RUNTIME"
FILES = (
    "pyodide.mjs",
    "pyodide.asm.mjs",
    "pyodide.asm.wasm",
    "python_stdlib.zip",
    "pyodide-lock.json",
)

_NOT_IN_A_BROWSER = {"execution", "traces", "homework.py"}


def address() -> str:
    return os.environ.get(ADDRESS_VARIABLE) or PUBLIC


def check_folder(folder: str) -> None:
    if missing := [name for name in FILES if not Path(folder, name).is_file()]:
        raise InputError(
            f"The runtime {quoted(folder)} has no {missing[0]}. It must be the folder "
            f"node_modules/pyodide that this makes: npm install pyodide@{VERSION}"
        )


def setup(packed: str, runtime: str) -> dict[str, object]:
    """What a page needs to start Python. `packed` is for core/presentation/standalone.py."""
    program = resources.script("worker")
    return {"runtime": runtime, "program": program, "sources": _core_sources(), "packed": packed}


@cache
def _core_sources() -> dict[str, str]:
    core = Path(str(files("batchlab.core")))
    paths = {path.relative_to(core): path for path in sorted(core.rglob("*.py"))}
    return {
        f"batchlab/core/{name.as_posix()}": path.read_text(encoding="utf-8")
        for name, path in paths.items()
        if _NOT_IN_A_BROWSER.isdisjoint(name.parts)
    }
