"""Reading a table of photos with one of two labels each."""

from pathlib import Path

from tallycam.errors import FileError
from tallycam.evaluation.labels.files import IMAGE_COLUMN, default_image_folder, image_path
from tallycam.tabular.table import Reading, read_table
from tallycam.text import short_list

MIN_PHOTOS_PER_LABEL = 5


def read_gender_labels(path: Path, images: Path | None = None, encoding: str | None = None) -> dict[Path, str]:
    """Read each photo's label, in lower case. The table must use exactly two labels."""
    table = read_table(path, IMAGE_COLUMN | {"label": ["label gender sex class"]}, Reading(encoding=encoding))
    if "label" not in table.columns:
        raise FileError(path, "needs the columns image and label")
    folder, labels = images or default_image_folder(path), dict[Path, str]()
    for number, row in table.rows():
        if not (row["id"] and row["label"]):
            raise table.error(number, "needs an image and a label")
        if labels.setdefault(image_path(folder, row["id"]), row["label"].lower()) != row["label"].lower():
            raise table.error(number, f"gives {row['id']} another label than an earlier line")
    if len(distinct_labels := sorted(set(labels.values()))) != 2:
        raise FileError(path, f"must use exactly two labels, but has: {short_list(distinct_labels) or 'none'}")
    return labels
