"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option


def _use_site(folder: Path | None) -> None:
    """Through the environment, the option works both before and after the command's name."""
    if folder:
        os.environ["TALLYCAM_SITE"] = str(folder)


Site = Annotated[
    Path | None,
    Option("--site", metavar="FOLDER", callback=_use_site, help="The site's folder, in place of TALLYCAM_SITE."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Device = Annotated[str, Option(metavar="NAME", help="The OpenVINO device, such as CPU, GPU or NPU.")]
FaceDetector = Annotated[str | None, Option("--detector", metavar="NAME", help="yunet (first choice) or mtcnn.")]
Recogniser = Annotated[
    str | None, Option(metavar="NAME", help="sface (first choice), mobilefacenet, siamese or dlib-resnet.")
]
RoadDetector = Annotated[
    str | None,
    Option(
        "--detector",
        metavar="NAME_OR_FILE",
        help="yolox-nano (first choice), yolox-tiny, yolox-s, yolov5n, yolov5s, detr, motion, or a YOLO ONNX file.",
    ),
]
