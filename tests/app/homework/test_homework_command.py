import argparse
import csv
import errno
import html
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from batchlab.app.cli import homework as command
from batchlab.app.homework import pages
from batchlab.core.coursework.homework import problem_for, solve
from batchlab.core.errors import InputError


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and gives the rows of its key."""
    monkeypatch.chdir(tmp_path)

    def run(roster, *options, out="out"):
        Path("roster.csv").write_text(roster, encoding="utf-8")
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        assert command.run(parser.parse_args(["roster.csv", "--out", out, *options])) == 0
        with open(Path(out, "key.csv"), encoding="utf-8-sig", newline="") as key:
            return list(csv.DictReader(key))

    return run


def page(path):
    return Path("out", path).read_text(encoding="utf-8")


def snapshot():
    paths = (path for path in Path().rglob("*") if path.name != "roster.csv")
    return {path: path.is_file() and path.read_bytes() for path in paths}


def slot_rows(document):
    rows = re.findall(r">slot \d</th>(.*?)</tr>", document, re.DOTALL)
    return ["".join(re.findall(r"<td[^>]*>(.*?)</td>", row)) for row in rows]


def test_the_sheet_is_blank_and_the_solution_and_key_hold_the_simulators_answers(run):
    (row,) = run("Name,ID\nAnn,7\n", "--assignment", "Week 3")
    problem = problem_for("Week 3", "7")
    outcome = solve(problem)
    assert row["output_tokens"].split() == [str(tokens) for tokens in problem.output_tokens]
    assert int(row["static_steps"]) == outcome.static.steps
    assert int(row["continuous_steps"]) == outcome.continuous.steps

    sheet, solution = page(row["sheet"]), page(row["solution"])
    assert set(slot_rows(sheet)) == {""}
    assert 'class="answer"' not in sheet
    cells = "".join(slot_rows(solution))
    assert [cells.count(name) for name in problem.names] == [2 * n for n in problem.output_tokens]
    assert cells.count("×") == int(row["static_padding"]) == outcome.static.padding
    assert f"{row['gains_most']}, by {row['gain_steps']} steps" in solution
    assert not re.search(r'<script|src=|url\(|href="(?!data:)', sheet + solution)


def test_a_sheet_is_unchanged_when_others_join(run):
    (alone,) = run("Name,ID\nAnn,7\n", out="before")
    assert run("Name,ID\nBo,3\nAnn,7\nAnn,8\n")[1] == alone
    assert Path("before", alone["sheet"]).read_text(encoding="utf-8") == page(alone["sheet"])


def test_names_stay_text(run):
    names = [
        *("<script>alert(1)</script>", "{{ 7 * 7 }}", "../../up", "=SUM(1,2)", "@x", "+1", "TRUE"),
        *("CON", "...", "Sam Lee", "sam lee", "Sam Lee 2", "Sam Lee", "王" * 200, "हिन्दी नाम"),
    ]
    rows = run("\n".join(names))
    assert len(list(Path("out/sheets").iterdir())) == len(names)
    for name, row in zip(names, rows, strict=True):
        assert row["name"].removeprefix("'") == name
        assert row["name"][0] not in "=+-@"
        assert Path(row["sheet"]).parent == Path("sheets")
        assert Path(row["sheet"]).stem != "con"
        assert "<script" not in page(row["sheet"]) + page(row["solution"])
        assert f">{name}</bdi>" in html.unescape(page(row["sheet"]))


def test_nothing_is_overwritten_unless_asked_and_other_files_never_are(run, capsys):
    run("Ann\nBo\n")
    Path("out/sheets/marks.txt").write_text("mine")
    before = snapshot()
    with pytest.raises(InputError, match="--overwrite"):
        run("Ann\n", "--assignment", "Two")
    assert snapshot() == before

    assert len(run("Ann\n", "--assignment", "Two", "--overwrite")) == 1
    assert "<title>Two" in page("sheets/ann.html")
    assert page("sheets/marks.txt") == "mine"
    assert "did not write: bo.html and marks.txt" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("out", "method", "failing_call"),
    [
        ("new/deep", "write_bytes", 3),
        ("new/deep", "rename", 1),
        ("out", "rename", 4),
        ("out", "rename", 8),
    ],
)
def test_a_failure_half_way_changes_nothing(run, monkeypatch, out, method, failing_call):
    run("Ann\nBo\n")
    before, real, calls = snapshot(), getattr(Path, method), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == failing_call:
            raise OSError(errno.ENOSPC, "No space")
        return real(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises(InputError, match="nothing was changed"):
        run("Ann\nBo\n", "--assignment", "Two", "--overwrite", out=out)
    assert snapshot() == before


def test_old_files_that_cannot_be_put_back_are_kept_and_the_message_says_where(run, monkeypatch):
    run("Ann\nBo\n")
    before, rename, moves = snapshot(), Path.rename, []

    def failing(source, target):
        if len(moves) == 2:
            raise OSError(errno.EIO, "Input/output error")
        moves.append(rename(source, target))

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(InputError, match=r"is in a folder \.batchlab-"):
        run("Ann\nBo\n", "--assignment", "Two", "--overwrite")
    assert set(before.values()) <= set(snapshot().values())


def test_each_file_is_made_where_it_inherits_the_permissions_of_its_own_folder(run, monkeypatch):
    """On Windows, a folder made with mode 0o700 passes owner-only permissions on for good."""
    modes, written, mkdir, write_bytes = [], [], os.mkdir, Path.write_bytes
    monkeypatch.setattr(os, "mkdir", lambda path, mode: (modes.append(mode), mkdir(path, mode)))
    run("Ann\n")
    monkeypatch.setattr(Path, "write_bytes", lambda *a: (written.append(a[0]), write_bytes(*a)))
    run("Ann\n", "--overwrite")
    assert set(modes) == {0o777}
    homes = {Path(str(path).partition(".batchlab-")[0]) for path in written}
    assert homes == {Path("out"), Path("out/sheets"), Path("out/solutions")}
    assert not list(Path().rglob(".batchlab-*"))


@pytest.mark.parametrize(
    ("roster", "options", "out", "cause"),
    [
        ("", [], "out", "no students"),
        ("Ann", ["--assignment", " "], "out", "--assignment"),
        ("Ann", [], "", "--out is empty"),
        ("Ann", ["--overwrite"], "roster.csv", "is a file"),
        ("Ann", [], "roster.csv/out", "Cannot write"),
    ],
)
def test_bad_input_leaves_nothing_behind(run, roster, options, out, cause):
    with pytest.raises(InputError, match=cause):
        run(roster, *options, out=out)
    assert snapshot() == {}


@pytest.mark.parametrize(
    ("mistake", "cause"), [("{{ problem.slotz }}", "slotz"), ('"""', "not valid TOML")]
)
def test_a_mistake_in_the_wording_is_named(run, monkeypatch, mistake, cause):
    real = pages._asset
    monkeypatch.setattr(pages, "_asset", lambda name: real(name).replace("An LLM", mistake))
    with pytest.raises(InputError, match=cause):
        run("Ann")


def test_panel_is_not_imported():
    code = "import sys, batchlab.app.cli.homework, batchlab.app.homework; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "jinja2" in modules
    assert not {"panel", "bokeh", "numpy"} & set(modules)
