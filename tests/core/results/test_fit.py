"""Measured times in a trace, and the fit to them."""

import json

import pytest

from batchlab.app.cli import main
from batchlab.core import InputError, Scenario, compare
from batchlab.core.presentation.standalone import Standalone
from batchlab.core.results.fit import fit
from batchlab.core.results.measured import errors_of, is_measured, measured_times
from batchlab.core.results.replay import replay_of
from batchlab.core.results.report import csv_text, request_rows
from batchlab.core.traces import read_trace, read_upload
from benchmarks import calibration
from tests.servers import DATA, SHARED_DATA

LLAMA_CPP = DATA / "measured" / "llama-cpp-on-a-cpu.json"
TRUTH = {"overhead_ms": 4, "bandwidth_share": 0.6, "peak_share": 0.4}
BENCHMARK = {
    "model_id": "meta-llama/Llama-3.1-8B-Instruct-FP8",
    "request_rate": "inf",
    "max_concurrency": 1,
    "input_lens": [10, 10, 10],
    "output_lens": [3, 0, 3],
    "ttfts": [0.1, 0.0, 0.2],
    "itls": [[0.15, 0.25], [], [0.3]],
}
HEAD = "prompt_tokens,output_tokens,"


def scenario_of(text, **options):
    return Scenario(trace=read_upload(text.encode(), "t"), **options)


def recording(**options):
    """A simulated server's times, as if they had been measured."""
    server = Scenario(engine="vllm", slots=256, timing="calibrated", **TRUTH, **options)
    return csv_text(request_rows(compare(server).runs["continuous"]))


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}arrival_s,first_token_s,last_token_s\n9,3,5,5.1,5.5\n9,0,5,,\n9,3,5.5,5.7,6\n",
        f"{HEAD}arrival_s,TTFT (ms),Latency (ms)\n9,3,5,100,500\n9,3,5.5,200,500\n",
        "input;output;arrival_ms;first_token_time;end_time\n9;3;0;100,0;500\n9;3;500;700;1000\n",
        f"{HEAD}startTime,completionStartTime,endTime\n"
        "9,3,2026-03-09T14:02:11Z,2026-03-09T14:02:11.1Z,2026-03-09T14:02:11.5Z\n"
        "9,3,2026-03-09T14:02:11.5Z,2026-03-09T14:02:11.7Z,2026-03-09T14:02:12Z\n",
        json.dumps(BENCHMARK | {"start_times": [70.0, 70.1, 70.5]}),
        json.dumps(BENCHMARK),
        json.dumps(
            [
                {"input": 9, "output": 3, "start_ns": start, "latency_s": 0.5}
                | {"time_to_first_token": {"value": ttft, "unit": "ms"}}
                for start, ttft in ((0, 100), (500_000_000, 200))
            ]
        ),
    ],
    ids=range(7),
)
def test_each_way_of_writing_the_times_gives_the_same(text):
    times = measured_times(replay_of(scenario_of(text)).scenario)
    assert [[ns / 1e6 for ns in each] for each in times] == [[0, 500], [100, 700], [500, 1000]]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"{HEAD}arrival_s\n9,3,0\n", "no measured times"),
        (f"{HEAD}ttft_ms,latency_ms\n9,3,1,2\n9,3,soon,2\n", "line 3, column ttft_ms"),
        (f"{HEAD}ttft_ms,latency_ms\n9,3,5,2\n", "before the request's first token"),
        (f"{HEAD}ttft_ms,latency_ms\n9,3,5\n", "is empty"),
        (f"{HEAD}first_token_s,last_token_s\n9,3,1,2\n", "no arrival times"),
        (json.dumps(BENCHMARK | {"itls": [[0.1]]}), "entry 3, column itls"),
    ],
    ids=range(6),
)
def test_bad_times_stop_a_fit_but_not_a_run(text, said):
    scenario = scenario_of(text)
    assert compare(scenario).continuous.completed
    assert not is_measured(scenario)
    with pytest.raises(InputError, match=said):
        fit(scenario)


