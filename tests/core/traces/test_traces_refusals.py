"""A file that cannot be used is refused in one sentence, and no input hangs the reader."""

import gzip
import itertools
import os
import threading
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from batchlab.core.errors import InputError, TooLargeError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.traces import MOST_UPLOAD_BYTES, read_trace, read_upload, tables, text

HEADER = b"arrival_ms,prompt_tokens,output_tokens\n"
AZURE = b"TIMESTAMP,ContextTokens,GeneratedTokens\n"
RECORD = b'{"input_length": 1, "output_length": 1}\n'
TIMED = RECORD.replace(b"{", b'{"timestamp": 1, ')
BENCH = b'{"input_lens": [1, 2], "output_lens": [1, 2]}\n'

REFUSALS = [
    (b"", "is empty"),
    (HEADER, "no requests"),
    (HEADER + b"0,0,5", "none has prompt and output tokens"),
    (b"title\n" + HEADER + b"\n0,1,1\n1,many,1", "line 5, column prompt_tokens, holds 'many'"),
    (HEADER + b"0,1,2.5", "line 2, column output_tokens, holds '2.5'"),
    (HEADER + b"0,-1,1", "holds '-1'"),
    (HEADER + b"0,1,10000001", "limit of 10,000,000 tokens"),
    (HEADER + b"0,1," + b"9" * 5000, "too long"),
    (HEADER + b"inf,1,1", "not a number of milliseconds"),
    (HEADER + b"NaN,1,1", "holds 'NaN', which is no time"),
    (AZURE + b"2024-01-01 10:00,1,1\nNULL,1,1", "line 3.*'NULL', which is no time"),
    (HEADER + b",1,1", "line 2, column arrival_ms, is empty"),
    (HEADER + b"0,1,1\n1e20,1,1", "line 3.*three years after the arrival in line 2"),
    (HEADER + b"0,1", "line 2 ends before its column output_tokens"),
    (HEADER + b"0,5,1,1", "line 2 has 4 cells where the header has 3"),
    (HEADER + b'0,1,"1\n1,1,1\n', "line 2 has a quotation mark"),
    (HEADER + b'0,1,1\n"1,500",1,1', "line 3.*could mean 1500 or 1.5"),
    (b"id," + HEADER + b"1,0,1,1\nTotal,0,1,1", "line 3 is a row of totals"),
    (b"arrival_s," + HEADER + b"0,0,1,1", "both arrival_ms and arrival_s"),
    (b"Prompt tokens," + HEADER + b"1,0,1,1", "2 columns named prompt_tokens"),
    (b"ts,in,out\n46090.58478,1,1\n46090.58479,1,1", "is in doubt.*arrival=ts:UNIT"),
    (b"ts,in,out\nNaN,1,1\n5,1,1", "line 2, column ts, holds 'NaN'"),
    (b"\x1a", "is empty"),
    (b" " * 900_000 + b"x", "no header"),
    (b"<html><table><tr><td>1", "HTML.*save it as CSV"),
    (b"ts,in,out\n02:11.3,1,1", "line 2.*not a date with a time, or a number.*arrival=none"),
    (b"ContextTokens,GeneratedTokens," + HEADER + b"1,1,0,1,1", "both prompt_tokens and Context"),
    (b"prompt_tokens,answer\n1,1", "known to count output tokens.*--columns output=NAME"),
    (b"0,1,1\n1,1,1", "no header with prompt_tokens"),
    (AZURE + b"17:04.0,1,1", "not a date"),
    (AZURE + b"2023-02-30 10:00:00,1,1", "not a date"),
    (AZURE + b"01/02/2024 10:00,1,1\n02/02/2024 10:00,1,1", "day or the month first"),
    (AZURE + b"2024-01-01 10:00Z,1,1\n2024-01-01 11:00,1,1", "line 3.*no time zone"),
    (RECORD + b'{"input_length": 1}', "line 2 has no output_length"),
    (RECORD + b'{"input_length": 1, "outp', "line 2, column 21, is not valid JSON"),
    (RECORD + b"7", "line 2 is not a JSON object"),
    (RECORD + TIMED, "line 1, column timestamp, is empty"),
    (RECORD * 300 + TIMED, "line 301 has an arrival time"),
    (b"// title\n" + RECORD + b"// more", "line 3, column 1, is not valid JSON"),
    (RECORD.replace(b"1}", b"true}"), "holds 'True'"),
    (b'{"a":' * 100_000, "nested too deeply"),
    (BENCH.replace(b"[1, 2]}", b"[1]}"), "not a list as long as input_lens"),
    (BENCH * 2, "several runs"),
    (BENCH.replace(b"{", b"{\n") * 2, "several runs"),
    (b"[\n" + RECORD + b"]\nDone.", "line 4, column 1, is not valid JSON"),
    (b'{"completed": 3, "total_input_tokens": 9, "total_output_tokens": 9}', "--save-detailed"),
    (b'{"completed": 3, "random_input_len": 9, "random_output_len": 9}', "--output-details"),
    (b"PK\x03\x04\x14\x00\x00\x00", "Excel workbook"),
    (b"\x89PNG\r\n\x1a\n\x00\x00", "binary"),
    (gzip.compress(HEADER + b"0,1,1\n")[:-9], "stops short"),
    (gzip.compress(HEADER + b"0,1,1\n")[:-8] + bytes(8), "damaged"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_refusal_names_the_file_and_the_cause(content, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=rf"^Cannot read t\.csv: .*{cause}.*\.$") as in_a_shell:
        read_trace("t.csv")
    with pytest.raises(InputError) as on_the_page:
        read_upload(content, "t.csv")
    said, has_a_way_out, _ = str(in_a_shell.value).partition("(--columns")
    assert str(on_the_page.value) == said + "(press Choose the columns)." * bool(has_a_way_out)
    assert not has_a_way_out or on_the_page.value.header  # Or the page would show no such button.


def test_paths_that_are_no_file(tmp_path):
    for path, cause in ((tmp_path / "x", "no such file"), (tmp_path, "folder"), ("a\0", "name")):
        with pytest.raises(InputError, match=cause):
            read_trace(path)


@given(
    st.sampled_from([b"", HEADER, AZURE, RECORD, b"[", b"\x1f\x8b", b"\xff\xfe"]),
    st.binary(max_size=40) | st.text('019.,;e-:/ \n"{}[]T', max_size=40).map(str.encode),
)
def test_any_bytes_give_a_trace_or_a_sentence(start, rest):
    try:
        outcome = read_upload(start + rest, "t")
    except InputError as error:
        outcome = str(error)
    assert outcome.isprintable() if isinstance(outcome, str) else min(outcome.output_tokens) > 0


def test_the_page_takes_exactly_its_limit_and_the_first_rows_of_more():
    full = HEADER + b"0,1,1\n" * PAGE_LIMITS.requests
    assert read_upload(full, "t").rows == PAGE_LIMITS.requests
    with pytest.raises(TooLargeError, match="Requests to N, under More, reads just the first N"):
        read_upload(full + b"0,1,1\n", "t")
    assert read_upload(full * 2, "t", rows=3).rows == 3


def test_first_rows_count_skipped_ones_and_ignore_what_follows():
    trace = read_upload(HEADER + b'0,1,0\n\n1,2,3\n"broken', "t", rows=2)
    assert (trace.prompt_tokens, trace.skipped_rows) == ((2,), (0,))


def test_size_is_counted_after_decompression():
    row = gzip.compress(b"0,1,1," + b"x" * 100_000 + b"\n")
    packed = gzip.compress(HEADER.strip() + b",note\n") + row * (MOST_UPLOAD_BYTES // 100_000 + 1)
    with pytest.raises(TooLargeError, match="text is over the limit of 32 MB"):
        read_upload(packed, "t")
    assert read_upload(packed, "t", rows=2).rows == 2


def test_fewer_rows_are_not_advised_for_a_document_that_is_parsed_whole():
    document = BENCH.replace(b"}", b', "generated_texts": ["' + b"x" * MOST_UPLOAD_BYTES + b'"]}')
    with pytest.raises(TooLargeError, match=r"over the limit of 32 MB\.$"):
        read_upload(document, "t")


@pytest.fixture
def endless(tmp_path):
    """Makes a pipe that repeats some bytes until its reader goes away."""
    if not hasattr(os, "mkfifo"):
        pytest.skip("this system has no named pipes")
    path = tmp_path / "pipe"
    os.mkfifo(path)

    def write(start, repeated):
        with suppress(BrokenPipeError), open(path, "wb") as pipe:
            pipe.writelines(itertools.chain([start], itertools.repeat(repeated * 1000)))

    def make(start, repeated):
        threading.Thread(target=write, args=(start, repeated), daemon=True).start()
        return path

    return make


@pytest.mark.parametrize(
    ("start", "repeated"),
    [(HEADER, b"0,1,1\n"), (b"", RECORD), (b"", gzip.compress(RECORD))],
    ids=["csv", "jsonl", "gzip"],
)
def test_first_rows_of_an_endless_pipe(endless, start, repeated):
    assert read_trace(endless(start, repeated), rows=5).prompt_tokens == (1,) * 5


@pytest.mark.parametrize(
    ("start", "repeated", "cause"),
    [
        (HEADER, b"1", "a line of more than"),
        (HEADER, b"\n", "blank rows"),
        (RECORD, b"\n", "blank rows"),
        (b"", b"words\n", "no header"),
        (b"", b"\0", "binary"),
    ],
)
def test_endless_nonsense_is_refused(endless, monkeypatch, start, repeated, cause):
    monkeypatch.setattr(tables, "MOST_BLANK_ROWS", 1000)
    monkeypatch.setattr(text, "LONGEST_LINE", 10**6)
    with pytest.raises(InputError, match=cause):
        read_trace(endless(start, repeated), rows=5)
