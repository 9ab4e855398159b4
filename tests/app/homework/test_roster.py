import json
import unicodedata

import pytest

from batchlab.app.course.roster import read_roster
from batchlab.app.course.students import MOST_STUDENTS, Student, warnings
from batchlab.core.errors import InputError
from tests.servers import DATA

FILES = DATA / "ordinary-files"
EXPECTED = json.loads((FILES / "expected.json").read_text("utf-8"))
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
    assert roster.students == [Student("Lee, Sam", "1043"), Student("Lee, Sam", "1044")]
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
    assert read(content).students == [Student("Ann Annan", "07")]


def test_western_text_is_recognised_and_the_guess_is_shown(read):
    roster = read("José Müller\nÉmile García\n".encode("cp1252"))
    assert names(roster) == ["José Müller", "Émile García"]
    assert "'José Müller'" in roster.notes[-1]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Иван Петров", "cp1251"),
        ("王小明", "gbk"),
        ("山田太郎", "shift_jis"),
        ("Łukasz Wąs", "windows-1250"),
        ("José Müller", "mac_roman"),
    ],
)
def test_other_encodings_must_be_named(read, name, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(name.encode(encoding))
    assert names(read(name.encode(encoding), encoding)) == [name]


def test_namesakes_without_ids_are_both_kept_with_a_warning(read):
    roster = read("Sam Lee\nSam Lee\n")
    assert names(roster) == ["Sam Lee", "Sam Lee"]
    assert "same problem: 'Sam Lee'" in warnings(roster.students)[-1]


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("roster")])
def test_ordinary_files(name):
    roster = read_roster(FILES / name)
    assert names(roster) == EXPECTED[name]["names"]
    assert len({student.identity for student in roster.students}) == len(roster.students)
    assert ("reformatted the ids" in "".join(warnings(roster.students))) == ("id-format" in name)


@pytest.mark.parametrize(
    ("content", "name", "identity"),
    [
        ("Last Name,First Name\n_,Su Lan", "Su Lan", "Su Lan"),
        ("Student,Name\n1041,Ann", "Ann", "1041"),
        ("Student,Name,ID\n1041,Ann,7", "Ann", "7"),
        ("Student ID\n1041", "1041", "1041"),
        ("Week 3\nEmail\nann@example.org", "ann@example.org", "ann@example.org"),
        ("Sid\n\n", "Sid", "Sid"),
        ("SID\n1041", "1041", "1041"),
        ("Nom,Cognoms\nAnna,Puig", "Anna Puig", "Anna Puig"),
        ("Vorname,Nachname,ID-Nummer\nUte,Rasp,7", "Ute Rasp", "7"),
        ("identifier,github_username,name\nLena Prow,lp,Lena P.", "Lena Prow", "Lena Prow"),
        ("identifier,github_username,name\ns1041,lp,Lena P.", "Lena P.", "s1041"),
        ("Name,Email\n,ann@example.org", "ann@example.org", "ann@example.org"),
        ("Imię,Nazwisko\nJan,Bór", "Jan Bór", "Jan Bór"),
        ("Imię,Nazwisko,Numer ID,Rola\nJan,Bór,7,Student", "Jan Bór", "7"),
        ("Student ID,Email\n7,ann@example.org", "7", "7"),
        ("Name,Email\nAnn,ann@example.org", "Ann", "Ann"),
        ("Name,ID\n,1041", "1041", "1041"),
        ("Name,ID\n\x1b[1mAnn\x1b[0m,70", "Ann", "70"),
        ("Name,ID\nAnn,-", "Ann", "Ann"),
        ("Course,Systems\nID,CS101\n\nName,ID\nAnn,7", "Ann", "7"),
        ("```\n| Name | ID |\n|---|---|\n| Ann | 7 |\n```", "Ann", "7"),
        ("Last name,First name\nSum,Mei", "Mei Sum", "Mei Sum"),
    ],
)
def test_a_problem_is_drawn_from_the_id_or_else_the_name(read, content, name, identity):
    assert [(each.name, each.identity) for each in read(content).students] == [(name, identity)]


