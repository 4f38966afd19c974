"""The commands under `tallycam group`."""

from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import At, By, Course, Group, Json, People, Person, ReportFile, SiteOption
from tallycam.cli.terminal import print_line, print_report

app = Typer(name="group", no_args_is_help=True, help="A course's lab and seminar groups, and visits between them.")

GroupName = Annotated[str, Option("--group", metavar="NAME", help="The group.")]
FirstDay = Annotated[
    str | None, Option("--from", metavar="DAY", help="When the change applies; by default after the lessons held.")
]


@app.command("list")
def list_groups(course: Course, out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """A course's groups and their members."""
    from tallycam.attendance.reports.groups import group_list

    print_report(group_list(course, site=site), out, json)


@app.command()
def add(
    course: Course,
    group: GroupName,
    people: Annotated[list[str] | None, Argument(metavar="[ID]...", help="The people's ids.")] = None,
    first_day: FirstDay = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Make a group, or add people to one. They stay in their other groups."""
    tallycam.add_to_group(course, group, people or (), first_day=first_day, by=by, site=site)
    print_line(f"In {group}: {', '.join(people)}." if people else f"Saved {group}.")


@app.command()
def move(
    people: People,
    course: Course,
    group: GroupName,
    out_of: Annotated[str | None, Option(metavar="NAME", help="The group that they leave, if unclear.")] = None,
    first_day: FirstDay = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Move people to another group. Their marks stay."""
    tallycam.move_to_group(course, group, people, out_of=out_of, first_day=first_day, by=by, site=site)
    print_line(f"Moved to {group}: {', '.join(people)}.")


@app.command()
def drop(
    people: People, course: Course, group: GroupName, first_day: FirstDay = None, by: By = None, site: SiteOption = None
) -> None:
    """Take people out of a group. They stay on the course, and their marks stay."""
    tallycam.remove_from_group(course, group, people, first_day=first_day, by=by, site=site)
    print_line(f"Dropped from {group}: {', '.join(people)}.")


@app.command()
def rename(
    name: Annotated[str, Argument(metavar="NEW_NAME", help="Its new name.")],
    course: Course,
    group: GroupName,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Give a group another name."""
    from tallycam.attendance.people.groups import rename_group

    rename_group(course, group, name, by=by, site=site)
    print_line(f"Saved {name}.")


@app.command()
def delete(course: Course, group: GroupName, by: By = None, site: SiteOption = None) -> None:
    """Delete a group that has no lessons."""
    from tallycam.attendance.people.groups import delete_group

    delete_group(course, group, by=by, site=site)
    print_line(f"Deleted {group}.")


@app.command()
def visits(course: Course, out: ReportFile = None, site: SiteOption = None, json: Json = False) -> None:
    """Who came to another group's lesson, and whether they were credited."""
    from tallycam.attendance.reports.groups import visit_list

    print_report(visit_list(course, site=site), out, json)


@app.command()
def credit(
    person: Person,
    course: Course,
    at: At,
    group: Group = None,
    instead_of: Annotated[
        str | None, Option(metavar="ISO_TIME", help="Their own lesson, if not the one in the same week.")
    ] = None,
    by: By = None,
    site: SiteOption = None,
) -> None:
    """Count a visit to another group's lesson instead of the person's own lesson."""
    own = tallycam.credit_visit(course, at, person, group=group, instead_of=instead_of, by=by, site=site)
    print_line(f"{person} is credited for {own}.")


@app.command()
def decline(
    person: Person, course: Course, at: At, group: Group = None, by: By = None, site: SiteOption = None
) -> None:
    """Give no credit for a visit, or take the credit back."""
    tallycam.decline_visit(course, at, person, group=group, by=by, site=site)
    print_line(f"{person} is not credited for that lesson.")
