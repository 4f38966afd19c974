"""The commands under `tallycam gender`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import tallycam
from tallycam.cli.detectors import locate_face_detector
from tallycam.cli.options import (
    AnnotatedCopy,
    Device,
    Encoding,
    FaceDetectorOption,
    Json,
    Photos,
    SiteOption,
)
from tallycam.cli.terminal import print_json, print_line, print_notice, run_job
from tallycam.settings import DEFAULT_DEVICE

app = Typer(
    name="gender",
    no_args_is_help=True,
    help="Guess a label from a face's looks. No guess is stored or used in attendance.",
)


@app.command("train")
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
    detector: FaceDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Train on the main face of each labelled photo."""
    recipe = tallycam.Recipe(classifier, iterations, learning_rate, hidden, kernel)
    job = partial(tallycam.train_gender, labels, out, images=images, recipe=recipe, per_label=per_label)
    result = run_job(
        partial(job, encoding=encoding, device=device), detector=locate_face_detector(detector, site), features=features
    )
    print_notice(*(f"Skipped {error.message}" for error in result.passed_over))
    if json:
        print_json({"out": str(out), "photos": result.photos})
    else:
        print_line(
            f"Wrote {out}, from {' and '.join(f'{count} {label}' for label, count in result.photos.items())} faces."
        )


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A file that `gender train` wrote.")],
    photos: Photos,
    out: AnnotatedCopy = None,
    detector: FaceDetectorOption = None,
    device: Device = DEFAULT_DEVICE,
    site: SiteOption = None,
    json: Json = False,
) -> None:
    """Guess a label for each photo's main face."""
    guesses = run_job(
        partial(tallycam.predict_gender, model, photos, out=out, device=device),
        detector=locate_face_detector(detector, site),
    )
    if json:
        print_json([asdict(guess) for guess in guesses])
        return
    for guess in guesses:
        print_line(f"{guess.file}: {guess.label or guess.reason}")
