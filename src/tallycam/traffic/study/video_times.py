"""Moments of a study, named by their video's content so that they outlast renamed files and another timeline."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from tallycam.errors import TallycamError
from tallycam.traffic.tracks.merge import MergedTracks
from tallycam.traffic.tracks.timeline import TimelineVideo

_LABEL_SLACK_S = 1.5  # A label is in whole seconds.


class VideoTime(NamedTuple):
    video: str  # its name at the time
    video_id: str  # empty in a study of format 1
    video_s: float  # on FFmpeg's clock for the file, which --fps does not change
    label: str  # its time in the study, which tells files apart where nothing else does


class VideoIndex:
    def __init__(self, survey: MergedTracks) -> None:
        self._timeline, self._clips = survey.timeline, {path: tracked.video for path, tracked in survey.videos.items()}
        self._by_id: dict[str, list[TimelineVideo]] = defaultdict(list)
        self._by_name: dict[str, list[TimelineVideo]] = defaultdict(list)
        for recording in self._timeline.videos:
            self._by_id[self._clips[recording.path].id].append(recording)
            self._by_name[recording.path.name].append(recording)

    def to_video_time(self, time_s: float) -> VideoTime:
        recording = self._timeline.video_at(time_s)
        clip = self._clips[recording.path]
        video_s = round((time_s - recording.start_s) / clip.time_scale, 3)
        return VideoTime(self._timeline.video_name(recording), clip.id, video_s, self._timeline.format_time(time_s))

    def time_scale_at(self, time_s: float) -> float:
        """The true length of a second on the clock of the video that is then playing."""
        return self._clips[self._timeline.video_at(time_s).path].time_scale

    def add_video_id(self, moment: VideoTime) -> VideoTime:
        """With its video's id, if it has none and the video can be found by its name."""
        time_s = self.to_timeline_s(moment) if moment.video and not moment.video_id else None
        return moment if time_s is None else self.to_video_time(time_s)

    def to_timeline_s(self, moment: VideoTime) -> float | None:
        """On today's timeline, or None if its video is no longer in the study."""
        found = self._by_id[moment.video_id] if moment.video_id else self._by_name[moment.video]
        if not (found or moment.video_id) and len(self._clips) == 1:
            found = self._timeline.videos  # The study's only file may have been renamed.
        found = [copy for copy in found if self._timeline.video_name(copy) == moment.video] or found
        times_s = [copy.start_s + moment.video_s * self._clips[copy.path].time_scale for copy in found]
        if len(times_s) > 1:
            with suppress(TallycamError):
                labelled_s = self._timeline.parse_time_s(moment.label)
                times_s = [time_s for time_s in times_s if abs(time_s - labelled_s) < _LABEL_SLACK_S]
        return times_s[0] if len(times_s) == 1 else None
