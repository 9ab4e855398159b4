"""`batchlab fit` on results as people have them."""

import json
import shlex

import pytest

from batchlab.app.cli import main
from tests.made_up_benchmarks import summary
from tests.servers import SHARED_DATA

CASES = SHARED_DATA / "benchmark-files"
EXPECTED = json.loads((CASES / "expected.json").read_text()) if CASES.is_dir() else {}


def saved(folder, *results):
    for number, result in enumerate(results):
        (folder / f"{number}.json").write_text(json.dumps(result))
    return [str(folder / f"{number}.json") for number in range(len(results))]


def test_each_load_is_predicted_from_the_others(tmp_path, capsys):
    assert main(["fit", *saved(tmp_path, *map(summary, (1, 4, 16, 32))), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [run["concurrency"] for run in found["runs"]] == [1, 4, 16, 32]
    assert "measured" not in found
    assert found["warnings"] == []
    for run in found["runs"]:
        real = run["measured"]
        assert run["before"]["tpot_ms"] < 0.9 * real["tpot_ms"]
        for ours in (run["after"], run["predicted"]):
            assert ours["tpot_ms"] == pytest.approx(real["tpot_ms"], rel=0.07)
            assert ours["ttft_ms"] == pytest.approx(real["ttft_ms"], rel=0.2)


@pytest.mark.slow
def test_the_flags_give_a_capacity_that_says_when_it_is_beyond_what_was_measured(tmp_path, capsys):
    saved(tmp_path, summary(1), summary(4))
    assert main(["fit", str(tmp_path / "*.json")]) == 0
    flags = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert flags[flags.index("--slots") + 1] == "256"
    assert "--concurrency" not in flags
    flags[flags.index("--slots") + 1] = "16"  # The search takes longer with more.
    for target, is_beyond in (("50", True), ("14.9", False)):
        assert main(["capacity", *flags, "--tpot-target", target]) == 0
        assert ("beyond the loads" in "".join(capsys.readouterr())) == is_beyond


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"model_id": "Qwen/Qwen3-32B"}, "must be of one server, but"),
        ({"mean_tpot_ms": -1}, "mean_tpot_ms"),
        ({"total_output_tokens": 0}, "1.json"),
    ],
)
def test_bad_results_get_one_sentence(tmp_path, capsys, second, cause):
    assert main(["fit", *saved(tmp_path, summary(1), summary(2, **second))]) == 2
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error


@pytest.mark.parametrize("name", EXPECTED)
def test_other_tools_files_give_what_is_expected(name, capsys, monkeypatch):
    monkeypatch.chdir(CASES)
    right, status = EXPECTED[name]["right"], main(EXPECTED[name]["command"].split()[1:])
    out, error = capsys.readouterr()
    assert status == right.get("exit", 0)
    assert ("no requests" in error) == ("because" in right)
    assert right.get("output_mentions", "") in out + error
    assert right.get("handed_on_flags_must_not_hold", "nothing") not in out
    for figure, value in right.get("measured", {}).items():
        assert json.loads(out)["measured"][figure] == pytest.approx(value, abs=0.01)
    if value := right.get("after_tpot_ms_within_10_percent_of"):
        assert json.loads(out)["after"]["tpot_ms"] == pytest.approx(value, rel=0.1)
