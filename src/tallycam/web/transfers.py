"""Saving uploaded files, and sending files as downloads."""

import json
import mimetypes
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from urllib.parse import quote

from fastapi import HTTPException, Response, UploadFile

from tallycam.errors import TallycamError, file_errors
from tallycam.store.site import Site

SCRATCH_FOLDER = ".scratch"  # The dot keeps uploads out of backups.
_MAX_NAME_BYTES = 200
_PLAYLISTS = (".m3u", ".m3u8", ".mpd", ".ffconcat")  # These would have the server read other files of its own.
_MAX_NOTICE_BYTES = 2500  # They travel in a header, and a proxy may allow only 4 kB for all headers.


def check_upload_name(name: str) -> str:
    """Accept only a plain file name, which cannot lead out of its folder."""
    if not re.fullmatch(r"[^./\\\x00-\x1f\ud800-\udfff][^/\\\x00-\x1f\ud800-\udfff]*", name) or Path(name).name != name:
        raise TallycamError(f"{name[:80]!a} cannot be used as a file's name. Rename it.")
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise TallycamError(f"The name {name[:40]}… is too long. Rename the file.")
    if name.lower().endswith(_PLAYLISTS):
        raise TallycamError(f"{name} is a playlist. Send the videos themselves.")
    return name


def clear_scratch(site: Site) -> None:
    """A crash may have left someone's photo there."""
    shutil.rmtree(site.folder / SCRATCH_FOLDER, ignore_errors=True)


@contextmanager
def scratch_folder(site: Site) -> Iterator[Path]:
    with file_errors(site.folder, "written"):
        (site.folder / SCRATCH_FOLDER).mkdir(0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=site.folder / SCRATCH_FOLDER) as folder:
        yield Path(folder)


@contextmanager
def saved_uploads(site: Site, files: Sequence[UploadFile]) -> Iterator[tuple[Path, list[Path]]]:
    """A folder with the files, under their own names and in their last subfolder, until the request ends."""
    with scratch_folder(site) as folder:
        paths = []
        for number, file in enumerate(files):
            path = folder.joinpath(*map(check_upload_name, (file.filename or "upload").split("/")[-2:]))
            if path.exists():  # A phone calls every photo image.jpg. A portrait's stem is an id, and must stay.
                path = folder / (path.stem if path.parent == folder else path.parent.name) / f"{number}-{path.name}"
            with file_errors(path, "stored"):
                path.parent.mkdir(exist_ok=True)
                with path.open("wb") as copy:
                    shutil.copyfileobj(file.file, copy)
            paths.append(path)
        yield folder, paths


def file_download(path: Path, name: str | None = None, notices: Sequence[str] = ()) -> Response:
    """The file is read at once, so its folder may be deleted afterwards."""
    return attachment_response(path.read_bytes(), name or path.name, notices)


def attachment_response(content: bytes, name: str, notices: Sequence[str] = ()) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(safe_file_name(name))}"}
    if notices:
        headers["Tallycam-Notices"] = json.dumps(_truncate_for_header(notices))
    return Response(content, 200, headers, mimetypes.guess_type(name)[0] or "application/octet-stream")


def safe_file_name(name: str) -> str:
    return re.sub(r'[\\/:*?"<>|\x00-\x1f]', "-", name)


def _truncate_for_header(notices: Sequence[str]) -> list[str]:
    sizes = accumulate(len(json.dumps(notice)) + len(", ") for notice in notices)
    included = [notice for notice, size in zip(notices, sizes, strict=True) if size <= _MAX_NOTICE_BYTES]
    if omitted_count := len(notices) - len(included):
        included.append(
            f"{omitted_count} of {len(notices)} notices do not fit here. Ask with `as_json` to get them all."
        )
    return included


def jpeg_response(jpeg: bytes | None) -> Response:
    if jpeg is None:
        raise HTTPException(404, "No such picture is kept.")
    return Response(jpeg, media_type="image/jpeg")
