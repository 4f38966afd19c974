"""The annotated pictures of a roll call."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tallycam.attendance.matching import Match
from tallycam.boxes import Floats, Pixels
from tallycam.faces.crowd import Face
from tallycam.faces.sightings import Still
from tallycam.files import check_output, numbered
from tallycam.media.frame import scaled
from tallycam.output import pictures
from tallycam.output.pictures import AMBER, GREEN, GREY, Label

_MAX_SIDE_PX = 4096


class RollPictures:
    """Keeps a picture of each source until the names are known. Without an `out`, it keeps nothing."""

    def __init__(self, out: Path | None, inputs: Sequence[Path]) -> None:
        self._out = out
        self._inputs = list(inputs)
        self._kept: list[tuple[Pixels, dict[int | None, Floats]]] = []
        if out:
            pictures.check_format(out)
            check_output(out, inputs)

    def add(self, path: Path, still: Still) -> None:
        self._inputs.append(path)
        if self._out and still.boxes:
            scale = min(1, _MAX_SIDE_PX / max(still.pixels.shape))
            boxes = {sighting.face_index: box * scale for sighting, box in still.boxes.items()}
            self._kept.append((scaled(still.pixels, scale), boxes))

    def write(self, matches: Sequence[Match], faces: Sequence[Face], people: Sequence[str]) -> list[Path]:
        """One picture goes to `out`; several are numbered after it."""
        if self._out is None:
            return []
        by_face: dict[int, list[Match]] = defaultdict(list)
        for one in matches:
            by_face[one.face].append(one)

        def label(index: int, box: Floats) -> Label:
            names = " or ".join(people[one.person] for one in by_face[index])
            if not names:
                return Label(box, "unknown" if faces[index].readable else "unreadable", GREY)
            return (
                Label(box, names, GREEN) if by_face[index][0].outcome == "present" else Label(box, f"{names}?", AMBER)
            )

        paths = numbered(self._out, len(self._kept))
        for path, (pixels, boxes) in zip(paths, self._kept, strict=True):
            check_output(path, self._inputs)
            labels = [label(index, box) for index, box in boxes.items() if index is not None]
            pictures.save(pictures.annotated(pixels, labels), path)
        return paths
