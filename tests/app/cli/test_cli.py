import csv
import json
import subprocess
import sys

import pytest

from batchlab.app.cli import main
from batchlab.core import Scenario, compare
from batchlab.core.simulator import simulate


@pytest.fixture
def run(capsys):
    def run(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return run


def test_compare_prints_the_table_and_small_timelines(run):
    status, out, err = run("compare", "--preset", "six-requests")
    assert (status, err) == (0, "")
    assert "slot 0   aAA///////////eEEEEEEE" in out
    assert "slot 0   aAAeEEEEEEE..." in out
    assert ["Steps", "22", "14", "1.57×", "better"] in [line.split() for line in out.splitlines()]
    assert "slot 0" not in run("compare", "--preset", "backlog")[1]


def test_json_is_the_librarys_result_and_its_scenario_reads_back(run):
    report = json.loads(run("compare", "--json", "--detail", "--engine", "vllm", "--slots", 3)[1])
    assert report == compare(Scenario(engine="vllm", slots=3)).to_dict(detail=True)
    assert compare(Scenario(**report["scenario"])).to_dict(detail=True) == report


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare --slots 0", "slots is '0', but must be a whole number from 1 to 1,024."),
        ("compare --rate -inf", "rate is '-inf'"),
        ("compare --rate -1e3", "rate is '-1e3'"),
        ("compare --chunk=", "chunk is ''"),
        ("compare --slots 2 --slots 3", "slots is given twice"),
        ("compare --slot 2", "did you mean --slots?"),
        ("compare --gpu h10", "did you mean h100?"),
        ("compare --engine sarathi --slots 600", "512 from the engine sarathi"),
        ("compare --model llama-3-70b", "it fits on b200, mi300x"),
        ("compare --detail", "needs --json"),
        ("compare --trace missing.csv", "missing.csv"),
        ("compare --requests 2000000 --output-mean 1000000", "the limit is 1,000,000,000"),
        ("--slots 8", "it belongs to compare"),
        ("comprae", "did you mean compare?"),
        ("sweep --over slots", "must be like slots=1,2,4"),
        ("sweep --over slots=1,,2", "slots is ''"),
        ("sweep --over slot=1", "did you mean slots?"),
        ("sweep --over trace=a.csv", "cannot be swept"),
        ("sweep --over seed=1,2 --seeds 0", "seeds is '0'"),
        ("sweep --over slots=1,2 --seeds 999999", "1,999,998 runs"),
        ("sweep --over slots=1 --seed 4294967295 --seeds 2", "seed is"),
        ("export notes.txt", "must end in .html"),
        ("export no/such/folder.html", "Cannot write"),
        ("export a.html --scene orka", "did you mean orca?"),
        ("export a.html --controls slot", "did you mean slots?"),
        ("export a.html --requests 30000", "the limit is 25,000"),
    ],
)
def test_bad_input_is_refused_in_one_line(run, words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = run(*words.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_what_has_no_effect_or_is_rejected_is_said(run):
    assert "seed has no effect" in run("compare", "--preset", "six-requests", "--seed", 1)[2]
    assert "1 request rejected" in run("compare", "--kv-blocks", 20)[1]


@pytest.mark.parametrize("command", ["serve", "compare", "sweep", "export", "homework"])
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0
    assert capsys.readouterr().out.startswith(f"usage: batchlab {command}")


def test_compare_imports_nothing_heavy():
    code = (
        "import sys; from batchlab.app.cli import main; main(['compare']);"
        "sys.exit(bool({'panel', 'bokeh', 'numpy', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_sweep_orders_its_rows_and_the_swept_value_wins(run):
    words = ("sweep", "--slots", 9, "--seed", 7, "--over", "slots=2,1", "--seeds", 2)
    report = json.loads(run(*words, "--json")[1])
    assert [(row["slots"], row["seed"]) for row in report["rows"]] == [
        (2, 7),
        (2, 8),
        (1, 7),
        (1, 8),
    ]
    assert report["rows"][1]["static"] == compare(Scenario(slots=2, seed=8)).static.to_dict()
    assert json.loads(run(*words, "--json", "--jobs", 2)[1]) == report
    rows = list(csv.DictReader(run(*words, "--csv")[1].splitlines()))
    assert [int(row["static_steps"]) for row in rows] == [
        r["static"]["steps"] for r in report["rows"]
    ]
    assert run(*words)[1].splitlines()[-1].split()[:2] == ["1", "1.00×"]


def test_an_export_is_small_and_keeps_bokehs_licence(run, tmp_path):
    file = tmp_path / "figure.html"
    for flags in ((), ("--preset", "backlog", "--slots", 32, "--requests", 1400)):
        assert run("export", file, *flags)[0] == 0
        assert file.stat().st_size < 2_500_000
    assert "Redistribution and use in source and binary forms" in file.read_text("utf-8")


def test_the_commands_take_two_sides_and_listed_requests(run):
    words = ("--a", "engine:orca", "--b", "engine:vllm", "--listed", "poem:0:900:4,1:8:9")
    out = run("compare", *words)[1]
    assert ["Orca", "vLLM"] in [line.split()[:2] for line in out.splitlines()]
    expected = compare(Scenario(a="engine:orca", b="engine:vllm", listed="poem:0:900:4,1:8:9"))
    assert json.loads(run("compare", "--json", *words)[1]) == expected.to_dict()


def test_a_sweep_does_not_name_a_side_by_a_value_that_it_changes(run):
    assert "Chunk off → Side b." in run("sweep", "--a", "chunk:0", "--over", "chunk=16,64")[1]
    assert "Chunk off → Chunk 128." in run("sweep", "--a", "chunk:0", "--over", "slots=1,2")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("compare --json --detail --requests 100 --output-mean 200000", "at least"),
        ("sweep --over output_mean=1,1000000 --requests 1001", "output tokens"),
    ],
)
def test_what_is_too_large_is_refused_before_anything_runs(run, monkeypatch, words, message):
    monkeypatch.setattr(simulate, "Replica", lambda *_: pytest.fail("A side was run."))
    status, out, err = run(*words.split())
    assert (status, out) == (2, "")
    assert message in err


def test_detail_also_counts_padding_which_only_the_run_can_tell(run):
    listed = ",".join(["0:1:1"] * 63 + ["0:1:400000"])
    status, out, err = run("compare", "--json", "--detail", "--slots", 64, "--listed", listed)
    assert (status, out) == (2, "")
    assert "go through 26,000,063 slot-steps" in err
