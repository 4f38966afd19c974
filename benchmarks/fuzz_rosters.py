"""Fuzz the roster readers, through to a dry run of the import. Anything but a `TallycamError` is a finding.

Install atheris, and run `python -m benchmarks.fuzz_rosters csv|xlsx|oneroster [SECONDS]`. An input is a row of parts:
the members of the zip or, for CSV, the file. With one part where there should be several, it is the zip's own bytes.
"""

import io
import sys
import tempfile
import zipfile
from contextlib import suppress
from datetime import date
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tallycam.attendance"]):
    from tallycam.attendance.rosters.importing import import_roster
    from tallycam.attendance.rosters.spreadsheet import read_roster_table
    from tallycam.errors import TallycamError
    from tallycam.output.workbook import write_workbook
    from tallycam.store.site import Site
    from tallycam.tabular.table import Reading

_BETWEEN = b"\n====\n"
_LISTINGS = [
    b"id,name,course,start,end\n007,Ada,C,2027-03-01,\n8,Bo,C; D,01/02/2027,13/06/2027\nTotal: 2\n",
    b'List\n\nID;First name;Surname;Campus;Courses;Role;Status\n="07";A;B;North;c,E;student;left\n9;"C";D;;E;;\n',
    b"id\tcourse title\tcourse\tcourse campus\temail\tjoined\ns1\tArt\tc1\tSouth\ta@b\t1 Mar 2027 09:00\n",
]
_ONEROSTER = {
    "manifest.csv": b"propertyName,value\nfile.enrollments,delta\n",
    "orgs.csv": b"sourcedId,status,name\no1,,North\no2,,South\n",
    "classes.csv": b"sourcedId,status,title,classCode,schoolSourcedId\nc1,,Art,C,o1\nc2,,Law,D,o2\n",
    "users.csv": b"sourcedId,status,identifier,givenName,role,orgSourcedIds\n"
    b"u1,,007,A,student,o1\nu2,,8,B,student,o2\n",
    "roles.csv": b"sourcedId,userSourcedId,role,roleType,orgSourcedId\nr1,u2,student,primary,o1\n",
    "enrollments.csv": b"sourcedId,status,classSourcedId,userSourcedId,role,beginDate,endDate\n"
    b"e1,,c1,u1,student,2027-03-01,2027-06-01\ne2,,c2,u2,student,,\ne3,tobedeleted,c1,u2,student,,\n",
}
_WORDS = (
    "tobedeleted",
    "inactive",
    "bulk",
    "student",
    "c1",
    "c2",
    "u1",
    "u2",
    "o1",
    "o2",
    "007",
    "9999-12-31",
    "1E999",
)


def _zipped(members: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _workbook(folder: Path) -> dict[str, bytes]:
    rows = [["id", "name", "course", "start"], [7, "Ada", "C", date(2027, 3, 1)], ["008", "Bo", 1.5, None]]
    write_workbook(folder / "seed.xlsx", {"Roster": rows})
    with zipfile.ZipFile(folder / "seed.xlsx") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def main(kind: str, seconds: str = "60") -> None:
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    site, path = Site(folder / "site", ""), folder / f"roster.{'zip' if kind == 'oneroster' else kind}"
    (folder / "known.zip").write_bytes(_zipped(_ONEROSTER))
    import_roster(folder / "known.zip", site=site)
    whole = {"csv": {}, "xlsx": _workbook(folder), "oneroster": _ONEROSTER}[kind]
    names = [name for name in whole if kind == "oneroster" or name.endswith(("sheet1.xml", "Strings.xml"))]
    (folder / "corpus").mkdir()
    seeds = [_BETWEEN.join(whole[name] for name in names), _zipped(whole)] if whole else _LISTINGS
    for number, seed in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(seed)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in _WORDS))

    def attempt(data: bytes) -> None:
        parts = data.split(_BETWEEN)
        path.write_bytes(_zipped(whole | dict(zip(names, parts, strict=False))) if whole and parts[1:] else data)
        course, reading = (None, "C")[len(data) % 2], Reading(day_first=(None, True, False)[len(data) % 3])
        with suppress(TallycamError):
            if kind == "oneroster" or len(data) % 13 == 0:  # The database takes far longer than the reading.
                import_roster(path, course=course, drop=True, dry_run=True, reading=reading, site=site)
            else:
                read_roster_table(path, course, reading)

    options = [f"-max_total_time={seconds}", "-timeout=10", f"-dict={folder / 'words'}", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], *options, str(folder / "corpus")], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
