import json
from datetime import date, timedelta

import pytest

import tallycam
from tallycam import OutdatedPreviewError, TallycamError
from tallycam.admin.leavers import forget_people
from tallycam.attendance.people.details import set_person
from tallycam.live.config import find_camera
from tests.support.databases import only_sqlite


@pytest.fixture(autouse=True)
def _roster(register):
    tallycam.import_roster(register.file("id,name\n0417,Zoë Okafor\n2,王芳\nx 9,Di Dale\n"), course="C")
    set_person("418", add=True, name="Bo Berg")


def codes(result):
    return [person.code for person in result.people]


def test_a_list_is_erased_in_turns_for_good_and_stays_erased(register, database, faces, site, tmp_path, monkeypatch):
    monkeypatch.setattr("tallycam.store.short_transactions.TURN_S", 0)
    (site / "cameras.toml").write_text('[cameras.lab]\nsource = "usb:0"\nrole = "door"\nallow = ["2", "418"]\n')
    register.call(f"{date.today() - timedelta(days=2)}T09:00", present="2")
    saved = tallycam.backup(tmp_path / "backup", key=tmp_path / "key")
    preview = forget_people(["0417", "2", "2", "nobody"], dry_run=True)
    assert (codes(preview), preview.marks, [person.code for person in preview.attending]) == (["0417", "2"], 2, ["2"])
    assert len(faces.people()) == 4 and find_camera("lab").allow == ("2", "418")
    result = forget_people(["0417", "2"], expect=preview.preview)
    assert result.notices == ["The door lab no longer admits 2."] and find_camera("lab").allow == ("418",)
    assert b"Okafor" not in database.content() and "王芳".encode() not in database.content()
    tallycam.restore(saved.file, replace=True)
    assert faces.people() == ["418", "x 9"]


@only_sqlite
def test_an_id_that_changed_hands_since_the_preview_stops_the_erasure(faces):
    preview = forget_people(["2", "418"], dry_run=True)
    set_person("2", new_id="3")
    set_person("2", add=True)
    with pytest.raises(OutdatedPreviewError):
        forget_people(["2", "418"], expect=preview.preview)
    assert len(faces.people()) == 5


@only_sqlite
def test_lists_as_people_write_them(register):
    for text in [
        "0417\r\nx 9\r\n",
        "\ufeff0417, x 9",
        '"0417";\n\n"x 9";',
        "Student ID\n0417\nx 9",
        "No\tName\tStudent ID\n2\tOKAFOR, Zoe\t0417\n418\tDiana Dale\tx 9\n",
    ]:
        assert codes(forget_people(text, dry_run=True)) == ["0417", "x 9"], text
        assert codes(forget_people(file=register.file(text), dry_run=True)) == ["0417", "x 9"], text
    for text, cause in {
        "2\t0417\n418\tx 9": "no column of ids",
        " \n": "no id",
        "id\n": "no id",
        "1.2E+7": "rounded",
    }.items():
        with pytest.raises(TallycamError, match=cause):
            forget_people(text)


@only_sqlite
def test_a_wrong_id_erases_nobody_else(register):
    result = forget_people(file=register.file("id,name\n417,Zoë Okafor\n418,Di Dale\n2,王 芳\n,Ed Eng\n"))
    assert codes(result) == ["2"]
    assert [row.what for row in result.skipped] == [
        "Ed Eng",
        "Zoë Okafor (417); 0417 is similar",
        "Di Dale (418) is Bo Berg here",
    ]


@only_sqlite
def test_the_command(register, command, faces):
    file = register.file("2\nnobody\n")
    assert "add --yes" in command("forget", "418", "--file", file, fails=True).err
    assert "To be erased (2):\n  Bo Berg (418)" in command("forget", "418", "--file", file, "--dry-run").out
    assert len(faces.people()) == 4
    result = json.loads(command("forget", "418", "--file", file, "--yes", "--json").out)
    assert [person["code"] for person in result["people"]] == ["418", "2"] and result["skipped"][0]["what"] == "nobody"
    assert "Nobody was erased" in command("forget", "--file", file, "--yes", fails=True).err
    assert command("forget", "0417", "--yes").out == "Erased 0417.\n" and faces.people() == ["x 9"]
