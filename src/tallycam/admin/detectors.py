"""The detectors of road users that a browser may choose. It never names a path on the server."""

from pathlib import Path

from tallycam.errors import TallycamError
from tallycam.learn.rcnn.model import METHODS as RCNNS
from tallycam.learn.rcnn.model import site_model_path
from tallycam.objects.methods import DETECTORS


def list_site_detectors(site_folder: Path) -> list[str]:
    """The built-in detectors, except R-CNNs that the site has not trained, and the ONNX files in its detectors/."""
    built_in_names = [
        name for name in DETECTORS.factories if name not in RCNNS or site_model_path(site_folder, name, False).is_file()
    ]
    return [*built_in_names, *sorted(f"detectors/{path.name}" for path in site_folder.glob("detectors/[!.]*.onnx"))]


def check_site_detector(choice: str | None, site_folder: Path) -> None:
    if choice not in (None, *(detectors := list_site_detectors(site_folder))):
        raise TallycamError(f"Choose a detector from: {', '.join(detectors)}.")


def resolve_site_detector(choice: str | None, site_folder: Path) -> str | None:
    return choice if choice is None or choice in DETECTORS.factories else str(site_folder / choice)
