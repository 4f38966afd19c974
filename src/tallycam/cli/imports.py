"""What the imports of rosters and timetables share: their preview, and printing what they did."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated

from typer import Option

from tallycam.cli.terminal import print_line

Expect = Annotated[str | None, Option(metavar="PREVIEW", help="Import only if the result is what this dry run showed.")]
_MAX_LINES = 50  # of each list, unless it is a preview


def print_lists(groups: Mapping[str, Sequence[str]], *, whole: bool) -> None:
    for title, items in groups.items():
        if items:
            lines = list(items if whole else items[:_MAX_LINES])
            if hidden_count := len(items) - len(lines):
                lines.append(f"and {hidden_count:,} more, which --dry-run and --json list")
            print_line("\n  ".join([f"{title} ({len(items):,}):", *lines]))


def print_changes_as_json(changes: object, dry_run: bool) -> None:
    print(json.dumps(vars(changes) | {"dry_run": dry_run}, default=vars))
