import unicodedata

import pytest

from batchlab.core.coursework.roster import MOST_STUDENTS, read_roster
from batchlab.core.errors import InputError

NAMES = ["José Müller", "Lee, Sam", "Last, Kim", "O'Neil, Pat, Jr.", "王小明", "محمد علي"]
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (501)
,,,,,Manual Posting
    Points Possible,,,,,10.00
"Lee, Sam",1043,S3,sl,One,
"Lee, Sam",1044,S4,sl2,Two,7
"Student, Test",1099,,ab12,One,
"""


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None):
        path = tmp_path / "roster"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_roster(path, encoding)

    return read


def names(roster):
    return [student.name for student in roster.students]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("header", ["", "Name\n"])
@pytest.mark.parametrize("line", ["{}\n", '"{}"\r\n', " {} \r\r", '"{}",,\n'])
def test_one_name_a_line(read, encoding, header, line):
    content = header + "".join(line.format(unicodedata.normalize("NFD", name)) for name in NAMES)
    assert names(read(content.encode(encoding))) == NAMES


def test_canvas(read):
    roster = read(CANVAS)
    assert roster.students == [("Lee, Sam", "1043"), ("Lee, Sam", "1044")]
    assert "Left out Canvas's test student, on line 6." in roster.notes


@pytest.mark.parametrize(
    "content",
    [
        "Name,ID\nAnn Annan,07\n",
        "Class list\n\nEMAIL;Student  id;Full Name\na@example.org;07;Ann Annan\n",
        "Last name\tFirst name\tID number\nAnnan\tAnn\t07\n",
        "Name;Vorname;Matrikelnummer\nAnnan;Ann;07\n",
        "Name,Surname,ID\nAnn,Annan,07\n",
        "Name,First name,ID\nAnn Annan,Ann,07\n",
        "Name,ID\nAnn Annan,07\nAnn Annan,07\n",
    ],
)
def test_tables(read, content):
    assert read(content).students == [("Ann Annan", "07")]


@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman"])
def test_western_encodings_are_recognised_and_the_guess_is_shown(read, encoding):
    roster = read("José Müller\nÉmile García\n".encode(encoding))
    assert names(roster) == ["José Müller", "Émile García"]
    assert "'José'" in roster.notes[0]


@pytest.mark.parametrize(
    ("name", "encoding"), [("Иван Петров", "cp1251"), ("王小明", "gbk"), ("山田太郎", "shift_jis")]
)
def test_other_encodings_must_be_named(read, name, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(name.encode(encoding))
    assert names(read(name.encode(encoding), encoding)) == [name]


def test_namesakes_without_ids_are_both_kept_with_a_warning(read):
    roster = read("Sam Lee\nSam Lee\n")
    assert names(roster) == ["Sam Lee", "Sam Lee"]
    assert "same problem: 'Sam Lee'" in roster.notes[-1]


def test_what_is_left_out_or_lost_is_reported(read):
    notes = " ".join(read("Autumn term\nName,ID,Mark\n???,1,5\n,,7\n").notes)
    assert "1 line above the header: 'Autumn term'" in notes
    assert "Skipped line 4" in notes
    assert "seem to have been lost" in notes


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no students"),
        ("Name,ID\n", "no students"),
        ("Ann,101\nBo,102\n", "no header"),
        ("Name,ID\nAnn,1\nBo,1\n", "lines 2 and 3 give the id '1' to different names"),
        ("Name,ID\n,1\n", "line 2 has the id '1' but no name"),
        ("Name,ID\nLee, Sam,1\n", "line 2 has 3 cells"),
        ('Ann\n"Bo\nCy\n', "line 2 has a quotation mark"),
        pytest.param("x" * 600, "over 500 characters", id="long name"),
        pytest.param("Ann\n" * (MOST_STUDENTS + 1), "limit of 5,000 students", id="many"),
        (b"PK\x03\x04\x14\x00\x00\x00", "Excel workbook"),
        (b"\x89PNG\x00\x00", "binary"),
    ],
)
def test_refusals(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_an_unknown_encoding_is_refused(read):
    with pytest.raises(InputError, match="no text encoding named 'klingon'"):
        read("Ann", "klingon")
