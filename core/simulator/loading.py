"""From the option `scheduler` to the function that one run calls."""

import inspect
import linecache
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import cast

from batchlab.core.errors import SchedulerError
from batchlab.core.inputs.engines import ENGINES
from batchlab.core.inputs.own_scheduler import SchedulerFunction, SchedulerSource
from batchlab.core.scenarios.scenario import Scenario
from batchlab.core.simulator import mistakes
from batchlab.core.simulator.schedulers import BUILT_IN, STEADY, scheduler_for, started
from batchlab.core.simulator.step import Scheduler

_MODULE = "batchlab_scheduler"
_FUNCTIONS = {
    "schedule": ("scheduler", ["step"], "one argument, the step"),
    "route": ("router", ["request", "replicas"], "two arguments, the request and the replicas"),
}


@dataclass(frozen=True)
class Loaded:
    """A scheduler for one replica, with whatever state it keeps."""

    schedule: Scheduler
    function: Scheduler  # The one whose source is shown.
    is_oracle: bool = False
    name: str = ""  # What a message calls its file,
    file: str = ""  # and what its frames do.
    is_steady: bool = False  # See `schedulers.STEADY`.


def function_of(scenario: Scenario, batching: str) -> Callable[..., object] | None:
    """None for a file, which has none until it is run."""
    chosen = scenario.scheduler if batching == "continuous" else "engine"
    if chosen == "engine":
        return scheduler_for(batching, ENGINES[scenario.engine].prefill_first)
    if isinstance(chosen, SchedulerSource):
        return None
    return chosen.function if isinstance(chosen, SchedulerFunction) else BUILT_IN[chosen]


def is_steady(scenario: Scenario, batching: str) -> bool:
    return function_of(scenario, batching) in STEADY


def scheduler_of(scenario: Scenario, batching: str) -> Loaded:
    if (function := function_of(scenario, batching)) is None:
        return load(cast("SchedulerSource", scenario.scheduler))
    return described(function)


def described(function: Callable[..., object]) -> Loaded:
    file = function.__code__.co_filename if hasattr(function, "__code__") else ""
    is_oracle = bool(getattr(function, "__globals__", {}).get("ORACLE"))
    return Loaded(started(function), function, is_oracle, file, file, function in STEADY)


def load(source: SchedulerSource, wanted: str = "schedule") -> Loaded:
    """Runs the file from its top, so that no state is left from an earlier run."""
    # The checksum keeps two versions of one file apart. With its lines in the cache, `inspect` and
    # tracebacks find them, and never look on the disk.
    file = f"<{source.name} {zlib.crc32(source.text.encode(errors='replace')):08x}>"
    lines = [f"{line}\n" for line in source.text.split("\n")]
    linecache.cache[file] = (len(source.text), None, lines, file)
    module = sys.modules[_MODULE] = ModuleType(_MODULE)  # A dataclass looks for its module there.
    vars(module).update(source.first_globals())
    try:
        code = compile(source.text, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise mistakes.unreadable(error, source.name, source.text) from None
    except (ValueError, RecursionError, MemoryError):
        raise SchedulerError("Python cannot read this file as code.", source.name) from None
    try:
        exec(code, vars(module))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise mistakes.failure(
            error, source.name, file, "While the file was loading", _FUNCTIONS[wanted][0]
        ) from None
    function = _checked(vars(module).get(wanted), wanted, source.name, file)
    return Loaded(function, function, bool(vars(module).get("ORACLE")), source.name, file)


def _checked(function: object, wanted: str, name: str, file: str) -> Scheduler:
    _, arguments, in_words = _FUNCTIONS[wanted]
    if not callable(function):
        start = f"def {wanted}({', '.join(arguments)}):"
        raise SchedulerError(f"There is no function named {wanted}; begin one with: {start}", name)
    if inspect.isfunction(function):
        code = function.__code__
        line = code.co_firstlineno if code.co_filename == file else None
        if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
            sentence = f"{wanted} must be a plain function, with no yield or async."
            raise SchedulerError(sentence, name, line)
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError:
            raise SchedulerError(f"{wanted} must take {in_words}.", name, line) from None
    return function
