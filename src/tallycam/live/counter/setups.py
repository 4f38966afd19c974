"""What a traffic camera counts by. It is stored beside the counts, which outlive any change to it."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from sqlalchemy import select

from tallycam.boxes import Pixels, Region
from tallycam.errors import TallycamError
from tallycam.live.config_schema import Camera
from tallycam.media.frame import Frame, resized
from tallycam.media.photo import read_photo
from tallycam.store.camera_tables import setups
from tallycam.store.rows import add_row
from tallycam.store.site import Site
from tallycam.store.templates import as_jpeg
from tallycam.traffic.footage.bearings import Bearings
from tallycam.traffic.footage.registration import thumbnail
from tallycam.traffic.scene import Line, Scene
from tallycam.traffic.scene_file import parse_scene, read_scene_text


@dataclass(frozen=True)
class Drawing:
    """In plain values."""

    source: str  # without its password
    rotate: int
    lines: list[str]
    scene_path: str | None
    scene_text: str | None

    @classmethod
    def of(cls, camera: Camera, folder: Path) -> Self:
        path = (folder / camera.scene).absolute() if camera.scene else None
        scene = (str(path), read_scene_text(path)) if path else (None, None)
        return cls(camera.shown_source, camera.rotate, list(camera.lines), *scene)

    @cached_property
    def scene(self) -> Scene:
        scene = Scene() if self.scene_text is None else parse_scene(self.scene_text, Path(str(self.scene_path)))
        scene = replace(scene, lines=(*scene.lines, *map(Line.parse, self.lines)))
        if len({line.name for line in scene.lines}) < len(scene.lines):
            raise TallycamError("Two of its lines have the same name.")
        if scene.is_empty:
            raise TallycamError("Its scene has nothing to count; add [[lines]], [[legs]] or [[zones]].")
        return scene


@dataclass(frozen=True)
class Setup:
    id: int
    scene: Scene
    bounds: Region  # If the camera later sends another size, its frames are brought to this one.
    thumbnail: Pixels  # the view that the scene fits

    @cached_property
    def bearings(self) -> Bearings:
        return Bearings(self.thumbnail, self.bounds, search=True)


def find_setup(site: Site, camera: str, drawing: Drawing, frame: Frame) -> Setup:
    """The camera's latest if that has this drawing, or else a new one."""
    scene, bounds = drawing.scene, frame.bounds
    with site.reading() as db:
        row = db.execute(select(setups).filter_by(camera=camera).order_by(setups.c.id.desc()).limit(1)).first()
    if row and row.drawing == asdict(drawing):
        view = np.asarray(cv2.imdecode(np.frombuffer(row.thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE))
        return Setup(row.id, scene, Region(0, 0, row.width, row.height), view)
    if shape := scene.outside(bounds):
        raise TallycamError(f"The {shape} is outside the picture, which is {bounds.width} x {bounds.height} pixels.")
    if scene.reference:
        frame = Frame(resized(read_photo(scene.reference).frame.pixels, bounds.width, bounds.height))
    view = thumbnail(frame)
    columns = {"width": bounds.width, "height": bounds.height, "thumbnail": as_jpeg(view, 95)}
    with site.writing() as db:
        return Setup(add_row(db, setups, camera=camera, drawing=asdict(drawing), **columns), scene, bounds, view)
