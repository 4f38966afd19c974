import csv
import io
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallycam import FileError, Period
from tallycam.attendance.rosters.spreadsheet import read_roster_table
from tallycam.tabular.table import Reading

CLEAN = {"007": {"name": "Zoë Abara"}, "012": {"name": "Ben Berg"}}


@pytest.fixture
def read(tmp_path):
    def reader(content, course="C", **reading):
        (tmp_path / "roster").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_roster_table(tmp_path / "roster", course, Reading(**reading))

    return reader


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n007,Zoë Abara\n012,Ben Berg",
        "\ufeffStudent ID;Full Name\r\n007;Zoë Abara\r\n;\r\n\r\n012;Ben Berg\r\n",
        "List, 1B\n\nNo.\tSTUDENT NUMBER\tSurname\tFirst name\n1\t007\tAbara\tZoë\n2\t012\tBerg\tBen",
        'sep=;\n"student_id";"name"\n="007";Zoe\u0308\u00a0Abara\n\'012; Ben  Berg \n\nTotal: 2',
        "id,name\n007,Zoë Abara\n012,Ben Berg\n-----\nPrepared by the Registry",
        ",,\n,Student #,Name\n,007,Zoë Abara\n,Student #,Name\n,012,Ben Berg\n,Total,2",
        "Student,ID,SIS User ID\nPoints Possible,,\nZoë Abara,1,007\nBen Berg,2,012",
        "id,name,role,status\n007,Zoë Abara,Student,\n012,Ben Berg,,active\n9,T,Teacher,\n8,U,,Withdrawn",
        "id,name,course\n007,Zoë Abara,c\n007,Zoë Abara,D\n012,Ben Berg,D; C\n9,Other,D",
        "Matrikelnummer|Name|Vorname\n007|Abara|Zoë\n012|Berg|Ben",
    ],
)
def test_files_as_registrars_save_them(read, text):
    roster = read(text)
    canvas_ids = [details.pop("canvas_id", None) for details in roster.people.values()]
    assert roster.people == CLEAN and canvas_ids == (["1", "2"] if "SIS" in text else [None, None])
    assert dict(roster.memberships) == {("C", "007"): [Period()], ("C", "012"): [Period()]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("id,name\n", "lists no student"),
        ("007,Zoë\n012,Ben", "no column of ids"),
        ("Student ID,Student Number\n1,2", "both 'Student ID' and 'Student Number'"),
        ("id,name\n1,Ada\n1,Ben", "line 3: 1 has the name 'Ben' here, but 'Ada' on line 2"),
        ("id,name\n1,Ada\n,Ben", "line 3: this person has no id"),
        ("id,name\n1,Abara, Ada", "line 2 has more cells"),
        ('id,name\n1,"Ada\n2,Ben\n3,Cy', "quotation mark"),
        ("id\n2.02701E+11", "rounded the id"),
        ("id,start\n1,01/02/2027", "01 February or 02 January"),
        ("id,start\n1,13/02/2027\n2,02/13/2027", "another order"),
        ("id,start\n1,40327", "not a day; format its column as dates"),
        ("id,start\n1,12000", "not a day"),
        ("id,name\n1,Ada\n#N/A,Ben", "line 3: this person has no id: Ben"),
        ("id,name\n1,Ada\nname,id\nBen,2", "line 3 begins a table whose columns are in another order"),
        ("id,start,end\n1,2027-03-02,2027-03-01", "line 2: The last day"),
        ("id,course\n1,D\n2,E", "no row for C"),
        ("id,name\n1,Zoë".encode("cp1252"), "not UTF-8"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (b"\xd0\xcf\x11\xe0", "not a workbook.*without a password"),
    ],
)
def test_the_message_names_the_cause(read, text, cause):
    with pytest.raises(FileError, match=cause):
        read(text)


def test_letter_case_or_width_makes_no_second_course_or_campus(read):
    roster = read("id,campus,course\n1,North,CS101\n2,NORTH,cs101\n3,North,\uff23\uff33101", course=None)
    assert (list(roster.campuses), list(roster.courses)) == (["North"], ["CS101"])


def test_what_a_user_can_say_about_a_file(read):
    text = "Kod,id,Name,start\n007,1,Zoë Abara,01/02/2027".encode("cp1252")
    roster = read(text, columns={"id": "kod"}, encoding="cp1252", day_first=False)
    assert dict(roster.memberships) == {("C", "007"): [Period(date(2027, 1, 2))]}


@pytest.mark.parametrize(
    "day",
    [
        "2027-03-14",
        "14.03.2027",
        "14/3/27",
        "3/14/2027",
        "14 Mar 2027",
        '"March 14, 2027"',
        "20270314",
        "46460",
        "46460.375",
        "2027-03-14 00:00:00",
    ],
)
def test_days(read, day):
    assert read(f"id,start,end\n1,{day},9999-12-31").memberships["C", "1"] == [Period(date(2027, 3, 14))]


def test_a_workbook(read):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("List")
    for row in (
        ["Class list"],
        [],
        ["Student ID", "Name", "Joined"],
        [7, "Zoë Abara"],
        ["012", "Ben Berg", datetime(2027, 3, 1)],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"

    def saved():
        book.save(content := io.BytesIO())
        return content.getvalue()

    assert read(saved()).people == CLEAN and read(saved()).memberships["C", "012"] == [Period(date(2027, 3, 1))]
    book.copy_worksheet(sheet)
    with pytest.raises(FileError, match="several sheets: List, List Copy"):
        read(saved())
    assert read(saved(), sheet="List").people == CLEAN


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**28)
    with pytest.raises(FileError, match="more than 200 MB"):
        read_roster_table(tmp_path / "huge.csv", "C", Reading())


names = st.text('abé王 ,;"|-', min_size=1, max_size=12).map(lambda name: " ".join(name.split())).filter(bool)


@given(
    st.dictionaries(st.from_regex(r"[0-9s]{1,8}", fullmatch=True), names, min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_any_names_survive_any_delimiter(tmp_path_factory, people, delimiter, titled):
    path = tmp_path_factory.getbasetemp() / "any-roster.csv"
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=delimiter).writerows([["Title"], []] * titled + [["ID", "Name"], *people.items()])
    assert read_roster_table(path, "C", Reading()).people == {code: {"name": name} for code, name in people.items()}


def test_a_small_file_cannot_stand_for_a_huge_table(read, monkeypatch):
    monkeypatch.setattr("tallycam.tabular.limits.MAX_CELLS", 5000)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD2"] = "id", "far away"
    book.save(saved := io.BytesIO())
    for content in ("id" + "," * 1999 + "\n1\n2\n3", saved.getvalue()):
        with pytest.raises(FileError, match="more than 5,000 cells"):
            read(content)
    with pytest.raises(FileError, match="more than 500 different periods"):
        read("id,start\n" + "\n".join(f"a,{date.fromordinal(740_000 + day)}" for day in range(501)))


def test_a_remark_beside_a_workbooks_table_is_passed_over(read):
    book = openpyxl.Workbook()
    for row in (
        ["id", "name"],
        ["007", "Zoë Abara", None, "ask about the lab"],
        [None, None, "?"],
        ["012", "Ben Berg"],
    ):
        book.active.append(row)
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue()).people == CLEAN
