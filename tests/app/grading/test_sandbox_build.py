"""The cache of builds. A real one takes a minute, so these build a component that is empty."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import wasmtime

from batchlab.app.grading.sandbox import build
from batchlab.app.parallel import WorkerDiedError
from batchlab.core.errors import InputError


def empty_component(scratch):
    with open(scratch.parents[2] / "builds", "a") as log:
        log.write("x")
    (scratch / "guest.wasm").write_bytes(wasmtime.wat2wasm("(component)"))


def killed(scratch):
    (scratch / "guest.cwasm").write_bytes(b"half")
    os._exit(9)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "user_cache_path", lambda name, **_: tmp_path / name)
    monkeypatch.setattr(build, "_componentize", empty_component)
    return tmp_path / "batchlab" / "sandbox"


def test_two_commands_at_once_build_once_and_a_third_does_not_wait(tmp_path):
    with ThreadPoolExecutor(2) as commands:
        first, second = commands.map(build.built, [(said := []).append] * 2)
    assert "Building the sandbox" in said[0]
    assert first == second == build.built(pytest.fail)
    assert (tmp_path / "builds").read_text() == "x"


def test_a_build_that_is_killed_or_damaged_is_made_again(folder, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(WorkerDiedError):  # noqa: PT012
        patch.setattr(build, "_compile", killed)
        build.built(print)
    assert {path.name for path in folder.iterdir()} <= {"lock"}
    (folder / "scratch-of-a-killed-command").mkdir()
    whole = (path := build.built(print)).read_bytes()
    build.opened.cache_clear()
    path.unlink()
    path.write_bytes(whole[: len(whole) // 2])
    assert build.built(print).read_bytes() == whole
    assert {each.name for each in folder.iterdir()} <= {"lock", path.name}


def test_other_sources_or_versions_have_their_own_build_and_unused_ones_go(folder, monkeypatch):
    old = build.built(print)
    sources = build._sources()
    assert "batchlab/core/simulator/step.py" in sources
    monkeypatch.setattr(build, "_sources", lambda: sources | {"batchlab/core/words.py": b""})
    recent = build.built(print)
    os.utime(old, (0, time.time() - 40 * 24 * 3600))
    monkeypatch.setattr(build, "version", lambda name: "0")
    assert {build.built(print), recent} == set(folder.glob("*.cwasm")) - {old} != {recent}
    assert not old.exists()


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "batchlab").write_text("")
    with pytest.raises(InputError, match=r"cannot be built in .*batchlab"):
        build.built(print)
