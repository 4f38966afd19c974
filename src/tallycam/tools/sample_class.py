"""A class composed from the ORL faces (AT&T Laboratories Cambridge), which arrive in a package."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tallycam.media.photo import read_photo
from tallycam.nets import assets
from tallycam.output.pictures import save_picture

_INTACT_BYTES = 10_318  # The package's other copies had their line ends converted, which shifts the pixels.
_PRESENT, _ABSENT, _STRANGERS = 6, 2, 2
_COLUMNS, _SEAT_PX = 4, 200


@dataclass(frozen=True)
class SampleClass:
    portraits: Path
    photo: Path
    present: list[str]
    absent: list[str]
    strangers: int


def list_orl_people() -> dict[str, list[Path]]:
    """The people of whom all ten photos are intact."""
    folders = sorted(assets.fetch(assets.find_assets("orl-faces")[0]).glob("s*"))
    intact = {
        folder.name: [f for f in sorted(folder.glob("*.pgm")) if f.stat().st_size == _INTACT_BYTES]
        for folder in folders
    }
    return {f"orl-{name}": files for name, files in intact.items() if len(files) == 10}


def compose_class(folder: Path) -> SampleClass:
    """Write a portrait for each person on the roster, and a class photo made of other pictures of them."""
    people = list_orl_people()
    names = list(people)
    present, absent = names[:_PRESENT], names[_PRESENT : _PRESENT + _ABSENT]
    in_photo = sorted(present + names[-_STRANGERS:], key=lambda name: name[::-1])
    for name in present + absent:
        save_picture(read_photo(people[name][0]).frame.pixels, folder / "portraits" / f"{name}.png")
    room = np.full((-(-len(in_photo) // _COLUMNS) * _SEAT_PX, _COLUMNS * _SEAT_PX, 3), 70, np.uint8)
    for seat, name in enumerate(in_photo):
        face = read_photo(people[name][1]).frame.pixels
        top, left = seat // _COLUMNS * _SEAT_PX + 44, seat % _COLUMNS * _SEAT_PX + 54
        room[top : top + face.shape[0], left : left + face.shape[1]] = face
    save_picture(room, folder / "class.png")
    return SampleClass(folder / "portraits", folder / "class.png", present, absent, _STRANGERS)
