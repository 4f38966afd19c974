"""A drawn class to try a roll call on: its roster, its portraits and a photo of its room."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tallycam.files import atomic_write
from tallycam.output.pictures import save_picture
from tallycam.tools.drawn_faces import DrawnFace

# Drawings resemble each other more than people do. These seeds give friendly faces that are little alike.
_SEEDS = (507, 458, 522, 436, 97, 534, 141, 405, 627, 358)
_NAMES = ("Alex", "Charlie", "Dana", "Eli", "Jo", "Kim", "Noor", "Remy", "Robin", "Sam")
STUDENTS = {f"sample-{number:02}": f"{name} Sample" for number, name in enumerate(_NAMES, start=1)}  # names, by id
_ABSENT = ("Eli Sample", "Robin Sample")
_PORTRAIT_PX, _ROOM_PX = 400, (1600, 900)
_ROWS = ((150, 270), (430, 330))  # each row's top and the size of its students, from the back
_WALL, _FLOOR, _DESK, _DESK_EDGE = (226, 222, 210), (176, 168, 154), (198, 158, 110), (150, 112, 72)


@dataclass(frozen=True)
class DrawnClass:
    roster: Path
    portraits: Path
    photo: Path
    present: list[str]
    absent: list[str]


def draw_class(folder: Path) -> DrawnClass:
    faces = dict(zip(STUDENTS, map(DrawnFace.from_seed, _SEEDS), strict=True))
    absent = [person for person, name in STUDENTS.items() if name in _ABSENT]
    present = [person for person in STUDENTS if person not in absent]
    with atomic_write(folder / "roster.csv") as draft:
        draft.write_text("id,name\n" + "".join(f"{person},{name}\n" for person, name in STUDENTS.items()))
    for person, face in faces.items():
        portrait = Image.new("RGB", (_PORTRAIT_PX,) * 2, (214, 224, 234))
        _paste(portrait, face.draw(_PORTRAIT_PX), 0, 0)
        _save(portrait, folder / "portraits" / f"{person}.jpg")
    _save(_draw_room([faces[person] for person in present]), folder / "room.jpg")
    return DrawnClass(folder / "roster.csv", folder / "portraits", folder / "room.jpg", present, absent)


def _draw_room(faces: list[DrawnFace]) -> Image.Image:
    room, (width, height) = Image.new("RGB", _ROOM_PX, _WALL), _ROOM_PX
    pen = ImageDraw.Draw(room)
    pen.rectangle((0, 0.55 * height, width, height), _FLOOR)
    for left in range(130, width, 480):
        pen.rectangle((left, 40, left + 380, 250), (196, 222, 238), (250, 250, 248), 10)
    for row, (top, size_px) in enumerate(_ROWS):
        seated = faces[row :: len(_ROWS)]
        for seat, face in enumerate(seated):
            left = round(width / 2 + (seat - (len(seated) - 1) / 2) * 1.12 * size_px - size_px / 2)
            _paste(room, face.draw(size_px), left, top)
        desk = (width / 2 - 2.35 * size_px, top + size_px, width / 2 + 2.35 * size_px, top + 1.4 * size_px)
        pen.rectangle(desk, _DESK, _DESK_EDGE, 4)
    return room


def _paste(picture: Image.Image, part: Image.Image, left: int, top: int) -> None:
    picture.paste(part, (left, top), part)


def _save(picture: Image.Image, path: Path) -> None:
    save_picture(np.ascontiguousarray(np.array(picture)[..., ::-1]), path)
