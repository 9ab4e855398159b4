"""The stages that traces and rosters share."""

import io

import pytest

from batchlab.core.traces import tables, text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_lines_do_not_depend_on_the_encoding_or_the_endings(encoding):
    stream = io.BufferedReader(io.BytesIO("naïve,王\r\n\rb\nlast".encode(encoding)))
    assert list(text.lines(text.streamed(stream), 100)) == ["naïve,王\n", "\n", "b\n", "last\n"]


@pytest.mark.parametrize("content", ["€", "✅", "\tα = 1\n", "\x1b[1mab"])
def test_utf_8_is_never_taken_for_another_encoding(content):
    assert text.decoded(content.encode()) == (content, "")


def test_the_header_chooses_the_delimiter_and_rows_know_their_lines():
    lines = ["a, b, c, d\n", "x;y\n", '1,5;"two\n', 'lines"\n', ";\n", "3,5;4;;\n"]
    table = tables.find_table(iter(lines), lambda cells: "y" in cells)
    assert (table.header, table.header_line, table.delimiter) == (["x", "y"], 2, ";")
    assert list(table.rows) == [(3, ["1,5", "two\nlines"]), (6, ["3,5", "4", "", ""])]


def test_columns_are_found_whatever_their_case_accents_and_spacing():
    assert tables.position(["id", " PRENOM "], "Prénom") == 1
    assert tables.position(["id"], "Prénom") is None
