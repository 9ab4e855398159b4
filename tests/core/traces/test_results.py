"""A benchmark's results give a trace for each run, with what the file says of it."""

import json
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batchlab.core.errors import InputError
from batchlab.core.inputs.hardware import GPUS, MODELS
from batchlab.core.traces import describe, read_runs, read_trace, read_upload, read_uploaded_runs
from tests.servers import DATA

FILES = DATA / "benchmark-files"
EXPECTED = json.loads((FILES / "expected.json").read_text("utf-8"))
SUMMARY, DETAILED = (
    json.loads((FILES / name).read_text("utf-8"))
    for name in ("summary-only-a.json", "spec-decode-a.json")
)
DETAILED = {name: value for name, value in DETAILED.items() if "spec_decode" not in name}
HEADER = "isl,osl,concurrency,mean_ttft_ms,mean_tpot_ms\n"
MS = 10**6


def as_bytes(content):
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def runs(content, **options):
    return read_uploaded_runs(as_bytes(content), "t", **options)


def run(content, **options):
    (only,) = runs(content, **options)
    return only


def lines(*documents):
    return "\n".join(map(json.dumps, documents))


def guidellm(strategy, kept, *, is_old=False):
    means = {"time_to_first_token_ms": 30, "inter_token_latency_ms": 10, "request_latency": 0.22}
    means |= {"time_per_output_token_ms": 11, "prompt_token_count": 500, "output_token_count": 20}
    metrics = {name: {"successful": {"mean": mean}} for name, mean in means.items()}
    start, totals = "start_time" if is_old else "request_start_time", {"successful": 3}
    request = {"type_": "", "prompt_tokens": 500, "output_tokens": 20, "request_latency": 0.22}
    request |= {"time_to_first_token_ms": 30}
    listed = [request | {start: 1_771_000_000 + at} for at in range(kept)]
    result = {"duration": 9, "metrics": metrics, "requests": {"successful": listed, "errored": []}}
    if is_old:
        model = {"worker": {"backend_model": "Qwen/Qwen3-32B"}}
        return result | model | {"args": {"strategy": strategy}, "request_totals": totals}
    metrics["request_totals"] = totals
    return result | {"config": {"strategy": strategy, "backend": {"model": "Qwen/Qwen3-32B"}}}


@pytest.mark.parametrize("name", [n for n in EXPECTED if "latency_ms" in str(EXPECTED[n])])
def test_each_tool_gives_its_measured_times(name):
    (trace,) = read_runs(FILES / name)
    means = {"ttft_ms": fmean(trace.ttft_ns) / MS, "latency_ms": fmean(trace.latency_ns) / MS}
    assert means == pytest.approx(EXPECTED[name]["right"]["measured"], abs=0.005)
    arrivals_ms = [0, 530.187, 567.589, 583.427, 1463.811, 1500]
    assert [at / MS for at in trace.arrival_ns] == pytest.approx(arrivals_ms, abs=0.001)
    assert trace == read_trace(FILES / name)


@pytest.mark.parametrize(
    "name", ["guidellm-no-requests-a.json", "summary-rows-a.csv", "summary-only-a.json"]
)
def test_a_file_without_requests_is_no_trace(name):
    with pytest.raises(InputError, match=r"it holds no requests, but .* batchlab fit\.$"):
        read_trace(FILES / name)


def test_a_summary_gives_requests_of_its_means():
    trace = run(SUMMARY)
    assert trace.summary == pytest.approx((None, 96, 9.4, None))
    assert (trace.rows, trace.stands_for, trace.concurrency, trace.rate_per_s) == (48, 160, 16, 0)
    assert (fmean(trace.prompt_tokens), fmean(trace.output_tokens)) == pytest.approx((512, 128))
    assert (trace.name, trace.stated, trace.ignored) == ("t", (("model", "llama-3-8b"),), ())
    assert "summary in the vllm bench serve format, and made up 48" in describe(trace)


def test_a_long_run_is_shortened_unless_all_was_sent_at_once():
    long = SUMMARY | {"completed": 1000}
    assert (run(long).rows, run(long | {"request_rate": 5}).rows) == (48, 400)
    at_once = run(long | {"max_concurrency": None})
    assert (at_once.rows, at_once.concurrency, at_once.summary[0]) == (1000, None, 12_898)


def test_appended_runs_may_be_of_either_kind():
    first, second, third = runs(lines(SUMMARY, DETAILED, DETAILED), rows=2)
    assert (first.name, second.name, third.rows) == ("t, line 1", "t, line 2", 2)
    assert first.summary
    assert (second.summary, second.ttft_ns) == ((), (17_825_000, 13_920_000))
    assert [each.name for each in runs({"results": [SUMMARY] * 2})] == ["t, run 1", "t, run 2"]


