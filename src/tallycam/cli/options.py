"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Context, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

_SITE_HELP = "The site's folder, in place of TALLYCAM_SITE."


def _resolve_site(context: Context, folder: Path | None) -> Path | None:
    """The option may also come before the command's name, and the root command then keeps it in the context."""
    return folder.expanduser() if folder else cast(Path | None, context.obj)


class CommandWithoutSite(TyperCommand):
    """A command that uses no site. It accepts --site anyway, so that a script can give it to every command."""

    def __init__(self, *, params: list[Any], **settings: Any) -> None:
        super().__init__(params=[*params, _build_ignored_site_option()], **settings)


def _build_ignored_site_option() -> Any:
    """Typer builds an option only from a function's signature."""
    template = Typer(add_completion=False)

    @template.command()
    def accept(
        site: Annotated[Path | None, Option(metavar="FOLDER", expose_value=False, help=_SITE_HELP)] = None,
    ) -> None:
        pass

    return get_command(template).params[0]


SiteOption = Annotated[Path | None, Option("--site", metavar="FOLDER", callback=_resolve_site, help=_SITE_HELP)]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Device = Annotated[str, Option(metavar="NAME", help="The OpenVINO device, such as CPU, GPU or NPU.")]
FaceDetectorOption = Annotated[
    str | None,
    Option(
        "--detector",
        metavar="NAME_OR_FILE",
        help="yunet (first choice), mtcnn, haar, or a trained rcnn or faster-rcnn. skin+NAME looks only near skin.",
    ),
]
RecogniserOption = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="sface (first choice), mobilefacenet, siamese, siamese-triplet, siamese-arcface, dlib-resnet, lbph, "
        "eigenfaces, fisherfaces or sift.",
    ),
]
RoadDetectorOption = Annotated[
    str | None,
    Option(
        "--detector",
        metavar="NAME_OR_FILE",
        help="intel-2004 (first choice), yolox-nano, yolox-tiny, yolox-s, yolov5n, yolov5s, detr, motion, a taught "
        "model, a YOLO ONNX file, or a trained rcnn or faster-rcnn.",
    ),
]

By = Annotated[str | None, Option(metavar="NAME", help="Who is acting, for the log; by default your login name.")]
Yes = Annotated[bool, Option("--yes", help="Do not ask.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")]
Person = Annotated[str, Argument(metavar="ID", help="The person's id.")]
People = Annotated[list[str], Argument(metavar="ID...", help="The people's ids.")]
Course = Annotated[str, Option(metavar="CODE", help="The course.")]
AnyCourse = Annotated[str | None, Option("--course", metavar="CODE", help="Only this course.")]
At = Annotated[str, Option(metavar="ISO_TIME", help="A time near the lesson, its day alone, or `now`.")]
AnyAt = Annotated[str | None, Option("--at", metavar="ISO_TIME", help="Only the lesson near this time.")]
Group = Annotated[str | None, Option("--group", metavar="NAME", help="The lesson's group, if several meet at once.")]
ForGroup = Annotated[str | None, Option("--group", metavar="NAME", help="For this group only.")]
From = Annotated[str | None, Option("--from", metavar="DAY", help="The first day, such as 2027-03-01.")]
To = Annotated[str | None, Option("--to", metavar="DAY", help="The last day.")]
Note = Annotated[str | None, Option(metavar="TEXT", help="The reason, for the record.")]
Campus = Annotated[str | None, Option(metavar="NAME", help="The campus.")]
ReportFile = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Write a .html, .xlsx, .csv or .json file instead of printing.")
]
GivenBy = Annotated[str | None, Option(metavar="NAME", help="The guardian who gave consent, if not the person.")]
GivenOn = Annotated[str | None, Option(metavar="DAY", help="When consent was given, if not today.")]
Until = Annotated[str | None, Option(metavar="DAY", help="Its last day; by default as the setting consent-days says.")]
Learning = Annotated[
    bool | None,
    Option(help="Whether their lessons may add templates. By default they may, unless the person has said no before."),
]
Purpose = Annotated[
    str | None,
    Option(metavar="TEXT", help="What it is for: attendance, doors, both, or the form's words on attendance."),
]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="MEANING=HEADER", help="Name a column, such as id=Matrikel.")
]
SheetName = Annotated[str | None, Option("--sheet", metavar="NAME", help="The workbook's sheet.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="A CSV file's encoding if not UTF-8, such as cp1252.")]
RollCallNumber = Annotated[int, Argument(metavar="ROLL_CALL", help="The roll call's number.")]
Room = Annotated[str | None, Option(metavar="NAME", help="The room.")]
RoomCampus = Annotated[str | None, Option("--campus", metavar="NAME", help="The campus, if not the course's.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="Such as Lecture or Lab.")]
Minutes = Annotated[int, Option(metavar="N", help="How long it lasts.")]
NewMinutes = Annotated[int | None, Option("--minutes", metavar="N", help="How long it lasts.")]
Photos = Annotated[list[Path], Argument(help="Photos, or folders of them.")]
AnnotatedCopy = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Draw on a copy of each photo, numbered if several.")
]
Association = Annotated[
    str | None,
    Option(
        metavar="NAME", help="How boxes are matched to tracks: optimal or fuzzy. The default depends on the detector."
    ),
]
CAMERAS_FILE_HELP = "The cameras' file; by default cameras.toml in the site."
