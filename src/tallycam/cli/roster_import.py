"""Importing a roster at the terminal, from a file or from Moodle: its questions, and printing what it did."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tallycam.cli.imports import print_changes_as_json, print_lists
from tallycam.cli.terminal import confirm, is_interactive, print_line, print_notice
from tallycam.errors import TallycamError

if TYPE_CHECKING:
    from tallycam.attendance.rosters.changes import RosterChanges
    from tallycam.tabular.table import Reading


def run_roster_import(
    job: Callable[..., "RosterChanges"],
    reading: "Reading",
    *,
    drop: bool | None,
    dry_run: bool,
    expect: str | None,
    json: bool,
) -> None:
    from tallycam.attendance.rosters.changes import describe_questions

    if not dry_run and is_interactive():
        reading, drop, expect = _ask_questions(job, reading, drop, expect)
    changes = job(reading=reading, drop=drop, dry_run=dry_run, expect=expect)
    print_notice(*changes.notices, *[describe_questions(changes.questions)] * bool(changes.questions))
    if json:
        print_changes_as_json(changes, dry_run)
    else:
        _print_changes(changes, dry_run)


def _ask_questions(
    job: Callable[..., "RosterChanges"], reading: "Reading", drop: bool | None, expect: str | None
) -> tuple["Reading", bool | None, str | None]:
    """Ask about unknown statuses and about dropping people. Return `reading`, `drop` and `expect` with the answers."""
    from tallycam.text import short_list

    preview = job(reading=reading, drop=True, dry_run=True, expect=expect)
    if preview.questions:
        include, exclude = list(reading.include), list(reading.exclude)
        for question in preview.questions:
            text = f"Are those with the {question.column} {question.value!r} current students?"
            (include if confirm(f"{text} {short_list(question.people)}") else exclude).append(question.value)
        reading, expect = replace(reading, include=include, exclude=exclude), None
        preview = job(reading=reading, drop=True, dry_run=True)
    if drop is None and preview.dropped:
        leavers = "".join(f"  {member}\n" for member in preview.seats(preview.dropped, "from"))
        drop, expect = confirm(f"The roster leaves out:\n{leavers}Drop them? Their marks stay."), preview.preview
        if not drop and not confirm("Import the rest, and keep them on?"):
            raise TallycamError("Nothing was imported.")
    return reading, drop, expect


def _print_changes(changes: "RosterChanges", dry_run: bool) -> None:
    from tallycam.tabular.skipped import group_by_reason

    new = changes.added | {"people": list(map(changes.person, changes.added["people"]))}
    groups = {f"New {kind}": codes for kind, codes in new.items()} | {
        "Changed": [f"{changes.person(code)}: {how}" for code, how in changes.changed],
        "Joining": changes.seats(changes.joined, "on"),
        "Dropped": changes.seats(changes.dropped, "from"),
        "Not listed, but kept on (--yes drops them)": changes.seats(changes.kept, "on"),
    }
    groups |= {f"Skipped, because {reason}": rows for reason, rows in group_by_reason(changes.skipped).items()}
    print_lists(groups, whole=dry_run)
    if not (any(changes.added.values()) or changes.changed or changes.joined or changes.dropped):
        print_line("Nothing to change.")
    elif dry_run:
        print_line(f"This was a dry run: nothing was changed. To import exactly this, add --expect {changes.preview}.")
    else:
        print_line("Imported.")
