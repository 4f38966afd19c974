"""Playing a counted study's video in the browser."""

from typing import Any

from fastapi import Response

from tallycam.web.access import ANALYSTS, PathNumber, RoleRouter
from tallycam.web.routes.studies import ServerJobs
from tallycam.web.routes.study_results import CountedStudy
from tallycam.web.studies import work

api = RoleRouter(ANALYSTS, "Traffic")


@api.get("/api/studies/{study_id}/playback")
def describe_playback(study: CountedStudy, jobs: ServerJobs) -> dict[str, Any]:
    """The length of the video's pieces, the times that have video, the clock, and the lines and legs to draw on it."""
    return jobs.video_worker(work.describe_playback, study)


@api.get("/api/studies/{study_id}/playback/{number}", response_class=Response)
def video_piece(study: CountedStudy, number: PathNumber, jobs: ServerJobs) -> Response:
    """A few seconds of the study's timeline as a fragmented MP4, whatever the format of its files."""
    return Response(jobs.video_worker(work.encode_piece, study, number), media_type="video/mp4")
