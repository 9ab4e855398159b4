"""Files in no listed format are read by what their names and numbers mean, and say how."""

import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from batchlab.core import Scenario
from batchlab.core.errors import InputError, OptionError
from batchlab.core.traces import describe, read_trace, read_upload
from batchlab.core.traces.text import FileError
from tests.servers import DATA

FILES = DATA / "ordinary-files"
EXPECTED = json.loads((FILES / "expected.json").read_text("utf-8"))
SECOND, EPOCH = 10**9, 1_772_000_000
ARRIVALS = (0, 1_500_000_000, 4 * SECOND)
DATES = ["2026-03-09T14:02:11Z", "2026-03-09T14:02:12.5Z", "2026-03-09T14:02:15Z"]


def read(content, columns=None, **options):
    text = content if isinstance(content, str) else json.dumps(content)
    return read_upload(text.encode(), "t", columns=columns, **options)


def table(columns, lengths=("prompt_tokens", "output_tokens")):
    columns = columns | dict(zip(lengths, ([10, 20, 30], [1, 2, 3]), strict=False))
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "\n".join(",".join(map(str, row)) for row in rows)


def ticks(per_second, start=0):
    return [start * per_second + ns * per_second / SECOND for ns in ARRIVALS]


def lines(records):
    return "\n".join(map(json.dumps, records))


# These two are refused unless the user chooses.
CHOSEN = {"session-delay-b.jsonl": "arrival=none", "seconds-as-ms-a.jsonl": "arrival=:s"}


@pytest.mark.parametrize("name", [name for name in EXPECTED if "traffic" in EXPECTED[name]])
def test_ordinary_files(name):
    trace = read_trace(FILES / name, columns=CHOSEN.get(name))
    traffic = trace.traffic(trace.rows, 1, 1 if trace.rate_per_s is None else trace.rate_per_s, 1)
    found = {
        "requests": len(trace.prompt_tokens),
        "skipped": len(trace.skipped_rows),
        "prompt_tokens": sum(trace.prompt_tokens),
        "output_tokens": sum(trace.output_tokens),
        "span_ms": max(traffic.arrival_ns) / 1e6,
    }
    assert found.items() >= EXPECTED[name]["traffic"].items()


@pytest.mark.parametrize(
    "lengths",
    [
        ("input_tokens", "output_tokens"),
        ("promptTokenCount", "candidatesTokenCount"),
        ("inputtokens", "outputtokens"),
        ("Tokens in", "Tokens out"),
        ("tokens_prompt", "tokens_completion"),
        ("ISL", "OSL"),
        ("prompt_len", "expected_output_len"),
        ("context_len", "response_length"),
        ("request_num_prefill_tokens", "request_num_decode_tokens"),
        ("num_prompt_tokens", "num_generation_tokens"),
        ("prompt_eval_count", "eval_count"),
        ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
        ("gen_ai_usage_prompt_tokens", "gen_ai_usage_completion_tokens"),
        ("llm.token_count.prompt", "llm.token_count.completion"),
        ("usageDetails.input", "usageDetails.output"),
        ("input.tokens", "output.tokens"),
    ],
)
def test_lengths_are_found_among_columns_that_only_resemble_them(lengths):
    numbers = (
        "total_tokens max_tokens max_output_tokens cached_tokens cache_read_input_tokens request "
        "prompt_tokens_details.cached_tokens costDetails.input input_cost output_tokens_per_s "
        "time_per_output_token_ms request_size response_code num_prompts prompt_id input_chars"
    )
    others = {name: [7, 9, 8] for name in numbers.split()}
    others |= {name: ["hello", "42", "bye"] for name in ("prompt", "input", "output")}
    trace = read(table(others, lengths))
    assert (trace.prompt_tokens, trace.output_tokens) == ((10, 20, 30), (1, 2, 3))
    assert trace.columns == (*lengths, "")
    with pytest.raises(FileError, match="known to count prompt or output tokens"):
        read(table(others, ()))


