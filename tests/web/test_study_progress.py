from datetime import UTC, datetime
from multiprocessing import Pipe
from pathlib import Path

import pytest

from tallycam.admin.studies.catalogue import SiteStudy, StudyOptions, StudyVideo
from tallycam.progress import VideoTask
from tallycam.traffic.exports.proof import PROOF_ACTION
from tallycam.web.studies.work import StudyProgress, _ProgressSender


@pytest.mark.parametrize(("action", "share"), [("Tracking", 0.7), (PROOF_ACTION, 0.1)])
def test_progress_is_a_share_of_all_the_videos(tmp_path, action, share):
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
        progress(VideoTask(action, Path("b b.mp4")), 10, 40)
        assert receiver.recv() == StudyProgress(f"{action} b b.mp4", share)
