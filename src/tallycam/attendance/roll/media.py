"""Reading the photos and videos of a roll call."""

from dataclasses import dataclass

from tallycam.attendance.roll.annotate import AnnotatedPhotos
from tallycam.attendance.roll.capture_time import MediaFile, describe_media
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.attendance.roll.request import RollRequest
from tallycam.errors import FileError
from tallycam.media.opening import open_media
from tallycam.media.sources import Paths, open_each
from tallycam.messages import Message
from tallycam.progress import Progress
from tallycam.store.site import Site


@dataclass(frozen=True)
class RollMedia:
    """What is kept of the files once they have been read."""

    identifier: FaceIdentifier  # holds their faces
    photos: AnnotatedPhotos
    files: list[MediaFile]  # Without a course nothing is recorded, so this is empty.
    notices: list[str]


def read_media(
    site: Site,
    paths: Paths,
    request: RollRequest,
    identifier: FaceIdentifier,
    photos: AnnotatedPhotos,
    progress: Progress,
) -> RollMedia:
    """Decode each file, add its faces to `identifier`, and add the frame with the most faces to `photos`."""
    files, notices, failures = list[MediaFile](), list[str](), list[FileError]()
    for source in open_each(paths, lambda path: open_media(path, progress), failures, progress):
        key_frame = identifier.add_source(source)
        photos.add(source.path, key_frame)
        notices += source.notices if key_frame.boxes else [f"{source.path}: shows no face"]
        if request.course:
            files.append(describe_media(site, request.course, source))
    notices += [Message("Skipped ", failure.message) for failure in failures]
    return RollMedia(identifier, photos, files, notices)