def test_a_second_count_is_named_only_if_it_differs():
    lengths = ("input_tokens", "output_sequence_length")
    said = describe(
        read(table({"prompt_len": [10, 20, 30], "output_token_count": [1, 1, 1]}, lengths))
    )
    assert "outputs from 'output_sequence_length'" in said
    assert "output lengths were left unused: 'output_token_count'" in said
    assert "prompt_len" not in said


@pytest.mark.parametrize(
    ("name", "cells", "unit", "inferred"),
    [
        ("time_ms", ticks(1000), "milliseconds", False),
        ("Time (s)", ticks(1), "seconds", False),
        ("send_time_µs", ticks(10**6), "microseconds", False),
        ("scheduled_arrival_s", ticks(1), "seconds", False),
        ("startTimeUnixNano", [EPOCH * SECOND + ns for ns in ARRIVALS], "nanoseconds", False),
        ("request_created_at", DATES, "dates", False),
        ("Zeitpunkt", DATES, "dates", False),
        ("created", ticks(1, EPOCH), "seconds", True),
        ("@timestamp", ticks(1000, EPOCH), "milliseconds", True),
        ("logged_at", ticks(10**6, EPOCH), "microseconds", True),
        ("starttime", [EPOCH * SECOND + ns for ns in ARRIVALS], "nanoseconds", True),
    ],
)
def test_the_arrival_and_its_unit_are_found_among_other_times(name, cells, unit, inferred):
    others = {other: [1, 2, 3] for other in ("latency_ms", "ttft_s", "queue_time", "arrival_rate")}
    others |= dict.fromkeys(("completionStartTime", "response_created_at", "updated_at"), DATES)
    trace = read(table(others | {name: cells}))
    assert (trace.arrival_ns, trace.time_unit, trace.columns[2]) == (ARRIVALS, unit, name)
    assert f"arrivals from {name!r}" in describe(trace)
    assert ("unit is inferred" in describe(trace)) == inferred


def test_a_start_is_preferred_to_the_time_of_logging_which_is_named():
    trace = read(table({"createdAt": DATES[::-1], "startTime": DATES}))
    assert trace.arrival_ns == ARRIVALS
    assert "left unused: 'createdAt'" in describe(trace)


@pytest.mark.parametrize("name", ["starttime", "ts", "offset", "arrival"])
@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 1000), ("ns", SECOND)])
def test_a_unit_that_nothing_states_is_asked_for(name, unit, per_second):
    content = table({name: ticks(per_second, 2)})
    with pytest.raises(FileError, match=f"unit of its column {name} is in doubt"):
        read(content)
    assert read(content, f"arrival={name}:{unit}").arrival_ns == ARRIVALS


def test_seconds_under_mooncakes_names_are_asked_about():
    with pytest.raises(FileError, match=r"in doubt.*--columns arrival=timestamp:UNIT"):
        read_trace(FILES / "seconds-as-ms-a.jsonl")


@pytest.mark.parametrize(
    ("columns", "role"),
    [
        ({"input_tokens": [1, 2, 3], "context_tokens": [4, 5, 6], "out": [1, 1, 1]}, "prompt"),
        ({"in": [1, 2, 3], "out": [1, 1, 1], "ts": DATES, "created": DATES[::-1]}, "arrival"),
    ],
)
def test_two_columns_that_fit_equally_well_are_asked_about(columns, role):
    with pytest.raises(FileError, match=f"so choose one as the {role}"):
        read(table(columns, ()))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("time_ms", [530, 210, 980]),
        ("end_time", DATES),
        ("date", [DATES[0]] * 3),
        ("arrival_time_min", [1, 2, 3]),
        ("inter_arrival_s", [1, 2, 3]),
        ("Uhrzeit", ["14:02:11", "14:02:12", "14:02:15"]),
    ],
)
def test_arrivals_are_never_generated_in_silence_beside_a_time(name, cells):
    trace = read(table({name: cells}))
    assert not trace.has_times
    assert f"{name!r} went unused" in describe(trace)
    assert "has none" not in describe(trace)


