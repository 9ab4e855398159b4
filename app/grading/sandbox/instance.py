"""One copy of the sandbox's Python, and the little that it is connected to."""

import json
from pathlib import Path
from typing import Any

import wasmtime
from wasmtime.component import Linker

from batchlab.app.grading.sandbox.build import engine, opened
from batchlab.core.errors import InputError

MB = 1_000_000
FUEL_PER_SECOND = 5_000_000_000  # About what one core gets through.
_LONGEST_REPLY = MB
_FUEL_PER_LETTER = 1000  # Of a reply, for the work that it makes the host do.
_MOST_CALLS_OUT = 5000  # Each costs the host time, and the guest almost no fuel.
# Python asks for these as it starts, and looks for a file even to report a syntax error. Each gives
# an empty list. Every other function of the system's stops the guest.
_EMPTY = {
    "wasi:cli/environment": ("get-environment", "get-arguments"),
    "wasi:filesystem/preopens": ("get-directories",),
}


class Instance:
    """Its work is counted in fuel, about one for each instruction. It stops when that runs out."""

    def __init__(self, build: Path, memory_mb: int) -> None:
        self.blamed: list[int] = []
        self.store = wasmtime.Store(engine())
        self.store.set_limits(memory_size=memory_mb * MB)
        self.store.set_fuel(FUEL_PER_SECOND)
        try:
            instance = _linker(build, self.blamed).instantiate(self.store, opened(build))
        except wasmtime.WasmtimeError as error:  # No file has run yet, so none may lose its mark.
            raise InputError(f"The sandbox cannot start: {' '.join(str(error).split())}") from None
        self._answer: Any = instance.get_func(self.store, "answer")

    def ask(self, message: tuple[object, ...], fuel: int) -> tuple[Any, int]:
        """Its reply, and how much of this fuel that took."""
        self.store.set_fuel(fuel)
        reply = self._answer(self.store, json.dumps(message))
        if len(reply) > _LONGEST_REPLY:
            raise ValueError("The reply is too long.")
        return json.loads(reply), fuel - self.store.get_fuel() + _FUEL_PER_LETTER * len(reply)


def _linker(build: Path, blamed: list[int]) -> Linker:
    calls = iter(range(_MOST_CALLS_OUT))

    def nothing(_: object) -> list[object]:
        if next(calls, None) is None:
            raise wasmtime.WasmtimeError("The guest has called out too often.")
        return []

    def blame(store: object, line: int) -> None:
        nothing(store)
        blamed.append(line)

    linker, component = Linker(engine()), opened(build)
    with linker.root() as root:
        root.add_func("blame", blame)
        for name in component.type.imports(engine()):
            if functions := _EMPTY.get(name.partition("@")[0]):
                with root.add_instance(name) as interface:
                    for function in functions:
                        interface.add_func(function, nothing)
    linker.define_unknown_imports_as_traps(component)
    return linker
