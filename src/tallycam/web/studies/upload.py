"""Receiving a study's video. It arrives in pieces, straight onto the disk, so an interrupted upload can resume."""

import shutil
from collections.abc import AsyncIterator

from fastapi import HTTPException
from filelock import FileLock, Timeout
from starlette.concurrency import run_in_threadpool

from tallycam.admin.studies import videos
from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.errors import FileError, file_errors
from tallycam.store.site import Site
from tallycam.web.transfers import check_upload_name

_SPARE_BYTES = 2**30  # The register shares the disk, and must always be able to write.


async def receive_video(
    site: Site, study: SiteStudy, name: str, size: int, offset: int, body: AsyncIterator[bytes]
) -> int:
    """Store the piece of a file of `size` bytes that begins at `offset`. Returns how many bytes have now arrived."""
    if size > videos.MAX_VIDEO_BYTES:
        raise HTTPException(413, f"A video may have {videos.MAX_VIDEO_BYTES // 2**30} GB at most. Split it.")
    videos.check_new_video(study, check_upload_name(name))
    if shutil.disk_usage(site.folder).free < size - offset + _SPARE_BYTES:
        raise HTTPException(507, f"The server's disk has no room for {name}.")
    path = videos.partial_upload_path(study, name, size)
    try:
        with file_errors(study.video_folder / name, "stored"):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(f".{name}.lock"), timeout=0), path.open("ab") as file:
                if offset > file.tell():
                    raise HTTPException(409, f"Only {file.tell()} bytes of {name} have arrived; go on from there.")
                file.truncate(offset)
                async for piece in body:
                    if (offset := offset + len(piece)) > size:
                        raise HTTPException(413, f"{name} is larger than the {size} bytes that were announced.")
                    await run_in_threadpool(file.write, piece)
    except FileError as error:
        if isinstance(error.__cause__, Timeout):
            raise HTTPException(409, f"{name} is being uploaded already.") from None
        raise
    if offset == size:
        await run_in_threadpool(videos.add_uploaded_video, site, study, path)
    return offset
