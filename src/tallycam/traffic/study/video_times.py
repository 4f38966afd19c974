"""Times that refer to a video by its content, so that they stay valid when files are renamed or reordered."""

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
    def __init__(self, footage: MergedTracks) -> None:
        self.timeline = footage.timeline
        self._videos = {path: tracked_video.video for path, tracked_video in footage.videos.items()}
        self._by_id: dict[str, list[TimelineVideo]] = defaultdict(list)
        self._by_name: dict[str, list[TimelineVideo]] = defaultdict(list)
        for video in self.timeline.videos:
            self._by_id[self._videos[video.path].id].append(video)
            self._by_name[video.path.name].append(video)

    def has_video(self, video_time: VideoTime) -> bool:
        """Format 1 knew a video only by its name."""
        return bool(
            self._by_id.get(video_time.video_id) or (not video_time.video_id and self._by_name.get(video_time.video))
        )

    def to_video_time(self, time_s: float) -> VideoTime:
        video = self.timeline.video_at(time_s)
        road_video = self._videos[video.path]
        video_s = round((time_s - video.start_s) / road_video.time_scale, 3)
        return VideoTime(self.timeline.video_name(video), road_video.id, video_s, self.timeline.format_time(time_s))

    def time_scale_at(self, time_s: float) -> float:
        """The true length of a second on the clock of the video that is then playing."""
        return self._videos[self.timeline.video_at(time_s).path].time_scale

    def add_video_id(self, video_time: VideoTime) -> VideoTime:
        """Fill in the video's id, if it is missing and the video can be found by its name."""
        time_s = self.to_timeline_s(video_time) if video_time.video and not video_time.video_id else None
        return video_time if time_s is None else self.to_video_time(time_s)

    def to_timeline_s(self, video_time: VideoTime) -> float | None:
        """Return the time on the current timeline, or None if its video is no longer in the study."""
        candidates = self._by_id[video_time.video_id] if video_time.video_id else self._by_name[video_time.video]
        if not (candidates or video_time.video_id) and len(self._videos) == 1:
            candidates = self.timeline.videos  # The study's only file may have been renamed.
        candidates = [copy for copy in candidates if self.timeline.video_name(copy) == video_time.video] or candidates
        times_s = [copy.start_s + video_time.video_s * self._videos[copy.path].time_scale for copy in candidates]
        if len(times_s) > 1:
            with suppress(TallycamError):
                labelled_s = self.timeline.parse_time_s(video_time.label)
                times_s = [time_s for time_s in times_s if abs(time_s - labelled_s) < _LABEL_SLACK_S]
        return times_s[0] if len(times_s) == 1 else None
