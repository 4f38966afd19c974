"""`demo`: a roll call and a count on samples. It is the only command that falls back to a weaker method by itself."""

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
from tallycam.progress import Notify, Progress
from tallycam.store.site import Site
from tallycam.tools import sample_class, sample_street
from tallycam.traffic.count import count
from tallycam.traffic.results.count import Count

Result = TypeVar("Result")


@dataclass(frozen=True)
class DemoResult(Generic[Result]):
    description: str
    result: Result


def run_roll_demo(out: Path, device: str, notify: Notify, progress: Progress) -> DemoResult[Roll]:
    check_output(out / "roll.jpg")
    with tempfile.TemporaryDirectory(prefix="tallycam-") as temp_dir:
        if crew := _fetch_samples(["crew-photo", "crew-portraits"], "a class composed from the ORL faces", notify):
            photo, *portraits = crew
            description = "the STS-106 crew (NASA photos, collected by the ISS Archaeology project)."
        else:
            room = sample_class.compose_class(Path(temp_dir))
            photo, portraits = room.photo, [room.portraits]
            description = (
                "a class composed from the ORL faces (AT&T Laboratories Cambridge), "
                f"with {len(room.present)} present, {len(room.absent)} absent and {room.strangers} strangers."
            )
        site = Site(Path(temp_dir) / "site", database_url="")
        job = partial(enroll, portraits, consent="Public sample", site=site, device=device, progress=progress)
        for refusal in _run_with_best_methods(job, notify).refused:
            notify(f"Refused {refusal.message}")
        return DemoResult(description, roll(photo, out=out / "roll.jpg", site=site, device=device, progress=progress))


def run_count_demo(out: Path, device: str, notify: Notify, progress: Progress) -> DemoResult[Count]:
    with tempfile.TemporaryDirectory(prefix="tallycam-") as site:
        job = partial(count, out=out / "count.mp4", study=out / "study", site=site, device=device, progress=progress)
        return _count_sample(job, out, notify)


def _count_sample(job: Callable[..., Count], out: Path, notify: Notify) -> DemoResult[Count]:
    if clip := _fetch_samples(["london-clip"], "a drawn street and the motion detector", notify):
        result = _run_with_best_methods(partial(job, clip), notify)
        description = "Elephant and Castle, London (Transport for London open data)."
    else:
        street = sample_street.SampleStreet()
        street.save_video(out / "street.mp4")
        result = job(out / "street.mp4", [sample_street.LINE], detector="motion")
        description = f"a drawn street, on which {street.forward} vehicles go forward and {street.backward} backward."
    for notice in result.notices:
        notify(notice)
    return DemoResult(description, result)


def _fetch_samples(names: list[str], fallback: str, notify: Notify) -> list[Path]:
    try:
        return [assets.fetch(asset) for name in names for asset in assets.find_assets(name)]
    except MissingAssetError as error:
        notify(f"{error.message}\n  Going on with {fallback}.")
        return []


def _run_with_best_methods(job: Callable[..., Result], notify: Notify) -> Result:
    methods: dict[str, str] = {}
    while True:
        try:
            return job(**methods)
        except MissingMethodError as error:
            if not error.alternatives:
                raise
            methods[error.option] = error.alternatives[0]
            notify(f"{error.cause}\n  Going on with the weaker {error.option} {error.alternatives[0]}.")
