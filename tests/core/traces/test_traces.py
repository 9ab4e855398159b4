"""Each format gives the right requests, whichever way the file was saved."""

import csv
import gzip
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from batchlab.core import Scenario, compare
from batchlab.core.traces import describe, read_trace, read_upload
from tests.servers import DATA, SHARED_DATA

CLEAN = "arrival_ms,prompt_tokens,output_tokens\n0,512,3\n1.5,1200,40\n2000.25,7,1\n"
REQUESTS = [(0, 512, 3), (1_500_000, 1200, 40), (2_000_250_000, 7, 1)]
RECORDS = [
    {"arrival_ms": ns / 1e6, "prompt_tokens": prompt, "output_tokens": output}
    for ns, prompt, output in REQUESTS
]


def read(content, **options):
    return read_upload(content.encode() if isinstance(content, str) else content, "t", **options)


def requests(trace):
    return sorted(zip(trace.arrival_ns, trace.prompt_tokens, trace.output_tokens, strict=True))


@pytest.mark.parametrize(
    ("name", "format", "totals", "span_ns"),
    [
        ("made-up-bailian.jsonl", "Bailian", (2, 0, 720, 105), 4_500_000_000),
        ("made-up-burstgpt.csv", "BurstGPT", (3, 1, 1875, 423), 10_000_000_000),
        ("made-up-azure-2025.csv", "Azure", (3, 0, 1730, 103), 2_500_000_000),
        ("made-up-vllm-bench.json", "vllm bench serve", (3, 1, 478, 192), 2_000_000_000),
        ("azure-2023-conversation.csv", "Azure", (19366, 0, 22361870, 4088665), 3_501_721_937_000),
        ("azure-2023-code.csv", "Azure", (8819, 0, 18059974, 245896), 3_435_948_056_000),
        ("vidur-code.csv", "Vidur", (8819, 0, 18059974, 245896), 3_435_948_056_000),
        ("vidur-arxiv-first-500.csv", "Vidur", (500, 0, 1271189, 148968), None),
        (
            "mooncake-conversation-first-2000.jsonl",
            "Mooncake",
            (2000, 0, 27441774, 704602),
            669 * 10**9,
        ),
    ],
)
def test_known_files_give_their_totals(name, format, totals, span_ns):
    path = (DATA if name.startswith("made-up") else SHARED_DATA) / "traces" / name
    if not path.exists() and not name.startswith("made-up"):
        pytest.skip(f"{name} is other people's data, and is not in ../shared/data")
    trace = read_trace(path)
    prompts, outputs = trace.prompt_tokens, trace.output_tokens
    assert (len(prompts), len(trace.skipped_rows), sum(prompts), sum(outputs)) == totals
    assert (trace.arrival_ns and max(trace.arrival_ns)) == span_ns
    assert (trace.format, trace.name) == (format, str(path))


def test_mooncake_is_in_milliseconds_and_bailian_in_seconds():
    lines = '{"timestamp": 0, %s}\n{"timestamp": 2, %s}'
    lengths = '"input_length": 5, "output_length": 6'
    assert read(lines % (lengths, lengths)).arrival_ns == (0, 2_000_000)
    assert read(lines % (lengths + ', "chat_id": 1', lengths)).arrival_ns == (0, 2_000_000_000)


