"""A traffic camera's lines, scene and view. They are stored with the counts, which stay readable after a change."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from sqlalchemy import select

from tallycam.boxes import Pixels, Region
from tallycam.errors import TallycamError
from tallycam.live.config_schema import Camera
from tallycam.media.frame import Frame, resize
from tallycam.media.photo import read_photo
from tallycam.messages import Hint, Message
from tallycam.store.camera_tables import setups
from tallycam.store.rows import add_row
from tallycam.store.site import Site
from tallycam.store.templates import encode_jpeg
from tallycam.traffic.scene.file import build_scene, read_scene_text
from tallycam.traffic.scene.scene import Scene
from tallycam.traffic.tracks.registration import make_thumbnail
from tallycam.traffic.tracks.stabilise import Stabiliser


@dataclass(frozen=True)
class CounterDefinition:
    """A camera's source, lines and scene, as stored in the `drawing` column."""

    source: str  # without its password
    rotate: int
    lines: list[str]
    scene_path: str | None
    scene_text: str | None

    @classmethod
    def from_camera(cls, camera: Camera, folder: Path) -> Self:
        path = (folder / camera.scene).absolute() if camera.scene else None
        scene = (str(path), read_scene_text(path)) if path else (None, None)
        return cls(camera.shown_source, camera.rotate, list(camera.lines), *scene)

    @cached_property
    def scene(self) -> Scene:
        scene = build_scene(self.scene_text, self.scene_path, self.lines)
        if len({line.name for line in scene.lines}) < len(scene.lines):
            raise TallycamError("Two of its lines have the same name.")
        if scene.is_empty:
            raise TallycamError(
                Message(
                    "Its scene has nothing to count.",
                    Hint(cli="Add [[lines]], [[legs]] or [[zones]].", web="Draw a line."),
                )
            )
        return scene


@dataclass(frozen=True)
class CounterSetup:
    id: int
    scene: Scene
    bounds: Region  # If the camera later sends another size, its frames are resized to this one.
    thumbnail: Pixels  # the view that the scene fits

    @cached_property
    def stabiliser(self) -> Stabiliser:
        return Stabiliser(self.thumbnail, self.bounds, search=True)


def find_or_add_setup(site: Site, camera: str, definition: CounterDefinition, frame: Frame) -> CounterSetup:
    """Return the camera's latest setup if it has this definition, or else add a new one."""
    scene, bounds = definition.scene, frame.bounds
    with site.reading() as db:
        row = db.execute(select(setups).filter_by(camera=camera).order_by(setups.c.id.desc()).limit(1)).first()
    if row and row.drawing == asdict(definition):
        view = np.asarray(cv2.imdecode(np.frombuffer(row.thumbnail, np.uint8), cv2.IMREAD_GRAYSCALE))
        return CounterSetup(row.id, scene, Region(0, 0, row.width, row.height), view)
    if shape := scene.find_outside(bounds):
        raise TallycamError(f"The {shape} is outside the picture, which is {bounds.width} x {bounds.height} pixels.")
    if scene.reference:
        frame = Frame(resize(read_photo(scene.reference).frame.pixels, bounds.width, bounds.height))
    view = make_thumbnail(frame)
    columns = {"width": bounds.width, "height": bounds.height, "thumbnail": encode_jpeg(view, 95)}
    with site.writing() as db:
        return CounterSetup(
            add_row(db, setups, camera=camera, drawing=asdict(definition), **columns), scene, bounds, view
        )
