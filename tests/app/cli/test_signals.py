"""A command that is stopped leaves no process, no temporary file and no half-written folder."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from batchlab.app.cli import main
from batchlab.app.grading.sandbox.build import built
from tests import servers

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals"),
]

# A terminal signals the whole group, and `kill` one process.
WAYS = [("SIGINT", os.kill), ("SIGTERM", os.kill), ("SIGHUP", os.kill)]
WAYS += [(name, getattr(os, "killpg", None)) for name, _ in WAYS]
STUBBORN = """\
while True:
    try:
        while True: pass
    except BaseException: pass
"""
# Sends itself a signal just after its Nth move of a file.
SIGNALLED = """\
import os, pathlib, signal, sys
from batchlab.app.cli import main
name, nth, *words = sys.argv[1:]
rename, moves = pathlib.Path.rename, []
def signalling(source, target):
    moves.append(rename(source, target))
    if len(moves) == int(nth):
        os.kill(os.getpid(), getattr(signal, name))
pathlib.Path.rename = signalling
sys.exit(main(words))
"""


def as_in_a_terminal():
    """Started in the background or under nohup, pytest ignores these, as its children would."""
    for each in (signal.SIGINT, signal.SIGHUP):
        signal.signal(each, signal.SIG_DFL)


def stopped(tmp_path, words, is_ready, name, send):
    """What the command printed, once it has been checked to leave nothing."""
    before = set(tmp_path.iterdir()) | {tmp_path / "t"}
    (tmp_path / "t").mkdir()
    with subprocess.Popen(
        [servers.BIN / "batchlab", *words.split()],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "t")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
        preexec_fn=as_in_a_terminal,
    ) as process:

        def children():
            with suppress(psutil.Error):
                found = servers.family(process)[1:]
                return is_ready(found) and found

        try:
            assert (family := servers.eventually(children))
            send(process.pid, getattr(signal, name))
            said = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 128 + getattr(signal, name)
    assert servers.eventually(lambda: not any(map(servers.is_alive, family)))
    assert (list((tmp_path / "t").iterdir()), set(tmp_path.iterdir())) == ([], before)
    return said


@pytest.mark.parametrize(("name", "send"), WAYS)
def test_grade(tmp_path, name, send):
    (tmp_path / "a.py").write_text(STUBBORN)

    def is_in_the_loop(family):
        return any(each.cpu_times().user > 0.3 for each in family)

    built(print)
    words = "grade a.py --jobs 2 --time-limit 3600"
    assert stopped(tmp_path, words, is_in_the_loop, name, send) == ""


def test_grade_while_it_builds_the_sandbox(tmp_path, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    (tmp_path / "a.py").write_text(STUBBORN)

    def has_unpacked_a_python(family):
        return any(cache.glob("*/*/scratch*/.tmp*"))

    said = stopped(tmp_path, "grade a.py", has_unpacked_a_python, "SIGTERM", os.kill)
    assert said.startswith("Building the sandbox")
    assert {path.name for path in cache.glob("*/*/*")} <= {"lock"}


def test_grade_while_its_processes_are_starting(tmp_path):
    (tmp_path / "a.py").write_text(STUBBORN)
    built(print)
    assert stopped(tmp_path, "grade a.py", bool, "SIGINT", os.killpg) == ""


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="with one core, a sweep starts no workers")
@pytest.mark.parametrize(("name", "send"), WAYS)
def test_sweep(tmp_path, name, send):
    words = "sweep --preset=chat --requests=500000 --over=slots=64,128,192,256 --jobs=2"
    assert stopped(tmp_path, words, lambda family: len(family) > 1, name, send) == ""


@pytest.mark.parametrize(("name", "send"), [WAYS[1], *WAYS[3:]])
def test_export_of_an_image(name, send):
    def is_drawing(family):
        return any("--type=renderer" in " ".join(each.cmdline()) for each in family)

    with TemporaryDirectory() as folder:  # Chromium puts a socket there, so it must be short.
        assert stopped(Path(folder), "export a.gif", is_drawing, name, send) == ""


@pytest.fixture
def overwritten(tmp_path, monkeypatch):
    """Gives the old files, the new ones, those after a signal at the Nth move, and the outcome."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "roster").write_text("Ann\nBo\n")

    def files(folder):
        paths = filter(os.path.isfile, (tmp_path / folder).rglob("*"))
        return {(str(path.relative_to(tmp_path / folder)), path.read_bytes()) for path in paths}

    def overwritten(name, nth):
        words = ["homework", "roster", "--assignment", "Two", "--overwrite", "--out"]
        assert main([*words, "new"]) == main(["homework", "roster", "--out", "out"]) == 0
        old, command = files("out"), [sys.executable, "-c", SIGNALLED, name, str(nth)]
        done = subprocess.run(
            [*command, *words, "out"], capture_output=True, text=True, preexec_fn=as_in_a_terminal
        )
        return old, files("new"), files("out"), done

    return overwritten


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("nth", [1, 7])
def test_homework_that_has_begun_to_write_finishes_and_says_so(overwritten, name, nth):
    _, new, found, done = overwritten(name, nth)
    assert (found, done.stderr, done.returncode) == (new, "", 128 + getattr(signal, name))
    assert "Wrote 'Two' for 2 students" in done.stdout


@pytest.mark.parametrize("nth", [2, 7])
def test_homework_that_is_killed_loses_nothing_and_leaves_no_mixture(overwritten, nth):
    old, new, found, _ = overwritten("SIGKILL", nth)
    in_place = {(name, content) for name, content in found if ".batchlab" not in name}
    assert in_place < old or in_place < new
    assert "key.csv" not in dict(in_place)
    assert {content for _, content in old} <= {content for _, content in found}