def test_llmservingsim_arrives_when_queued():
    trace = read(
        '{"input_toks": 5, "output_toks": 6, "arrival_time": 900, "queued_ts": 10.000000001}\n'
        '{"input_toks": 7, "output_toks": 8, "arrival_time": 100, "queued_ts": 10.5}\n'
    )
    assert requests(trace) == [(0, 5, 6), (499_999_999, 7, 8)]


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    **{name: CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "windows-1252 title": ("Café trace\n" + CLEAN).encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2000.25", '"2000,25"'),
    "thousands": CLEAN.replace("1200", '"1,200"').replace("2000.25", '"2,000.25"'),
    "european thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "header spelling": CLEAN.replace("arrival_ms,prompt_tokens", " Arrival (ms) ,PROMPT TOKENS"),
    "title": 'My trace, "draft\n\nsep=,\n' + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "fenced json lines": "```jsonl\n" + "\n".join(map(json.dumps, RECORDS)) + "\n```",
    "fenced json list": f"~~~\n{json.dumps(RECORDS, indent=2)}\n~~~\n",
    "markdown table": "".join(f"| {row} |\n" for row in CLEAN.replace(",", "|").split()).replace(
        "\n", "\n|---:|:--|---|\n", 1
    ),
    "row of units": CLEAN.replace("\n", "\nms,-,-\n", 1),
    "row of units in brackets": CLEAN.replace("\n", "\n,[tokens],[tokens]\n", 1),
    "the unit only in that row": CLEAN.replace("_ms", "").replace("\n", "\n(ms),,\n", 1),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "whole floats": CLEAN.replace("512", "512.0").replace("1200", "1.2E+03"),
    "columns and rows reordered": "output_tokens,note,prompt_tokens,arrival_s\n"
    '1,"a, b\nc",7,12.00025\n3,,512,10\n40,x,1200,10.0015\n',
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "joined gzip": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json list": json.dumps(RECORDS),
    "indented json list": json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
    "json columns": json.dumps(
        {key: [row[key] for row in RECORDS] for key in RECORDS[0]}, indent=1
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(way):
    assert requests(read(SAVED[way])) == REQUESTS


@given(st.lists(st.integers(0, 10**16), min_size=1, max_size=8), st.sampled_from(["f", "e"]))
def test_large_timestamps_keep_every_nanosecond(offsets, spelling):
    seconds = [Decimal(1_700_000_000 * 10**9 + offset).scaleb(-9) for offset in offsets]
    rows = "".join(f"{second:{spelling}},1,1\n" for second in seconds)
    trace = read("arrival_s,prompt_tokens,output_tokens\n" + rows)
    assert trace.arrival_ns == tuple(offset - min(offsets) for offset in offsets)


@pytest.mark.parametrize(
    ("first", "second", "gap_ns"),
    [
        ("2023-12-31 23:59:59.999999999", "2024-01-01 00:00:00", 1),
        ("2024-02-28T23:00:00Z", "2024-03-01T01:30:00+02:30", 24 * 3600 * 10**9),
        ("16.11.2023 18:17:03,25", "16.11.2023 18:17:04", 750_000_000),
        ("11/16/2023 11:59:59 AM", "11/16/2023 12:00 PM", 10**9),
        ("01/02/2024 10:00", "01/02/2024 10:01", 60 * 10**9),  # Either order gives this gap.
        ("12/01/2024 23:59", "13/01/2024 00:00", 60 * 10**9),  # Only one order reads both.
        ("01/12/24 23:59", "01/13/24 00:00", 60 * 10**9),
        ("2024/01/02 10:00", "2024/01/03 10:00", 24 * 3600 * 10**9),
        ("2024-03-31 01:59 GMT+01:00", "2024-03-31 03:00 GMT+02:00", 60 * 10**9),
        ("30 Nov 2023 23:59", "1 Dec 2023 0:00", 60 * 10**9),
    ],
)
def test_dates(first, second, gap_ns):
    trace = read(f"TIMESTAMP;ContextTokens;GeneratedTokens\n{first};1;1\n{second};1;1\n")
    assert trace.arrival_ns == (0, gap_ns)


def test_a_row_of_units_overrules_a_formats_usual_unit_and_is_not_counted():
    trace = read("timestamp,input_length,output_length\ns,-,-\n0,1,1\n7,1,1\n9,1,1", rows=2)
    assert trace.arrival_ns == (0, 7 * 10**9)
    assert "line 2 as a row of units" in describe(trace)


@pytest.mark.parametrize(("name", "unit"), [("arrival", "min"), ("arrival_ms", "s")])
def test_a_row_of_units_that_cannot_be_followed_is_not_passed_over(name, unit):
    trace = read(f"{name},prompt_tokens,output_tokens\n{unit},,\n0,1,1\n7,1,1")
    assert not trace.has_times
    assert f"'{name} ({unit})' went unused" in describe(trace)


def test_whole_tokens_show_that_a_comma_groups_thousands():
    assert read('prompt_tokens,output_tokens\n"4,808",1\n"1,000",1').prompt_tokens == (4808, 1000)


def test_rows_without_tokens_are_skipped_counted_and_do_not_start_the_clock():
    trace = read("arrival_s,prompt_tokens,output_tokens\n0,0,5\n4,3,3\n,,1\n6,2,2\n7,9,0\n")
    assert (trace.skipped_rows, trace.arrival_ns) == ((0, 2, 4), (0, 2 * 10**9))
    assert describe(trace) == (
        "Read 2 requests in the batchlab table format, with times in seconds; "
        "skipped 3 rows with no prompt or no output tokens."
    )


def test_a_trace_without_times_says_that_arrivals_are_generated():
    trace = read("num_prefill_tokens,num_decode_tokens\n5,6\n")
    assert not trace.has_times
    assert "1 request in the Vidur format, with arrivals generated" in describe(trace)


def test_arrivals_in_steps_give_the_same_run_as_the_preset():
    rows = "0,16,3\n0,16,14\n0,16,4\n0,16,5\n2,16,8\n3,16,6\n"
    trace = read("arrival_step,prompt_tokens,output_tokens\n" + rows)
    assert Scenario(trace=trace).traffic().arrival_ns == (
        Scenario(preset="six-requests").traffic().arrival_ns
    )


def test_a_table_of_results_reads_back_as_the_same_traffic(tmp_path):
    original = compare(Scenario(requests=40))
    rows = original.to_dict(detail=True)["static"]["requests"]
    with open(tmp_path / "requests.csv", "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*list(rows[0])[:4], *(f"static_{name}" for name in list(rows[0])[4:])])
        writer.writerows(row.values() for row in rows)
    again = compare(Scenario(trace=tmp_path / "requests.csv"))
    assert (again.static, again.continuous) == (original.static, original.continuous)


@pytest.mark.parametrize("missing", ["", "NULL", "NA", "\\N", "nan", "NaT"])
def test_a_failed_request_may_lack_any_of_its_cells(missing):
    trace = read(
        "startTime,completionStartTime,endTime,prompt_tokens,completion_tokens\n"
        f"{missing},{missing},{missing},9,{missing}\n"
        "2024-02-01 23:59:59,2024-02-01 23:59:59.25,2024-02-02 00:00:01,9,3\n"
        "2024-02-02 00:00:00,2024-02-02 00:00:00.5,2024-02-02 00:00:03,8,2\n"
    )
    assert (requests(trace), trace.skipped_rows) == ([(0, 9, 3), (10**9, 8, 2)], (0,))
    assert (trace.ttft_ns, trace.latency_ns) == ((250_000_000, 500_000_000), (2 * 10**9, 3 * 10**9))


@pytest.mark.parametrize("name", ["latency_ms", "total_latency_ms", "Duration (ms)"])
def test_the_names_of_a_requests_latency(name):
    trace = read(f"prompt_tokens,output_tokens,ttft_ms,{name}\n9,3,30,200\n")
    assert (trace.ttft_ns, trace.latency_ns) == ((30_000_000,), (200_000_000,))


def test_dates_and_unix_times_are_not_taken_for_one_clock():
    trace = read(
        "start_time,first_token_ts,end_time,prompt_tokens,output_tokens\n"
        "2024-10-15 10:00:00,1728986400.25,1728986402,9,3\n"
    )
    assert not trace.ttft_ns
    assert "must both be dates, or both numbers" in trace.measured_note


def test_indented_objects_one_after_another_are_read_like_json_lines():
    assert requests(read("\n".join(json.dumps(each, indent=2) for each in RECORDS))) == REQUESTS
