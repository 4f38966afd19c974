from datetime import UTC, datetime
from multiprocessing import Pipe
from pathlib import Path

from tallycam.admin.studies.catalogue import SiteStudy, StudyOptions, StudyVideo
from tallycam.progress import VideoTask
from tallycam.web.studies.work import StudyProgress, _ProgressSender


def test_progress_is_a_share_of_all_the_videos(tmp_path):
    """The second video by name was recorded first."""
    times = [datetime(2026, 3, 2, hour, tzinfo=UTC) for hour in (10, 9)]
    videos = [
        StudyVideo(name=name, size=1, width=640, height=360, duration_s=duration_s, taken_at=time)
        for name, duration_s, time in zip(("a.mp4", "b b.mp4"), (60, 40), times, strict=True)
    ]
    study = SiteStudy(
        1, "Road", "analyst", times[0], videos, {}, StudyOptions(), "running", times[0], None, tmp_path, "UTC"
    )
    receiver, sender = Pipe(duplex=False)
    with receiver, sender:
        progress = _ProgressSender(study, sender)
        progress("Videos", 1, 2)
        progress(VideoTask("Tracking", Path("b b.mp4")), 10, 40)
        assert receiver.recv() == StudyProgress("Tracking b b.mp4", 0.7)