@pytest.mark.parametrize(
    ("header", "one", "other", "ids"),
    [
        ("Mark,Email", "1,a@x.org", "2,b@x.org", ["a@x.org", "b@x.org"]),
        ("Mark,Kennung", "1,s1041", "2,s1042", ["s1041", "s1042"]),
        ("ID,Seat", ",front", ",back", ["front", "back"]),
        ("Section,Email", "A,a@x.org", "B,a@x.org", ["", ""]),
    ],
)
def test_only_namesakes_take_an_id_from_another_column(read, header, one, other, ids):
    first, second, ann = read(f"Name,{header}\nSam,{one}\nSam,{other}\nAnn").students
    assert ([first.id, second.id], ann.identity) == (ids, "Ann")
    assert (first.identity != second.identity) == any(ids)


@pytest.mark.parametrize(
    ("header", "student", "other", "said"),
    [
        ("Name,Role", "Ann,Learner", "Bo,Teaching Assistant", "'Bo', on line 3"),
        ("Name,Rollen", 'Ann,"Teilnehmer/in, Tutor/in"', "Bo,Trainer/in", "'Trainer/in'"),
        ("Name,Role", "Ann,StudentEnrollment", "Bo,TaEnrollment", "'Bo'"),
        ("Name,Username", "Ann,ann", "Bo,bo_previewuser", "preview account"),
        ("Name,SIS Login ID", "Ann,ann", '"prueba, Estudiante de",x', "test student"),
        ("ID,Name", "1,Ann", "Total,1", "on line 3, as no student"),
        ("Name,Status", "Ann,Registered", "Bo,**Web Dropped**", "Status is '**Web Dropped**'"),
        ("Name,Enrollment State", "Ann,Not withdrawn", "Bo,inactive", "'Bo', on line 3"),
        ("Name,ID,Status", "Ann,1,Enrolled", "Ann,1,Withdrawn", "on line 3"),
        ("Name,ID,Mark", "Ann,1,5", "-,-,%", "Skipped line 3"),
        ("Name,ID", "Ann,1", "(text),(number)", "on line 3, as no student"),
        ("Name", "Ann", "-", "'-'"),
        ("Name", "Ann", "Class average", "'Class average'"),
    ],
)
def test_rows_that_are_no_students_are_left_out_and_named(read, header, student, other, said):
    roster = read("\n".join((header, student, other)))
    assert names(roster) == ["Ann"]
    assert said in roster.notes[-1]


def test_roles_in_a_team_project_leave_no_one_out(read):
    assert names(read("Name,Role\nAnn,Designer\nBo,Tester")) == ["Ann", "Bo"]


def test_what_is_left_out_or_lost_is_reported(read):
    roster = read("Autumn term\nName,ID,Mark\n???,1,5\n,,7\n")
    notes = " ".join(roster.notes + warnings(roster.students))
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
        ("Name,ID\nAnn,2.1E+11\nBo,2.1E+11\n", "a spreadsheet has rounded the ids"),
        pytest.param((FILES / "roster-html-a.xls").read_bytes(), "HTML.*save it as CSV", id="html"),
        ('<?xml version="1.0"?>\n<Workbook>', "HTML or XML"),
        ('[\n  {"name": "Ann"}\n]', "it is JSON"),
        ("Name,Name,ID\nAnn,Bo,1", "2 columns named Name"),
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
    with pytest.raises(InputError, match="encoding named 'klingon'"):
        read("Zoë".encode("cp1252"), "klingon")


def test_the_text_that_a_problem_was_drawn_from_keeps_it_when_given_as_an_id(read):
    (student,) = read("ID,Vorname,Nachname,ID-Nummer\nUte Rasp,Ute,Rasp,7").students
    assert student.identity == "Ute Rasp"