def test_a_replay_takes_what_the_file_says_and_names_what_it_assumes():
    replay = replay_of(scenario_of(json.dumps(BENCHMARK), gpu="h100"))
    assert replay.notes == [
        "Taken from the file: model=llama-3-8b, weight_bits=8 and concurrency=1.",
        "Assumed, as the file does not say: engine=vllm and slots=1024.",
        "The measured times are from 'ttfts' (seconds) and 'itls' (seconds).",
        "Its answers came 1.3 tokens at a time, as under speculative decoding, which is ignored.",
        "With no arrival times, requests are taken to be sent all at once, "
        "but at most 1 at a time.",
    ]
    assert replay_of(scenario_of(json.dumps(BENCHMARK), slots=7)).scenario.slots == 7


def test_the_errors_are_those_of_the_results_own_figures():
    comparison = compare(replay_of(scenario_of(recording())).scenario)
    errors, result = errors_of(comparison.runs["continuous"]), comparison.continuous
    means = (result.ttft_ms.mean, result.tpot_ms.mean, result.latency_ms.mean)
    assert errors.simulated == pytest.approx((result.duration_ms, *means))
    assert max(errors.relative.values()) < -0.2


def test_a_fit_finds_the_constants_of_a_simulated_server():
    found = fit(scenario_of(recording(requests=60, rate=4, prompt_mean=600, output_mean=40)))
    assert found.options["peak_share"] == pytest.approx(TRUTH["peak_share"], rel=0.05)
    assert max(map(abs, found.runs[0].after.relative.values())) < 0.01
    assert not any("poor" in warning or "peak_share" in warning for warning in found.warnings)


def test_a_fit_says_when_the_run_cannot_tell_and_when_it_is_poor():
    only_decodes = recording(rate=1, prompt_mean=2, spread=0)
    assert "apart: peak_share could" in fit(scenario_of(only_decodes)).warnings[0]
    assert "poor" in fit(scenario_of(recording(rate=0), slots=1)).warnings[0]


def test_the_command_fits_a_real_server_and_its_options_give_its_figures(capsys):
    server = ["--engine", "llama.cpp", "--slots", "4"]
    assert main(["fit", str(LLAMA_CPP), *server, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["after"]["latency_ms"] == pytest.approx(found["measured"]["latency_ms"], rel=0.1)
    assert main(["fit", str(LLAMA_CPP), *server]) == 0
    flags = capsys.readouterr().out.splitlines()[-1].split()
    assert main(["compare", "--json", "--trace", str(LLAMA_CPP), *flags]) == 0
    result = json.loads(capsys.readouterr().out)["continuous"]
    assert result["duration_ms"] == found["after"]["duration_ms"]


def test_a_trace_survives_the_json_of_an_exported_page():
    for path in (LLAMA_CPP, DATA / "traces" / "made-up-bailian.jsonl"):
        trace = read_trace(path)
        assert (
            Standalone(json.dumps({"scenes": {}, "trace": vars(trace), "own": []})).trace == trace
        )


@pytest.mark.skipif(
    not (SHARED_DATA / "measured").is_dir(), reason="needs other people's measurements"
)
def test_real_gpus_are_matched_within_the_targets():
    two_gpus = calibration.replay_errors(SHARED_DATA, calibration.TWO_GPUS, "calibrated")
    assert max(map(abs, two_gpus.values())) <= calibration.TWO_GPUS_TARGET
    fitted = calibration.fitted_errors(SHARED_DATA, calibration.REQUESTS)
    assert max(map(abs, fitted.values())) <= calibration.FITTED_TARGET


def test_rows_too_long_to_run_over_and_over_are_refused():
    rows = "".join(f"9,9000000,{start},100,500000\n" for start in range(10))
    with pytest.raises(InputError, match="first 10 rows over and over"):
        fit(scenario_of(f"{HEAD}arrival_s,ttft_ms,latency_ms\n{rows}", kv_blocks=10**9))
