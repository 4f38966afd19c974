"""Printing a count."""

from typing import TYPE_CHECKING

from tallycam.cli.terminal import print_json, print_line, print_notice, print_table

if TYPE_CHECKING:
    from tallycam import Count
    from tallycam.traffic.audit.estimate import AuditResult

_HEADERS = {"mean_speed_kmh": "mean km/h", "p85_speed_kmh": "85% km/h", "mean_headway_s": "headway s"}
_HEADERS |= {"mean_speed_mph": "mean mph", "p85_speed_mph": "85% mph"}


def print_count_result(result: "Count", json: bool) -> None:
    print_notice(*result.notices)
    if json:
        print_json(result.as_json())
    else:
        print_count_tables(result)


def print_audit(audit: "AuditResult") -> None:
    from tallycam.traffic.audit import wording

    if audit.periods:
        print_table(wording.HEADER, wording.list_rows_as_text(audit))
        print_line("")
    for text in (*wording.describe_findings(audit), *wording.describe_cautions(audit)):
        print_line(text)


def print_count_tables(result: "Count") -> None:
    from tallycam.traffic.results import tables
    from tallycam.traffic.results.banned_turns import banned_turns_table
    from tallycam.traffic.results.queues import queues_table
    from tallycam.traffic.scene.details import SpeedUnit

    hidden = {"end"} | (set() if result.corrections else {"raw_total"})
    if result.scene.details.units is SpeedUnit.MPH:
        hidden |= {"mean_speed_kmh", "p85_speed_kmh"}
    if all(event.is_motorised for event in result.events):
        hidden.add("motor_total")
    for table in (
        tables.totals_table(result),
        tables.turns_table(result),
        tables.zones_table(result),
        queues_table(result),
    ):
        rows = [row for row in table.rows if table.header[0] != "from" or row[-3:-1] != [0, 0]]
        nonempty = (index for index in range(len(table.header)) if any(row[index] not in (None, "") for row in rows))
        if columns := [index for index in nonempty if table.header[index] not in hidden]:
            header = [_HEADERS.get(table.header[index], table.header[index].replace("_", " ")) for index in columns]
            print_table(header, [[row[index] for index in columns] for row in rows])
            print_line("")
    if result.unmatched_share is not None:
        print_line(f"Fit no movement: {result.unmatched_share:.0%} of the motor vehicles that crossed a leg")
    if any(leg.banned for leg in result.scene.legs):
        print_line(f"Banned turns made: {len(banned_turns_table(result).rows)}")
    if result.audit:
        print_audit(result.audit)
    print_line(f"{result.duration_s:.1f} s of video, detector {result.detector}")
    for path in result.videos:
        print_line(f"Video: {path}")
    if result.files:
        label = "Tables" if result.files[0].suffix == ".csv" else "Report"
        print_line(f"{label}: {result.files[0]}, with {', '.join(path.name for path in result.files[1:])}")
