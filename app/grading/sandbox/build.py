"""Builds the sandbox's Python on first use, and keeps it in the user's cache folder."""

import hashlib
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import wasmtime
from filelock import FileLock
from platformdirs import user_cache_path
from wasmtime.component import Component

from batchlab.app.parallel import in_parallel
from batchlab.core.errors import InputError

STACK_BYTES = 2**21  # The most that Wasmtime allows.
_KEPT_UNUSED_S = 30 * 24 * 3600  # Another installation may still want its build.
_GUEST_SOURCES = {
    "batchlab.app": ("grading/sandbox/guest.py", "grading/sandbox/*mirror.py"),
    "batchlab.core": (
        *("errors.py", "words.py", "coursework/marked_source.py"),
        *("inputs/*.py", "scenarios/*.py", "simulator/**/*.py"),
    ),
}
_HERE = Path(__file__).parent


@cache
def engine() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.consume_fuel = True
    config.max_wasm_stack = STACK_BYTES
    if sys.platform == "linux":
        # An image or a home folder moves between machines, so the code must suit any processor.
        config.target = f"{platform.machine()}-unknown-linux-gnu"
    return wasmtime.Engine(config)


@cache
def opened(build: Path) -> Component:
    return Component.deserialize_file(engine(), str(build))


def built(say: Callable[[str], object]) -> Path:
    """The build for these sources and versions. `say` is told if it must be waited for."""
    if not find_spec("componentize_py"):
        raise InputError("grade needs componentize-py, which is not made for Windows on ARM.")
    folder = user_cache_path("batchlab", appauthor=False) / "sandbox"
    build = folder / f"{_key()}.cwasm"
    if not _is_sound(build):
        say(f"Building the sandbox, in {folder}. This takes about a minute, and only once.")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                if not _is_sound(build):  # Another command may have built it meanwhile.
                    _build(build)
        except OSError as error:
            raise InputError(f"The sandbox cannot be built in {folder}: {error}.") from None
    with suppress(OSError):
        os.utime(build)
    return build


def _sources() -> dict[str, bytes]:
    """By their paths in the guest, where no package needs its __init__.py but the schedulers'."""
    found = {}
    for package, patterns in _GUEST_SOURCES.items():
        root = Path(str(files(package)))
        for path in sorted(path for pattern in patterns for path in root.glob(pattern)):
            name = Path(*package.split("."), path.relative_to(root)).as_posix()
            found[name] = path.read_bytes()
    return found


def _key() -> str:
    recipe = [(_HERE / name).read_bytes() for name in ("build.py", "hash_seed.wat", "sandbox.wit")]
    tools = [version("componentize-py"), version("wasmtime"), sys.platform, platform.machine()]
    return hashlib.sha256(repr((_sources(), recipe, tools)).encode()).hexdigest()[:20]


def _is_sound(build: Path) -> bool:
    try:
        opened(build)
    except wasmtime.WasmtimeError:
        return False
    return True


def _build(build: Path) -> None:
    """Only a whole build gets its name, so a command that is killed leaves none that is broken."""
    for left_over in build.parent.glob("scratch*"):
        shutil.rmtree(left_over, ignore_errors=True)
    for old in build.parent.glob("*.cwasm"):
        if old.stat().st_mtime < time.time() - _KEPT_UNUSED_S:
            old.unlink()
    with TemporaryDirectory("", "scratch", build.parent, ignore_cleanup_errors=True) as scratch:
        # Each has a process of its own, which can be stopped, and which gives its memory back.
        for stage in (_componentize, _compile):
            in_parallel([partial(stage, Path(scratch))], 1, lambda _: None)
        os.replace(Path(scratch, "guest.cwasm"), build)


def _componentize(scratch: Path) -> None:
    import componentize_py  # type: ignore[import-untyped]

    hash_seed = bytes(wasmtime.wat2wasm((_HERE / "hash_seed.wat").read_text("utf-8")))
    for name, data in {**_sources(), "hash_seed.cpython-314-wasm32-wasi.so": hash_seed}.items():
        (scratch / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "source" / name).write_bytes(data)
    # It unpacks a Python into a temporary folder, and searches any environment that it finds.
    (scratch / "empty" / "lib" / "site-packages").mkdir(parents=True)
    os.environ.update(TMPDIR=str(scratch), TMP=str(scratch), VIRTUAL_ENV=str(scratch / "empty"))
    os.chdir(scratch)
    sys.argv = ["componentize-py", "--quiet", "--wit-path", str(_HERE / "sandbox.wit")]
    sys.argv += ["componentize", "batchlab.app.grading.sandbox.guest"]
    sys.argv += ["--python-path", "source", "--output", "guest.wasm"]
    componentize_py.script()


def _compile(scratch: Path) -> None:
    with open(scratch / "guest.cwasm", "wb") as file:
        file.write(Component.from_file(engine(), scratch / "guest.wasm").serialize())
        file.flush()
        os.fsync(file.fileno())
