"""People for fitting and for measuring face scores: each photo as a portrait, and as it looks from across a room."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from tallycam.boxes import centres
from tallycam.errors import FileError
from tallycam.faces.methods import FACE_DETECTORS, RECOGNISERS
from tallycam.faces.portrait import read_portrait
from tallycam.faces.tracks import FaceTracker
from tallycam.faces.view import FaceSample
from tallycam.media.frame import Frame, rescale
from tallycam.media.photo import Photo, read_photo
from tests.support.datasets import classes, data_folder, read_csv

FACE_HEIGHTS_PX = (28, 80)
_COLUMNS, _ROWS, _SEAT_PX, _WALL = 8, 5, 160, 110
_GROUPS = {"East Asian": "East and Southeast Asian", "Southeast Asian": "East and Southeast Asian"}


@dataclass(frozen=True)
class People:
    """A row for each photo. `near` and `far` are aligned crops, or one recogniser's templates of them."""

    labels: np.ndarray  # a dict of what the data set says
    near: np.ndarray
    far: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray | slice) -> "People":
        return People(self.labels[rows], self.near[rows], self.far[rows])

    def __add__(self, other: "People") -> "People":
        return People(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def column(self, name: str) -> np.ndarray:
        return np.array([label[name] for label in self.labels])

    def by(self, *columns: str) -> Iterator[tuple[str, "People"]]:
        keys = np.array([", ".join(label[name] for name in columns) for label in self.labels])
        return ((str(key), self[keys == key]) for key in np.unique(keys))


@cache
def finder():
    return FACE_DETECTORS.make("yunet", "CPU")


def as_photo(pixels: np.ndarray) -> Photo:
    return Photo(Path("photo.jpg"), Frame(cv2.imdecode(cv2.imencode(".jpg", pixels)[1], cv2.IMREAD_COLOR)))


def main_view(pixels: np.ndarray) -> FaceSample | None:
    try:
        return read_portrait(Photo(Path("photo.png"), Frame(pixels)), finder()).views[0]
    except FileError:
        return None


def room_of(seated: Sequence[tuple[np.ndarray, FaceSample]], heights_px: Sequence[float]) -> np.ndarray:
    """Up to 40 people in rows of 8, each cut from a photo and scaled so that the face has its height."""
    wall, half = np.full((_ROWS * _SEAT_PX, _COLUMNS * _SEAT_PX, 3), _WALL, np.uint8), _SEAT_PX // 2
    for seat, ((pixels, view), height_px) in enumerate(zip(seated, heights_px, strict=True)):
        scale, reach = height_px / view.height_px, min(half, int(0.95 * height_px))
        small = cv2.copyMakeBorder(rescale(pixels, scale), *[half] * 4, cv2.BORDER_CONSTANT, value=(_WALL,) * 3)
        left, top = (centres(view.xyxy) * scale + half - reach).round().astype(int)
        y, x = (_SEAT_PX * place + half - reach for place in divmod(seat, _COLUMNS))
        wall[y : y + 2 * reach, x : x + 2 * reach] = small[top : top + 2 * reach, left : left + 2 * reach]
    return wall


def random_heights(count: int, random: np.random.Generator, limits_px=FACE_HEIGHTS_PX) -> np.ndarray:
    return np.exp(random.uniform(*np.log(limits_px), count))


def _cropped(photos: dict[Path, dict], heights_px=FACE_HEIGHTS_PX, blurred: bool = False) -> People:
    """Photos whose face is not found at both sizes are left out."""
    random, rows, paths = np.random.default_rng(0), [], list(photos)
    for start in range(0, len(paths), _COLUMNS * _ROWS):
        seated, labels = [], []
        for path in paths[start : start + _COLUMNS * _ROWS]:
            pixels = read_photo(path).frame.pixels
            pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(2, 7)) if blurred else pixels
            if view := main_view(pixels):
                seated.append((pixels, view))
                labels.append(photos[path] | {"path": path})
        far, room = {}, room_of(seated, random_heights(len(seated), random, heights_px))
        for view in sorted(
            (found.views[0] for found in FaceTracker(as_photo(room), finder())), key=lambda v: v.height_px
        ):
            (column, row), within = np.divmod(centres(view.xyxy), _SEAT_PX)
            if np.abs(within - _SEAT_PX / 2).max() < view.height_px / 3:
                far[int(row * _COLUMNS + column)] = view.crop
        rows += [(labels[seat], seated[seat][1].crop, far[seat]) for seat in range(len(seated)) if seat in far]
    return People(*map(np.array, zip(*rows, strict=True)))


def varied_folder() -> Path:
    return data_folder().with_name("varied")


def _fairface(half: int) -> dict[Path, dict]:
    """Half of the people, by a hash of the file's name. Their cohort is how a class might be made up."""
    photos = {}
    for row in read_csv(varied_folder() / "fairface/labels.csv"):
        if zlib.crc32(row["file"].encode()) % 2 == half:
            group = _GROUPS.get(row["group"], row["group"].replace("_", " or "))
            cohort = {"3-9": "Children, 3 to 9", "30-39": "Adults, 30 to 39"}.get(row["age"], f"{group}, 10 to 29")
            photos[varied_folder() / "fairface/images" / row["file"]] = row | {"cohort": cohort}
    return photos


def lfw_photos(least: int, most: int = 1000) -> dict[Path, dict]:
    """Of the people who have so many photos."""
    paths = sorted(data_folder().glob("lfw/images/*/*.jpg"))
    counts = Counter(path.parent.name for path in paths)
    return {path: {"name": path.parent.name} for path in paths if least <= counts[path.parent.name] <= most}


def _lfw_for_fitting() -> dict[Path, dict]:
    scored = set().union(*(room.lfw_names for room in classes()))
    return {path: label for path, label in lfw_photos(1, 1).items() if label["name"] not in scored}


def _london(expression: str) -> People:
    folder = varied_folder() / "london"
    return _cropped(
        {folder / expression / f"{row['face_id']}.jpg": row for row in read_csv(folder / "people.csv")}, (40, 40)
    )


# Nobody in a set for fitting is in any other set, or in the composed classes.
_SETS = {
    "fairface-fit": lambda: _cropped(_fairface(0)),
    "lfw-fit": lambda: _cropped(_lfw_for_fitting()),
    "blurred-fit": lambda: _cropped(dict(list(_lfw_for_fitting().items())[::3]), blurred=True),
    "fairface": lambda: _cropped(_fairface(1)),
    "lfw": lambda: _cropped({path: label for path, label in lfw_photos(2).items() if _is_first_or_second(path)}),
    "london-neutral": lambda: _london("neutral"),
    "london-smiling": lambda: _london("smiling"),
}


def _is_first_or_second(path: Path) -> bool:
    return path in sorted(path.parent.iterdir())[:2]


@cache
def crops(name: str) -> People:
    return _SETS[name]()


@cache
def templates(name: str, recogniser: str) -> People:
    people, method = crops(name), RECOGNISERS.make(recogniser, "CPU")
    return People(people.labels, method.portrait_templates(people.near), method.templates(people.far))
