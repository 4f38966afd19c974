"""The list of commands, and the group that imports a command's module only when it is used."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

from typer import Context, Exit, Option, Typer
from typer.core import TyperGroup
from typer.main import get_group

from tallycam.cli.options import SiteOption

# Each command's heading and summary in `--help`. Its code is in the module of the same name under `commands`.
COMMANDS = {
    "Getting started": {
        "demo": "Run a roll call and a traffic count on samples.",
        "doctor": "Check the processor, the models, the site and a camera.",
        "models": "List the models and samples, or fetch them.",
        "serve": "Start the web app.",
    },
    "Attendance": {
        "enroll": "Enrol people from portraits or short clips.",
        "roll": "Take the roll from photos or videos of a lesson.",
        "review": "Decide the faces that the camera was unsure of.",
        "mark": "Mark people by hand, or give them leave.",
        "mark-sheet": "Import past marks from a grid or from Moodle.",
        "leave": "List leave, end it or take it back.",
        "roll-call": "List roll calls, and undo or move one.",
        "report": "Show attendance as a table, a spreadsheet or a page.",
        "export": "Write marks for a learning management system.",
        "moodle": "Pull rosters from Moodle, and push marks to it.",
    },
    "People, courses and lessons": {
        "roster": "Import and show who takes which course.",
        "course": "List and change courses and their members.",
        "group": "List and change a course's groups, and credit visits.",
        "timetable": "Make lessons from a calendar, a spreadsheet or a weekly rule.",
        "lesson": "List, add, change, cancel and delete lessons.",
        "person": "Add, rename, merge and export people.",
        "consent": "Record, list and withdraw consent, and print its form.",
        "student": "Give students their own page, and answer their queries.",
        "forget": "Erase people: their faces, consents and marks.",
        "campus": "List campuses, set their time zones, and close them.",
        "room": "List and add rooms.",
    },
    "Traffic": {
        "count": "Count road users by line, direction and class.",
        "frame": "Save one frame, to read pixel positions from.",
        "correct": "Correct a traffic study.",
        "survey": "Set a report's project, client, logo and units.",
        "audit": "Measure a study's error against a manual count.",
        "track": "Write tracks for other tools.",
        "teach": "Teach a small, fast detector your own camera.",
        "node": "Make this machine part of a cluster.",
    },
    "Cameras that run all day": {
        "watch": "Run room, door and traffic cameras until stopped.",
        "camera": "Add, test and read those cameras.",
        "box": "Run cameras on another machine.",
    },
    "Administration": {
        "settings": "Show the register's settings, or change one.",
        "log": "List every change to the register.",
        "account": "Manage the web app's accounts.",
        "mail": "Set up and send messages to students and teachers.",
        "retention": "Erase marks after a set period.",
        "backup": "Write the site to one encrypted file.",
        "restore": "Bring back a backup.",
        "reembed": "Switch the site to another recogniser.",
    },
    "Face tools": {
        "verify": "Say whether two photos show the same person.",
        "liveness": "Say whether a face looks live.",
        "challenge": "Ask whoever is at the camera to prove they are live.",
        "faces": "List the faces and eyes that a detector finds.",
        "capture": "Save samples of one person's face.",
        "cluster": "Group unsorted photos by person.",
    },
    "Training and evaluation": {
        "compare": "Measure every method's accuracy and cost.",
        "evaluate": "Score boxes, counts or tracks against labels.",
        "rcnn": "Train a two-stage detector on your own boxes.",
        "gender": "Guess a label from a face's looks.",
    },
}
_NAMES = [name for summaries in COMMANDS.values() for name in summaries]


class _LazyCommands(Mapping[str, Any]):
    """Commands by name. Importing and building all of them would slow every start."""

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)

    def __getitem__(self, name: str) -> Any:
        if name not in _NAMES:
            raise KeyError(name)
        parent = Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
        parent.add_typer(import_module(f"tallycam.cli.commands.{name.replace('-', '_')}").app)
        return get_group(parent).commands[name]


class _RootGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _LazyCommands()
        super().__init__(**settings)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _NAMES))
        for heading, summaries in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries.items()])


app = Typer(
    cls=_RootGroup,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Start with demo. Then try enroll and roll, count, or serve.",
)


@app.callback(invoke_without_command=True)
def _root(
    context: Context,
    site: SiteOption = None,
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    """Attendance and traffic counts from an ordinary camera and an ordinary CPU."""
    if version:
        from importlib import metadata

        print(f"tallycam {metadata.version('tallycam')}")
        raise Exit
    if context.invoked_subcommand is None:
        context.fail("Missing command.")
    context.obj = site  # The default for the command's own --site.
