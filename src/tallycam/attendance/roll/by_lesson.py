"""Taking the rolls of several lessons at once, from photos and videos that each carry their time."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from tallycam.attendance.people.lookup import find_course
from tallycam.attendance.roll.lesson_batches import read_capture_times, sort_into_batches
from tallycam.attendance.roll.result import Roll
from tallycam.attendance.roll.take import roll
from tallycam.errors import DatabaseUnavailableError, FileError, MissingAssetError, TallycamError
from tallycam.media.sources import Paths, list_files
from tallycam.messages import Message
from tallycam.progress import Progress, ignore_progress, with_progress
from tallycam.settings import DEFAULT_DEVICE, STRANGER_RATE
from tallycam.store.site import Site, SiteFolder


@dataclass
class LessonRolls:
    rolls: list[Roll] = field(default_factory=list)  # those that were recorded, in the order of their times
    files: dict[int, list[Path]] = field(default_factory=dict)  # by roll call
    unused: list[FileError] = field(default_factory=list)  # Nothing was recorded from these.

    def as_json(self) -> dict[str, object]:
        return {
            "rolls": [
                taken.as_json() | {"files": list(map(str, self.files[taken.roll_call or 0]))} for taken in self.rolls
            ],
            "unused": [{"file": str(error.path), "reason": error.reason} for error in self.unused],
        }


def roll_by_lesson(
    media: Paths,
    *,
    course: str,
    group: str | None = None,
    new_lesson: bool = False,
    liveness: bool = False,
    stranger_rate: float = STRANGER_RATE,
    by: str | None = None,
    site: SiteFolder = None,
    detector: str | None = None,
    device: str = DEFAULT_DEVICE,
    progress: Progress = ignore_progress,
) -> LessonRolls:
    """Take the roll of each lesson that these files show, as `roll` does for one.

    A file is `unused` if it has no time, or if it is unclear which lesson it shows. The other lessons are recorded.
    """
    opened = Site.open(site)
    if not (files := list_files(media)):
        raise TallycamError("The folder holds no files.")
    with opened.reading() as db:
        stored_course = find_course(db, course)
    times, undated = read_capture_times(opened, stored_course, files)
    result, batches = LessonRolls(unused=undated), list[list[Path]]()
    for batch in sort_into_batches(opened, stored_course, group, times):
        # Where several groups meet at once, each file's faces show which one it is of.
        batches += [[path] for path in batch.paths] if len(batch.lessons) > 1 else [batch.paths]
    for paths in with_progress(batches, "Lessons", progress):
        try:
            taken = roll(
                paths,
                course=course,
                group=group,
                new_lesson=new_lesson,
                liveness=liveness,
                stranger_rate=stranger_rate,
                by=by,
                site=opened,
                detector=detector,
                device=device,
            )
            if taken.roll_call is None:
                raise TallycamError(taken.question or "It does not say when it was taken.")
        except (MissingAssetError, DatabaseUnavailableError):
            raise
        except TallycamError as error:
            result.unused += [FileError(path, Message(error.message)) for path in paths]
        else:
            result.rolls.append(replace(taken, photos=[], face_labels=[]))
            result.files.setdefault(taken.roll_call, []).extend(paths)
    return result
