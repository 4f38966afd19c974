"""Printing a count."""

from typing import TYPE_CHECKING

from tallycam.cli.terminal import notice, print_json, print_table, say

if TYPE_CHECKING:
    from tallycam import Count

_HEADERS = {"mean_speed_kmh": "mean km/h", "p85_speed_kmh": "85% km/h", "mean_headway_s": "headway s"}


def show_count(result: "Count", json: bool) -> None:
    notice(*result.notices)
    if json:
        print_json(result.as_json())
    else:
        print_count(result)


def print_count(result: "Count") -> None:
    from tallycam.traffic.exports import tables

    hidden = {"end"} | (set() if result.corrections else {"raw_total"})
    for table in (tables.totals(result), tables.turns(result), tables.zones(result)):
        rows = [row for row in table.rows if table.header[0] != "from" or any(row[-3:-1])]
        filled = (index for index in range(len(table.header)) if any(row[index] not in (None, "") for row in rows))
        if columns := [index for index in filled if table.header[index] not in hidden]:
            header = [_HEADERS.get(table.header[index], table.header[index].replace("_", " ")) for index in columns]
            print_table(header, [[row[index] for index in columns] for row in rows])
            say("")
    if result.unmatched_share is not None:
        say(f"Fit no movement: {result.unmatched_share:.0%} of the motor vehicles that crossed a leg")
    say(f"{result.duration_s:.1f} s of video, detector {result.detector}")
    for path in result.videos:
        say(f"Video: {path}")
    if result.files:
        say(f"Report: {result.files[0]}, with {', '.join(path.name for path in result.files[1:])}")
