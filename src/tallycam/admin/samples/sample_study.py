"""Loading the sample study, and telling it from real ones."""

import shutil
import tempfile
from pathlib import Path

from tallycam.admin.samples.files import SampleFile, draw_sample_file
from tallycam.admin.studies import catalogue, queue, videos
from tallycam.admin.studies.catalogue import SiteStudy, StudyOptions
from tallycam.errors import file_errors
from tallycam.progress import Progress
from tallycam.store.rows import read_fact, write_fact
from tallycam.store.site import Site
from tallycam.tools.drawn_junction import DrawnJunction

_STUDY_FACT = "sample_study"  # its id and the time when it was made, since a restore can free an id
_NAME = "Sample junction (drawn video)"


def _identify(study: SiteStudy) -> list[int | str]:
    return [study.id, study.made_at.isoformat()]


def find_sample_study(site: Site, studies: list[SiteStudy]) -> SiteStudy | None:
    """Once someone has added a video of their own, it is a real study."""
    with site.reading() as db:
        identity = read_fact(db, _STUDY_FACT)
    for study in studies:
        has_own_video = any(video.name != SampleFile.JUNCTION for video in study.videos)
        if _identify(study) == identity and not (has_own_video or videos.list_partial_uploads(study)):
            return study
    return None


def load_sample_study(site: Site, by: str, progress: Progress) -> None:
    """Add a study with its video and four legs, and queue its count, or else add nothing."""
    with tempfile.TemporaryDirectory(prefix="tallycam-") as folder:
        video = draw_sample_file(SampleFile.JUNCTION, Path(folder), progress)
        study = catalogue.find_study(site, catalogue.add_study(site, _NAME, by))
        try:
            with site.writing() as db:
                write_fact(db, _STUDY_FACT, _identify(study))
            with file_errors(study.folder, "written"):
                study.folder.mkdir(parents=True, exist_ok=True)
                upload = Path(shutil.copy(video, study.folder))
            videos.add_uploaded_video(site, study, upload)
            queue.queue_count(site, catalogue.find_study(site, study.id), DrawnJunction().scene, StudyOptions())
        except BaseException:
            catalogue.remove_study(site, study, by)
            raise
