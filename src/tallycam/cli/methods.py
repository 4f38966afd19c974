"""Commands for training and comparing methods."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.options import Device, Encoding, FaceDetector, Json, Person, Recogniser, Site
from tallycam.cli.terminal import print_json, print_line, print_notice, print_table, run_job
from tallycam.settings import DEFAULT_DEVICE

if TYPE_CHECKING:
    from tallycam.evaluation.compare.report import MethodComparison

app = Typer()
gender = Typer(
    no_args_is_help=True, help="Guess a label from a face's looks. No guess is stored or used in attendance."
)
rcnn = Typer(no_args_is_help=True, help="Train a two-stage detector on your own labelled boxes.")
app.add_typer(gender, name="gender")
app.add_typer(rcnn, name="rcnn")

Photos = Annotated[list[Path], Argument(help="Photos, or folders of them.")]
Drawn = Annotated[
    Path | None, Option("--out", metavar="FILE", help="Draw on a copy of each photo, numbered if several.")
]


@app.command()
def compare(
    folder: Annotated[Path, Argument(help="Labelled data, or a subfolder of photos for each person.")],
    quick: Annotated[bool, Option("--quick", help="Use small samples.")] = False,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Only this method; repeat for more.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML report.")] = Path("tallycam-compare.html"),
    budget: Annotated[
        float | None, Option(metavar="RATE", help="Name the most accurate pipeline at so many frames a second.")
    ] = None,
    faces: Annotated[int, Option(metavar="N", help="The faces in each frame, for --budget.")] = 1,
    watts: Annotated[float | None, Option(metavar="W", help="What this machine draws at work.")] = None,
    kwh_price: Annotated[float | None, Option(metavar="PRICE", help="The price of a kilowatt-hour.")] = None,
    hour_price: Annotated[float | None, Option(metavar="PRICE", help="The price of an hour of this machine.")] = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Measure every method's accuracy and cost, on this machine and your data."""
    options = {"quick": quick, "methods": method or (), "out": out, "budget": budget, "faces": faces, "device": device}
    result = run_job(partial(tallycam.compare, folder, prices=tallycam.Prices(watts, kwh_price, hour_price), **options))  # type: ignore[arg-type]
    print_notice(*result.notices)
    if json:
        print_notice(*result.advice, f"Wrote {out}.")
        print_json(result.as_json())
    else:
        _print_comparison(result)
        print_line(f"Wrote {out}.")


def _print_comparison(result: "MethodComparison") -> None:
    from tallycam.evaluation.compare.report import LEGEND

    print_line(f"{result.machine}\n{LEGEND}\n")
    for section in result.sections:
        print_line("\n".join([section.title.upper(), *section.notes, ""]))
        print_table(section.scores.header, section.scores.rows)
        if section.conditions.rows:
            print_line(f"\n{section.conditions_title}:")
            print_table(section.conditions.header, section.conditions.rows)
        print_line("")
    if result.not_measured.rows:
        print_table(result.not_measured.header, result.not_measured.rows)
        print_line("")
    for line in result.advice:
        print_line(line)