def test_sglang_states_its_server_and_its_concurrency_is_no_limit():
    server = {"model_path": "deepseek-ai/DeepSeek-R1-0528", "tp_size": 8, "dp_size": 1}
    server |= {"max_running_requests": 48, "chunked_prefill_size": -1, "quantization": None}
    server |= {"max_total_num_tokens": 90_000, "kv_cache_dtype": "fp8_e4m3", "page_size": 64}
    server |= {"speculative_algorithm": None, "disaggregation_mode": "null"}
    result = SUMMARY | {"backend": "sglang-oai", "server_info": server, "random_input_len": 1024}
    trace = run(result | {"request_rate": 2.0, "max_concurrency": None, "concurrency": 7.3})
    assert (trace.concurrency, trace.rate_per_s, trace.format) == (None, 2, "SGLang")
    assert (round(fmean(trace.prompt_tokens)), trace.ignored, trace.notes) == (512, (), ())
    assert dict(trace.stated) == {
        "model": "deepseek-v3", "engine": "sglang", "gpus": 8, "kv_bits": 8, "slots": 48,
        "chunk": 0, "kv_tokens": 90_000, "block_size": 64,
    }  # fmt: skip


@pytest.mark.parametrize("is_old", [False, True])
def test_guidellm_gives_all_its_requests_or_else_its_means(is_old):
    strategies = [
        ({"type_": "synchronous"}, 0),
        ({"type_": "concurrent", "streams": 8}, 2),
        ({"type_": "constant", "rate": 2.5}, 0),
        ({"type_": "poisson", "rate": 4}, 3),
    ]
    found = runs({"benchmarks": [guidellm(*each, is_old=is_old) for each in strategies]})
    loads = [(each.concurrency, each.rate_per_s) for each in found]
    assert loads == [(1, 0), (8, 0), (None, 2.5), (None, 4)]
    assert [each.summary for each in found] == [(None, 30, 10, 220)] * 3 + [()]
    assert found[3].latency_ns == (220 * MS,) * 3
    assert {(each.format, each.stated) for each in found} == {
        ("GuideLLM", (("model", "qwen3-32b"),))
    }
    assert [len(each.ignored) for each in found] == [0, 0, 1, 0]


def test_a_sample_says_so_as_a_trace():
    report = {"benchmarks": [guidellm({"type_": "poisson", "rate": 4}, 2)]}
    assert "only a sample" in describe(read_upload(as_bytes(report), "t"))


TABLES = {
    "usual": HEADER + "1024,128,4,41,8.1\n1024,128,16,1500,9.6",
    "a spreadsheet": "Sweep\n\nInput tokens;Output tokens;Users;TTFT avg (s);TPOT avg (ms)\n"
    "1.024;128;4;0,041;8,1\n1.024;128;16;1,5;9,6",
    "plain names": "isl,osl,clients,ttft_ms,tpot_ms\n1024,128,4,41,8.1\n1024,128,16,1500,9.6",
    "medians": HEADER.replace("mean", "median") + "1024,128,4,41,8.1\n1024,128,16,1500,9.6",
    "means first": "p50_ttft_ms,mean_itl_ms," + HEADER
    + "1,1,1024,128,4,41,8.1\n1,1,1024,128,16,1500,9.6",
}  # fmt: skip


@pytest.mark.parametrize("way", TABLES)
def test_a_table_has_a_run_in_each_row(way):
    light, heavy = runs(TABLES[way])
    assert light.summary + heavy.summary == pytest.approx(
        (None, 41, 8.1, None, None, 1500, 9.6, None)
    )
    assert (heavy.concurrency, heavy.rate_per_s, round(fmean(heavy.prompt_tokens))) == (16, 0, 1024)
    assert ("median" in describe(heavy)) == (way == "medians")


def test_requests_that_note_their_load_are_still_requests():
    table = "isl,osl,concurrency,ttft_ms,tpot_ms\n" + "100,10,4,41,8\n" * 3
    assert (run(table).summary, run(table).rows, run(table, rows=1).summary) == ((), 3, ())


NAMED = {
    "meta-llama/Llama-3.3-70B-Instruct": {"model": "llama-3-70b"},
    "Qwen/Qwen3-30B-A3B-FP8": {"model": "qwen3-30b-a3b", "weight_bits": 8},
    "Qwen/Qwen2.5-7B-Instruct-GPTQ-Int8": {"model": "qwen2.5-7b", "weight_bits": 8},
    "nvidia/DeepSeek-R1-FP4": {"model": "deepseek-v3", "weight_bits": 4},
    "deepseek-ai/DeepSeek-R1-Distill-Qwen-32B": {},
    "deepseek-r1:8b": {},
    "openai/gpt-oss-120b": {"model": "gpt-oss-120b"},
    "openai/gpt-oss-20b": {},
} | {name: {"model": name} for name in MODELS}


@pytest.mark.parametrize("name", NAMED)
def test_a_model_is_known_by_its_name(name):
    trace = run(SUMMARY | {"model_id": name})
    assert (trace.model_id, dict(trace.stated), trace.notes) == (name, NAMED[name], ())


