"""`rcnn train`: training a two-stage detector on labelled boxes."""

from os import PathLike
from pathlib import Path

from tallycam.errors import FileError
from tallycam.evaluation.labels.boxes import LABEL_FILES, read_labelled_photos
from tallycam.files import check_output
from tallycam.learn.rcnn.model import FACE, RcnnModel, site_model_path
from tallycam.learn.rcnn.training import train
from tallycam.objects.road_users import map_model_classes
from tallycam.progress import Progress, ignore_progress
from tallycam.settings import DEFAULT_DEVICE


def train_rcnn(
    labels: str | PathLike[str],
    *,
    out: str | PathLike[str] | None = None,
    method: str = "rcnn",
    site: str | PathLike[str] | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> tuple[RcnnModel, list[Path]]:
    """Train `rcnn` or `faster-rcnn`. Without `out`, the model is stored in the site, and chosen by the method's name.

    Returns the model and the paths to which it was written.
    """
    photos = read_labelled_photos(Path(labels))
    class_names = sorted({name for photo in photos for name in photo.class_name.tolist()})
    if FACE not in class_names and not map_model_classes(class_names, 0):
        raise FileError(
            Path(labels), f"labels no face and no road user, such as car or person, only: {class_names[:8]}"
        )
    if out:
        check_output(Path(out), [Path(labels), *(Path(labels, name) for name in LABEL_FILES)])
    model = train(photos, method, device, progress)
    can_detect = {True: FACE in model.kinds, False: bool(map_model_classes(model.kinds, 0))}
    paths = (
        [Path(out)]
        if out
        else [site_model_path(site, method, faces) for faces, is_trained in can_detect.items() if is_trained]
    )
    for path in paths:
        model.write(path)
    return model, paths