@app.command()
def cluster(
    photos: Photos,
    out: Annotated[Path | None, Option(metavar="FOLDER", help="Copy each person's photos into a subfolder.")] = None,
    everyone: Annotated[bool, Option("--everyone", help="Use all faces in the foreground, not the main one.")] = False,
    detector: FaceDetector = None,
    recogniser: Recogniser = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Group unsorted photos by person."""
    job = partial(tallycam.cluster, photos, out=out, everyone=everyone, device=device)
    result = run_job(job, detector=detector, recogniser=recogniser)
    print_notice(*(f"Passed over {error.message}" for error in result.unreadable))
    if json:
        print_json(result.as_json())
        return
    for name, files in (result.people | {"No usable face": result.no_face}).items():
        if files:
            print_line("\n  ".join([f"{name} ({len(files)})", *map(str, files)]))


@app.command()
def capture(
    person: Person,
    out: Annotated[Path, Option(metavar="FOLDER", help="The photos go into a subfolder named after the id.")],
    clip: Annotated[Path | None, Argument(help="A clip of this one person, in place of the camera.")] = None,
    camera: Annotated[str, Option(metavar="DEVICE", help="The camera's number or device file.")] = "0",
    samples: Annotated[int, Option(metavar="N", help="How many photos to take.")] = 20,
    detector: FaceDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Save samples of one person's face, ready for `enroll`."""
    job = partial(tallycam.capture, person, out, clip=clip, camera=camera, samples=samples, device=device)
    paths = run_job(job, detector=detector)
    if json:
        print_json(list(map(str, paths)))
    else:
        print_line(f"Saved {len(paths)} of {samples} samples in {paths[0].parent}.")


@app.command("faces")
def find_faces(
    photos: Photos,
    out: Drawn = None,
    detector: FaceDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """List the faces and eyes that a detector finds."""
    faces, failures = run_job(partial(tallycam.find_faces, photos, out=out, device=device), detector=detector)
    print_notice(*(f"Passed over {error.message}" for error in failures))
    if json:
        print_json([asdict(face) for face in faces])
    else:
        rows = [[face.file, *face.box, face.score, len(face.eyes)] for face in faces]
        print_table(["File", "Left", "Top", "Right", "Bottom", "Score", "Eyes"], rows)


@gender.command("train")
def train_gender(
    labels: Annotated[Path, Argument(help="A table with the columns image and label, and two labels.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The model's file.")],
    images: Annotated[Path | None, Option(metavar="FOLDER", help="The photos, if not beside the table.")] = None,
    features: Annotated[str | None, Option(metavar="NAME", help="sface (first choice), hog, or pixels.")] = None,
    classifier: Annotated[str, Option(metavar="NAME", help="bp, perceptron or svm.")] = "bp",
    iterations: Annotated[int, Option(metavar="N", help="Steps of bp; the most passes of the perceptron.")] = 1000,
    learning_rate: Annotated[float, Option(metavar="RATE", help="Of bp.")] = 0.05,
    hidden: Annotated[int, Option(metavar="N", help="The hidden units of bp.")] = 32,
    kernel: Annotated[str, Option(metavar="NAME", help="Of svm: linear or rbf.")] = "linear",
    per_label: Annotated[int | None, Option(metavar="N", min=1, help="Use only so many photos of each label.")] = None,
    encoding: Encoding = None,
    detector: FaceDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Train on the main face of each labelled photo."""
    recipe = tallycam.Recipe(classifier, iterations, learning_rate, hidden, kernel)
    job = partial(tallycam.train_gender, labels, out, images=images, recipe=recipe, per_label=per_label)
    result = run_job(partial(job, encoding=encoding, device=device), detector=detector, features=features)
    print_notice(*(f"Passed over {error.message}" for error in result.passed_over))
    if json:
        print_json({"out": str(out), "photos": result.photos})
    else:
        print_line(
            f"Wrote {out}, from {' and '.join(f'{count} {label}' for label, count in result.photos.items())} faces."
        )


@gender.command()
def predict(
    model: Annotated[Path, Argument(help="A file that `gender train` wrote.")],
    photos: Photos,
    out: Drawn = None,
    detector: FaceDetector = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Guess a label for each photo's main face."""
    guesses = run_job(partial(tallycam.predict_gender, model, photos, out=out, device=device), detector=detector)
    if json:
        print_json([asdict(guess) for guess in guesses])
        return
    for guess in guesses:
        print_line(f"{guess.file}: {guess.label or guess.reason}")


@rcnn.command("train")
def train_rcnn(
    labels: Annotated[Path, Argument(help="A folder of photos with a boxes.csv or a COCO instances.json.")],
    method: Annotated[str, Option(metavar="NAME", help="rcnn or faster-rcnn.")] = "rcnn",
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="The model's file. Without it, --detector takes the method's name.")
    ] = None,
    device: Device = DEFAULT_DEVICE,
    site: Site = None,
    json: Json = False,
) -> None:
    """Train on faces, on road users, or on both."""
    model, paths = run_job(partial(tallycam.train_rcnn, labels, out=out, method=method, device=device))
    if json:
        print_json({"out": list(map(str, paths)), "kinds": model.kinds, "photos": model.photos, "boxes": model.boxes})
    else:
        print_line(f"Trained on {model.photos} photos with {model.boxes} boxes of: {', '.join(model.kinds)}.")
        print_line(f"Use it with --detector {out or method}.")
