"""Both jobs on samples. This is the one place that moves on to a weaker method by itself, and it says so."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from tallycam.attendance.enrolment import enroll
from tallycam.attendance.roll import roll
from tallycam.attendance.roll_call import Roll
from tallycam.errors import MissingAssetError, MissingMethodError
from tallycam.files import check_output
from tallycam.lab import classroom, street
from tallycam.nets import assets
from tallycam.progress import Progress
from tallycam.store.site import Site
from tallycam.traffic.counting import count
from tallycam.traffic.results import Count

Result = TypeVar("Result")
Tell = Callable[[str], None]


@dataclass(frozen=True)
class Shown(Generic[Result]):
    about: str
    result: Result


def roll_demo(out: Path, device: str, tell: Tell, progress: Progress) -> Shown[Roll]:
    check_output(out / "roll.jpg")
    with tempfile.TemporaryDirectory(prefix="tallycam-") as scratch:
        if crew := _samples(["crew-photo", "crew-portraits"], "a class composed from the ORL faces", tell):
            photo, *portraits = crew
            about = "the STS-106 crew (NASA photos, collected by the ISS Archaeology project)."
        else:
            room = classroom.compose(Path(scratch))
            photo, portraits = room.photo, [room.portraits]
            about = (
                "a class composed from the ORL faces (AT&T Laboratories Cambridge), "
                f"with {len(room.present)} present, {len(room.absent)} absent and {room.strangers} strangers."
            )
        site = Site(Path(scratch) / "site", database_url="")
        job = partial(enroll, portraits, consent="Public sample", site=site, device=device, progress=progress)
        for refusal in _with_best_methods(job, tell).refused:
            tell(f"Refused {refusal}")
        return Shown(about, roll(photo, out=out / "roll.jpg", site=site, device=device, progress=progress))


def count_demo(out: Path, device: str, tell: Tell, progress: Progress) -> Shown[Count]:
    with tempfile.TemporaryDirectory(prefix="tallycam-") as site:
        job = partial(count, out=out / "count.mp4", study=out / "study", site=site, device=device, progress=progress)
        return _counted(job, out, tell)


def _counted(job: Callable[..., Count], out: Path, tell: Tell) -> Shown[Count]:
    if clip := _samples(["london-clip"], "a drawn street and the motion detector", tell):
        result = _with_best_methods(partial(job, clip), tell)
        about = "Elephant and Castle, London (Transport for London open data)."
    else:
        scene = street.Street()
        scene.film(out / "street.mp4")
        result = job(out / "street.mp4", [street.LINE], detector="motion")
        about = f"a drawn street, on which {scene.forward} vehicles go forward and {scene.backward} backward."
    for notice in result.notices:
        tell(notice)
    return Shown(about, result)


def _samples(names: list[str], instead: str, tell: Tell) -> list[Path]:
    try:
        return [assets.fetch(asset) for name in names for asset in assets.named(name)]
    except MissingAssetError as error:
        tell(f"{error}\n  Going on with {instead}.")
        return []


def _with_best_methods(job: Callable[..., Result], tell: Tell) -> Result:
    methods: dict[str, str] = {}
    while True:
        try:
            return job(**methods)
        except MissingMethodError as error:
            if not error.alternatives:
                raise
            methods[error.option] = error.alternatives[0]
            tell(f"{error.cause}\n  Going on with the weaker {error.option} {error.alternatives[0]}.")
