"""Both jobs on samples. This is the one place that moves on to a weaker method by itself, and it says so."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

from tallycam.attendance.enrolment.enroll import enroll
from tallycam.attendance.roll.result import Roll
from tallycam.attendance.roll.take import roll
from tallycam.errors import MissingAssetError, MissingMethodError
from tallycam.files import check_output
from tallycam.nets import assets
from tallycam.progress import Progress
from tallycam.store.site import Site
from tallycam.tools import sample_class, sample_street
from tallycam.traffic.count import count
from tallycam.traffic.results.count import Count

Result = TypeVar("Result")
Tell = Callable[[str], None]


@dataclass(frozen=True)
class DemoResult(Generic[Result]):
    description: str
    result: Result


def run_roll_demo(out: Path, device: str, notify: Tell, progress: Progress) -> DemoResult[Roll]:
    check_output(out / "roll.jpg")
    with tempfile.TemporaryDirectory(prefix="tallycam-") as scratch:
        if crew := _fetch_samples(["crew-photo", "crew-portraits"], "a class composed from the ORL faces", notify):
            photo, *portraits = crew
            about = "the STS-106 crew (NASA photos, collected by the ISS Archaeology project)."
        else:
            room = sample_class.compose_class(Path(scratch))
            photo, portraits = room.photo, [room.portraits]
            about = (
                "a class composed from the ORL faces (AT&T Laboratories Cambridge), "
                f"with {len(room.present)} present, {len(room.absent)} absent and {room.strangers} strangers."
            )
        site = Site(Path(scratch) / "site", database_url="")
        job = partial(enroll, portraits, consent="Public sample", site=site, device=device, progress=progress)
        for refusal in _run_with_best_methods(job, notify).refused:
            notify(f"Refused {refusal.message}")
        return DemoResult(about, roll(photo, out=out / "roll.jpg", site=site, device=device, progress=progress))


def run_count_demo(out: Path, device: str, notify: Tell, progress: Progress) -> DemoResult[Count]:
    with tempfile.TemporaryDirectory(prefix="tallycam-") as site:
        job = partial(count, out=out / "count.mp4", study=out / "study", site=site, device=device, progress=progress)
        return _count_sample(job, out, notify)


def _count_sample(job: Callable[..., Count], out: Path, notify: Tell) -> DemoResult[Count]:
    if clip := _fetch_samples(["london-clip"], "a drawn street and the motion detector", notify):
        result = _run_with_best_methods(partial(job, clip), notify)
        about = "Elephant and Castle, London (Transport for London open data)."
    else:
        scene = sample_street.SampleStreet()
        scene.save_video(out / "street.mp4")
        result = job(out / "street.mp4", [sample_street.LINE], detector="motion")
        about = f"a drawn street, on which {scene.forward} vehicles go forward and {scene.backward} backward."
    for notice in result.notices:
        notify(notice)
    return DemoResult(about, result)


def _fetch_samples(names: list[str], fallback: str, notify: Tell) -> list[Path]:
    try:
        return [assets.fetch(asset) for name in names for asset in assets.find_assets(name)]
    except MissingAssetError as error:
        notify(f"{error.message}\n  Going on with {fallback}.")
        return []


def _run_with_best_methods(job: Callable[..., Result], notify: Tell) -> Result:
    methods: dict[str, str] = {}
    while True:
        try:
            return job(**methods)
        except MissingMethodError as error:
            if not error.alternatives:
                raise
            methods[error.option] = error.alternatives[0]
            notify(f"{error.cause}\n  Going on with the weaker {error.option} {error.alternatives[0]}.")