@pytest.mark.parametrize(
    ("name", "cells", "unit", "said"),
    [
        ("timestamp", ticks(1000), "milliseconds", "milliseconds."),
        ("timestamp", [0, 1875.5, 3000.25], "milliseconds", "milliseconds."),
        ("timestamp", ticks(1, EPOCH), "seconds", "the size of a Unix time."),
        ("timestamp", [0, 2, 3], "milliseconds", "in doubt"),
        ("timestamp", [DATES[0]] * 3, "dates", "All arrive at one moment"),
        ("arrival_ms", ticks(SECOND), "milliseconds", "in doubt"),
        ("arrival_ms", ticks(1, EPOCH), "milliseconds", "in doubt"),
    ],
)
def test_a_stated_unit_is_held_against_the_numbers(name, cells, unit, said):
    trace = read(table({name: cells}, ("input_length", "output_length")))
    assert trace.time_unit == unit
    assert describe(trace).endswith(said) if said.endswith(".") else said in describe(trace)


def test_delays_between_turns_are_said_to_be_unsupported():
    assert "'delay' was ignored" in describe(read_trace(FILES / "session-delay-a.jsonl"))
    with pytest.raises(FileError, match=r"multi-turn delays are not supported.*arrival=none"):
        read_trace(FILES / "session-delay-b.jsonl")
    assert read_trace(FILES / "session-delay-b.jsonl", columns="arrival=none").rows == 4


@pytest.mark.parametrize(("stated", "rate"), [("inf", 0), (2.5, 2.5), ("trace", None), (-1, None)])
def test_a_benchmarks_own_rate_is_kept(stated, rate):
    trace = read({"request_rate": stated, "input_lens": [1], "output_lens": [1]})
    assert trace.rate_per_s == rate
    assert ("request_rate" in describe(trace)) == (rate is not None)


