"""The samples' files, which can be downloaded and then used like a user's own."""

import shutil
from enum import StrEnum
from pathlib import Path

from tallycam.errors import file_errors
from tallycam.progress import Progress, ignore_progress
from tallycam.tools.drawn_class import draw_class
from tallycam.tools.drawn_junction import DrawnJunction


class SampleFile(StrEnum):
    ROSTER = "drawn-roster.csv"
    PORTRAITS = "drawn-portraits.zip"
    ROOM = "drawn-room.jpg"
    JUNCTION = "drawn-junction_2026-03-02_08-00-00.mp4"  # The name gives the count its clock times.


def draw_sample_file(file: SampleFile, folder: Path, progress: Progress = ignore_progress) -> Path:
    path = folder / file
    with file_errors(path, "written"):
        match file:
            case SampleFile.ROSTER:
                draw_class(folder).roster.rename(path)
            case SampleFile.PORTRAITS:
                shutil.make_archive(str(path.with_suffix("")), "zip", draw_class(folder).portraits)
            case SampleFile.ROOM:
                draw_class(folder).photo.rename(path)
            case SampleFile.JUNCTION:
                DrawnJunction().save_video(path, progress)
    return path