def test_a_gpu_is_known_by_its_name_or_else_noted():
    spelt = {"NVIDIA A100-SXM4-40GB": "a100-40gb", "NVIDIA H100 80GB HBM3": "h100"}
    for name, gpu in (spelt | {name: name for name in GPUS}).items():
        assert dict(run(SUMMARY | {"gpu": name}).stated)["gpu"] == gpu
    unknown = run(SUMMARY | {"gpu": "GH200"})
    assert "gpu" not in dict(unknown.stated)
    assert "'GH200', went unused" in describe(unknown)


@pytest.mark.parametrize(
    ("result", "word"),
    [
        (SUMMARY | {"request_rate": 4, "burstiness": 0.2}, "burstiness of 0.2"),
        (SUMMARY | {"ramp_up_strategy": "linear"}, "ramp-up"),
        (SUMMARY | {"accept_length": 2.4}, "speculative"),
        (SUMMARY | {"dataset_name": "generated-shared-prefix"}, "prefixes"),
        (SUMMARY | {"server_info": {"dp_size": 4}}, "data parallelism of 4"),
        (SUMMARY | {"failed": 3}, "failed (3)"),
        (DETAILED, "3.2 tokens at a time, as under speculative"),
        (DETAILED | {"spec_decode_acceptance_length": 2.9}, "speculative"),
        (DETAILED | {"itls": [[0.2]] * 6, "burstiness": 0.2}, ""),
        (SUMMARY | {"burstiness": 0.2, "failed": 0}, ""),
    ],
)
def test_what_must_be_ignored_is_named(result, word):
    assert [word in sentence for sentence in run(result).ignored] == [True] * bool(word)


def test_a_ramp_is_run_at_its_mean_rate():
    assert run(SUMMARY | {"ramp_up_strategy": "linear"}).rate_per_s == 12.4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "512,128,,41,8", "neither a request_rate nor a concurrency"),
        (HEADER + "512,128,4,41,8\n512,128,8,,9", "in line 3, it gives no mean TTFT"),
        (HEADER + "512,128,4,41,-8", "its mean_tpot_ms is '-8'"),
        (HEADER + "512,128,5000,41,8", "from 0 to 4,096"),
        (HEADER.replace("_ms", "") + "512,128,4,41,8", "its mean_ttft has no unit"),
        (HEADER.replace("isl", "size") + "512,128,4,41,8", "no mean prompt length"),
        ("osl," + HEADER + "1,512,128,4,41,8", "2 columns named osl"),
        ("gpu," + HEADER + "h100,512,128,4,41,8\nAverage,512,128,4,41,8", "row of totals"),
        (HEADER, "a header but no runs"),
        (HEADER + "512,128,1,41,8\n" * 1001, "limit of 1,000 runs"),
        (SUMMARY | {"completed": 0}, "its completed is '0'"),
        (SUMMARY | {"request_rate": "trace"}, "its request_rate is 'trace'"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_refusal_names_the_cause(content, cause):
    with pytest.raises(InputError, match=rf"^Cannot read t: .*{cause}.*\.$"):
        runs(content)


JUNK = st.sampled_from([None, True, -1, 0, 1e400, 10**400, "x", "", [], [[]], [{}], {}, {"a": 1}])


@settings(max_examples=150)
@given(st.sampled_from([SUMMARY, DETAILED, guidellm({"type_": "synchronous"}, 2)]), st.data())
def test_any_value_is_read_or_refused(result, data):
    spoilt = result | data.draw(st.dictionaries(st.sampled_from([*result]), JUNK, max_size=2))
    try:
        found = runs(data.draw(st.sampled_from([spoilt, {"benchmarks": [result, spoilt]}])))
    except InputError as error:
        found = [str(error)]
    assert found


@pytest.mark.parametrize(
    ("times", "columns", "said"),
    [
        ("10.1,10.5|12.2,13", "first=a,last=b", "on the arrivals' clock"),
        ("100,500|200,1000", "first_token=a:ms,last_token=b:ms", "since the arrival"),
    ],
)
def test_the_times_of_tokens_can_be_chosen(times, columns, said):
    rows = [f"{at},9,5,{pair}" for at, pair in zip((10, 12), times.split("|"), strict=True)]
    table = "\n".join(["arrival_s,isl,osl,a,b", *rows])
    trace = run(table, columns=columns)
    assert (trace.ttft_ns, trace.latency_ns) == ((100 * MS, 200 * MS), (500 * MS, 1000 * MS))
    assert trace.measured_note.count(said) == 2
    for wrong, cause in (("first=a", "time the last token"), ("first=a,last=c", "no column 'c'")):
        with pytest.raises(InputError, match=cause):
            run(table, columns=wrong)


def test_a_chosen_latency_may_be_later_than_every_arrival():
    table = "arrival_s,isl,osl,a,b\n0,9,5,0.1,5\n1,9,5,0.1,5\n2,9,5,0.1,5"
    assert run(table, columns="first=a,last=b").latency_ns == (5000 * MS,) * 3


def test_a_blis_workload_that_was_never_sent_keeps_its_arrivals():
    header = "input_tokens,output_tokens,arrival_time_us,send_time_us,first_chunk_time_us\n"
    assert run(header + "9,5,0,0,0\n9,5,1000,0,0").arrival_ns == (0, MS)
