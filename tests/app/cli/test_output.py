"""Output that cannot be written gives no traceback, and spoils nothing that was there."""

import io
import os
import subprocess
import sys

import pytest

from batchlab.app.cli import main, progress
from tests.servers import BIN, eventually

pytestmark = pytest.mark.slow

COMMANDS = [
    "--help",
    "compare",
    "compare --json --detail --preset backlog",  # More than a buffer holds.
    "sweep --over slots=1,2 --jobs 2 --csv",
    "export figure.html",
    "homework roster.csv --out week3",
    "serve --no-browser --port 0",
]

needs_a_size_limit = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")


def allow_only_tiny_files():
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (tmp_path / "roster.csv").write_text("Ann\nBo\n")

    def run(words, **settings):
        command = [BIN / "batchlab", *words.split()]
        done = subprocess.run(
            command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, timeout=120, **settings
        )
        return done.returncode, done.stderr

    return run


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
@pytest.mark.parametrize("words", COMMANDS)
def test_standard_output_on_a_full_disk(run, words):
    with open("/dev/full", "wb") as full:
        said = "batchlab: Cannot write the output: No space left on device.\n"
        assert run(words, stdout=full) == (2, said)


@pytest.mark.parametrize("words", COMMANDS[:3])
def test_a_reader_that_has_gone_is_no_error(run, words):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert run(words, stdout=pipe) == (0, "")


@needs_a_size_limit
@pytest.mark.parametrize("words", ["export figure.html", "homework roster.csv --out . --overwrite"])
def test_a_file_that_does_not_fit_leaves_the_earlier_one(run, tmp_path, words):
    for name in ("figure.html", "key.csv"):
        (tmp_path / name).write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, said = run(words, preexec_fn=allow_only_tiny_files)
    assert (status, said.count("\n")) == (2, 1)
    assert "file too large" in said.lower()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@needs_a_size_limit
@pytest.mark.parametrize("words", ["sweep --over slots=1,2 --csv", "compare --json"])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_fits_only_in_part(run, tmp_path, monkeypatch, words, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with open(tmp_path / "output", "wb") as file:
        said = "batchlab: Cannot write the output: File too large.\n"
        assert run(words, stdout=file, preexec_fn=allow_only_tiny_files) == (2, said)


@pytest.mark.parametrize(("is_terminal", "heading"), [(True, "Static ? c"), (False, "Static → c")])
def test_an_encoding_that_lacks_a_character(monkeypatch, is_terminal, heading):
    output = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    output.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", output)
    assert main(["sweep", "--over", "slots=1"]) == 0
    assert heading.encode() in output.buffer.getvalue()


def test_progress_is_drawn_in_a_terminal_and_then_wiped(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "QUIET_S", 1e-9)
    with progress.progress_line("runs") as show:
        assert eventually(lambda: show("sweep", 1500, 2000) or terminal.getvalue())
    *_, drawn, wiped, _ = terminal.getvalue().split("\r")
    assert drawn.startswith("sweep: 1,500 of 2,000 runs")
    assert wiped.isspace()
