"""The Python that a marked file gets, the same on the page as in the sandbox of `batchlab grade`.

This is for fairness and for clear messages. Safety does not rest on it.
"""

import builtins
import random
import re
from collections.abc import Callable, Sequence
from importlib import import_module
from itertools import count
from types import ModuleType
from typing import Any, NoReturn

from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.own_scheduler import SchedulerSource
from batchlab.core.simulator import routers, schedulers, step
from batchlab.core.simulator.fleet import views
from batchlab.core.simulator.loading import Loaded, load

# fmt: off
STANDARD_IMPORTS = (
    "__future__", "abc", "argparse", "array", "bisect", "collections", "collections.abc",
    "contextlib", "copy", "dataclasses", "decimal", "enum", "fractions", "functools", "graphlib",
    "heapq", "itertools", "json", "logging", "math", "numbers", "operator", "pprint", "queue",
    "random", "re", "statistics", "string", "sys", "textwrap", "time", "traceback", "types",
    "typing", "unittest", "warnings", "weakref",
)
# fmt: on
OWN_IMPORTS = tuple(each.__name__ for each in (step, views, schedulers, routers))  # And below.

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time")
_READING_NS = 1_000_000


class MarkedSource(SchedulerSource):
    """It has only the listed imports and no files. Its lots and its clock repeat in every run."""

    def first_globals(self) -> dict[str, object]:
        return {"__builtins__": vars(builtins) | {"__import__": _importer(), "open": _open}}

    def loaded(self, wanted: str = "schedule") -> Loaded:
        loaded = load(self, wanted)
        self.refuse_if(loaded.is_oracle)
        return loaded

    def refuse_if(self, is_oracle: bool) -> None:
        if is_oracle:
            found = re.search(r"(?m)^[^#\n]*\bORACLE\b", self.text)
            raise SchedulerError(
                "A file that sets ORACLE is not marked: no real server knows an answer's length.",
                self.name,
                self.text.count("\n", 0, found.start()) + 1 if found else None,
            )


def counting_time() -> dict[str, Any]:
    """The functions of `time`, on a clock that moves only when it is read or slept on."""
    now_ns = 0

    def read_ns() -> int:
        nonlocal now_ns
        now_ns += _READING_NS
        return now_ns

    def sleep(seconds: float) -> None:
        nonlocal now_ns
        now_ns += round(seconds * 1e9)

    in_seconds = dict.fromkeys(_CLOCKS, lambda: read_ns() / 1e9)
    return {**in_seconds, **{f"{name}_ns": read_ns for name in _CLOCKS}, "sleep": sleep}


def _repeating_random() -> dict[str, Any]:
    """The names of `random`. Its seeds owe nothing to the traffic's, which they would give away."""
    seeds = count()

    class Random(random.Random):
        def seed(self, a: Any = None, version: int = 2) -> None:
            super().seed(next(seeds) if a is None else a, version)

    shared = Random()
    return {name: getattr(shared, name, Random) for name in random.__all__}


def _importer() -> Callable[..., ModuleType]:
    stand_ins = {"random": ModuleType("random"), "time": ModuleType("time")}
    vars(stand_ins["random"]).update(_repeating_random())
    vars(stand_ins["time"]).update(counting_time())

    def imported(
        name: str,
        globals: object = None,
        locals: object = None,
        fromlist: Sequence[str] | None = None,
        level: int = 0,
    ) -> ModuleType:
        if isinstance(fromlist, list):  # Python's own C code asks so, and no statement does.
            return import_module(name)
        members = [f"{name}.{each}" for each in fromlist or ()]
        if level or not (_may_import(name) or (members and all(map(_may_import, members)))):
            raise ModuleNotFoundError(
                f"a marked file cannot import {'.' * level}{name}; the handout lists what it can. "
                'What only your tests need goes under if __name__ == "__main__"'
            )
        module = stand_ins.get(name) or import_module(name)
        return import_module(name.partition(".")[0]) if "." in name and not fromlist else module

    return imported


def _may_import(name: str) -> bool:
    return name in STANDARD_IMPORTS or any(f"{name}.".startswith(f"{n}.") for n in OWN_IMPORTS)


def _open(*args: object, **options: object) -> NoReturn:
    raise PermissionError("a marked scheduler cannot open files")
