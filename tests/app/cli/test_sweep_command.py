"""`batchlab sweep`: rejections in its table, and how its processes end."""

import csv
import os
import re
import signal
import subprocess
import time
from functools import partial

import pytest

from batchlab.app.cli import main
from batchlab.app.parallel import in_parallel
from batchlab.core import Scenario, sweep
from batchlab.core.coursework.challenges import STARTER
from tests import servers


def table(capsys, *flags):
    assert main(["sweep", *flags]) == 0
    head, _rule, *rows = capsys.readouterr().out.split("\n\n")[1].splitlines()
    return [re.split(r" {3,}", line) for line in (head, *rows)]


@pytest.mark.parametrize(("seeds", "head"), [(1, "Rejected"), (3, "Rejected, all seeds")])
def test_the_table_counts_rejected_requests(capsys, seeds, head):
    rejected = sum(row.static.rejected for row in sweep(Scenario(), "kv_blocks", [20], seeds=seeds))
    assert rejected
    lines = table(capsys, "--over", "kv_blocks=20,400", "--seeds", str(seeds))
    requests = 12 * seeds
    assert [line[1] for line in lines] == [head, f"{rejected} of {requests}", f"0 of {requests}"]


def test_without_rejections_there_is_no_such_column(capsys):
    assert table(capsys, "--over", "slots=2,4")[0][:2] == ["slots", "Speed-up"]


@pytest.mark.parametrize(
    "flags", ["--over scheduler==ok.py", "--over slots=2 --b scheduler:=ok.py"]
)
def test_no_cell_of_the_csv_is_a_formula(capsys, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=ok.py").write_text(STARTER)
    assert main(["sweep", *flags.split(), "--csv"]) == 0
    _, row = csv.reader(capsys.readouterr().out.splitlines())
    assert "'=ok.py" in row
    assert not [cell for cell in row if cell.startswith("=")]


def test_an_error_stops_even_an_earlier_job_that_would_never_end():
    with pytest.raises(ValueError, match="invalid literal"):
        in_parallel([partial(time.sleep, 3600), partial(int, "x")], 2, print)


@pytest.fixture
def long_sweep():
    """The command and its workers, when these are in the middle of their first runs."""
    if (os.cpu_count() or 1) < 2:
        pytest.skip("with one core, a sweep starts no workers")
    flags = ["--preset=chat", "--requests=500000", "--over=slots=64,128,192,256", "--jobs=2"]
    # Started in the background, pytest ignores Ctrl+C, and the command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    pipe = subprocess.PIPE
    command = [servers.BIN / "batchlab", "sweep", *flags]
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, process_group=0) as process:

        def busy():
            return [each for each in servers.family(process)[1:] if each.cpu_times().user > 1]

        try:
            assert servers.eventually(lambda: len(busy()) == 2)
            yield process, busy()
        finally:
            process.kill()


@pytest.mark.parametrize("how", [servers.CTRL_C, "SIGKILL"])
@pytest.mark.slow
def test_a_sweep_that_is_stopped_says_nothing_and_leaves_no_worker(long_sweep, how):
    process, workers = long_sweep
    if how == "Ctrl+C":
        for worker in workers:
            worker.suspend()  # So the command can only end if it does not wait for their runs.
    servers.stop(process, how)
    assert process.communicate(timeout=120) == ("", "")
    assert process.returncode == 130 or how != "Ctrl+C"
    assert servers.eventually(lambda: not any(map(servers.is_alive, workers)))


@pytest.mark.slow
def test_a_worker_that_dies_ends_the_sweep_with_one_sentence(long_sweep):
    process, (survivor, victim) = long_sweep
    survivor.suspend()
    victim.kill()
    said = "batchlab: A worker process died, perhaps because the system ran out of memory.\n"
    assert process.communicate(timeout=120) == ("", said)
    assert process.returncode == 1
    assert servers.eventually(lambda: not servers.is_alive(survivor))


@pytest.mark.parametrize(("over", "count"), [("slots=1,2", 2), ("timing=flat,calibrated", 0)])
def test_an_option_is_said_to_have_no_effect_only_if_it_has_none_at_any_value(capsys, over, count):
    assert main(["sweep", "--over", over, "--overhead-ms", "3", "--a", "peak_share:0.1"]) == 0
    assert capsys.readouterr().err.count("has no effect") == count


@pytest.mark.parametrize(
    "over",
    [
        "router=round-robin,prefix",
        "replicas=2,4",
        "prefill_replicas=0,1",
        "prefix_groups=1,8",
        "draft_tokens=1,3",
        "acceptance=0.2,0.9",
        "draft_cost=0,0.5",
    ],
)
def test_each_mechanism_can_be_swept(capsys, over):
    flags = ("--preset", "fleet", "--requests", "24", "--draft-tokens", "2", "--over", over)
    _, first, second = table(capsys, *flags)
    assert [first[0], second[0]] == over.partition("=")[2].split(",")
    assert first[1:] != second[1:]


def test_a_setting_that_the_sweep_changes_is_not_printed(capsys):
    assert main(["sweep", "--over", "replicas=1,4"]) == 0
    assert "4 replicas" not in capsys.readouterr().out