CALLS = [
    {"created": time, "input": "hello", "usage": {"prompt_tokens": 10 * n, "completion_tokens": n}}
    for n, time in enumerate(ticks(1, EPOCH), 1)
]
SPANS = [
    {
        "startTimeUnixNano": str(EPOCH * SECOND + ns),
        "attributes": [
            {"key": "gen_ai.usage.input_tokens", "value": {"intValue": str(10 * n)}},
            {"key": "gen_ai.usage.output_tokens", "value": {"intValue": str(n)}},
        ],
    }
    for n, ns in enumerate(ARRIVALS, 1)
]
FAILED = {"created": EPOCH - 9, "usage": None, "error": {"code": 500}}
SHAPES = {
    "a failure first": (lines([FAILED, *CALLS]), "skipped 1 row"),
    "a title": ("# Tuesday\n\n" + json.dumps(CALLS, indent=1), "Skipped 1 line"),
    "beside a summary": ({"input_tokens": 60, "output_tokens": 6, "data": CALLS}, "Read 3"),
    "beside failures": ({"errored": CALLS * 2, "ok": CALLS}, "6 records under 'errored'"),
    "several lists": ([{"turns": CALLS[:2]}, {"turns": CALLS[2:]}], "Joined its lists 'turns'"),
    "telemetry": (lines({"resourceSpans": [{"spans": [span]}]} for span in SPANS), "nanoseconds"),
    "lists in each request": (lines(call | {"tries": CALLS} for call in CALLS), "Read 3"),
    "nested columns": ({"run": {"isl": [10, 20, 30], "osl": [1, 2, 3], "t_s": ticks(1)}}, "run.t"),
    "a title in words": ("input size, output size\n" + table({"arrival_s": ticks(1)}), "table"),
    "null in a table": (table({"arrival_s": ticks(1)}) + "\nNULL,NULL,NULL", "skipped 1 row"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_requests_are_found_wherever_they_are(shape):
    content, said = SHAPES[shape]
    trace = read(content)
    assert (trace.arrival_ns, trace.prompt_tokens) == (ARRIVALS, (10, 20, 30))
    assert said in describe(trace)


ODD = table({"at: local": ticks(1000), '"b, c"': [3, 2, 1]}, ("first one", "2nd"))


@pytest.mark.parametrize(
    ("content", "columns", "last_ns"),
    [
        (ODD, "prompt=first one,output=2nd,arrival=at: local:ms", 4 * SECOND),
        (ODD, " output = 2ND , arrival = at: local:us , prompt=First_One", 4_000_000),
        (ODD, "prompt=first one,output=2nd,arrival=b, c:ns", 2),
        (table({"arrival_ms": ticks(1)}), "arrival=:s", 4 * SECOND),
        (table({"arrival_ms": ticks(1), "arrival_s": [0, 1, 2]}), "arrival=arrival_s", 2 * SECOND),
        (table({"arrival_ms": ticks(1)}), "arrival=none", None),
        (table({"when": DATES}), "arrival=when:ms", 4 * SECOND),
        (table({"prompt_tokens": [5, 5, 5]}, ("a", "output_tokens")), "prompt=a", None),
        ({"r": [{"a": {"b": 10 * n}, "c": n} for n in (1, 2, 3)]}, "prompt=a.b,output=r.c", None),
        ({"a": [10, 20, 30], "b": [1, 2, 3]}, "prompt=a,output=b", None),
    ],
)
def test_columns_says_what_to_read(content, columns, last_ns):
    trace = read(content, columns)
    assert (trace.prompt_tokens, trace.output_tokens) == ((10, 20, 30), (1, 2, 3))
    assert (trace.arrival_ns and max(trace.arrival_ns)) == last_ns


def test_columns_reaches_a_scenario(tmp_path):
    (tmp_path / "t").write_text(ODD)
    scenario = Scenario(trace=tmp_path / "t", columns="prompt=2nd,output=b, c")
    assert scenario.traffic().output_tokens == (3, 2, 1)


@pytest.mark.parametrize(
    "columns", ["", "a,b", "prompt=", "input=a", "prompt=a,x=b", "output=a,output=b", "arrival=t:h"]
)
def test_bad_syntax_blames_the_option(columns):
    with pytest.raises(OptionError) as caught:
        read(table({"t": [1, 2, 3]}), columns)
    assert caught.value.names == ("columns",)


@pytest.mark.parametrize(
    ("content", "columns", "header"),
    [
        ("My log\na;b;a\n1,5;2,5;3,5", None, ("a", "b")),
        ("a,b\n1,2", "prompt=a,output=c", ("a", "b")),
        ("in,out\n1,many\n1,1\n1,1", None, ("in", "out")),
        ({"id": 1, "calls": [{"a": {"b": 1}, "c": 2}] * 2}, None, ("a.b", "c")),
        ({"id": 1, "a": [1], "b": [2]}, None, ("a", "b")),
        ("1,2\n3,4", None, ()),
        ("{]", None, ()),
    ],
)
def test_a_refusal_carries_the_names_to_choose_from(content, columns, header):
    with pytest.raises(FileError) as caught:
        read(content, columns)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.header, str(copy)) == (header, str(caught.value))


def test_a_wide_file_offers_200_names_and_those_taken_among_them():
    trace = read(table({f"c{number}": [1, 1, 1] for number in range(300)}))
    assert (len(trace.header), trace.header[-2:]) == (200, ("prompt_tokens", "output_tokens"))


KEYS = st.sampled_from(["in", "out", "t", "end", "usage", "key", "value", "error", "", "\n."])
LEAVES = st.sampled_from([None, True, 0, 1, 7, 0.5, 1e300, EPOCH, "1e999", "x", DATES[0]])
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner)
)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(KEYS, LEAVES) | JSON, max_size=3), st.booleans())
def test_any_json_gives_a_trace_or_a_sentence(records, with_lengths):
    if with_lengths:
        records = [{"in": 1, "out": 1} | each for each in records if isinstance(each, dict)]
    try:
        outcome = describe(read(lines(records)))
    except InputError as error:
        outcome = str(error)
    assert outcome.isprintable()
