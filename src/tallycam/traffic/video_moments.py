"""Moments of a study, named by their video's content so that they outlast renamed files and another timeline."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from tallycam.errors import TallycamError
from tallycam.traffic.footage.survey import Survey
from tallycam.traffic.footage.timeline import Recording

_LABEL_SLACK_S = 1.5  # A label is in whole seconds.


class Moment(NamedTuple):
    video: str  # its name at the time
    video_id: str  # empty in a study of format 1
    video_s: float  # on FFmpeg's clock for the file, which --fps does not change
    label: str  # its time in the study, which tells files apart where nothing else does


class Videos:
    def __init__(self, survey: Survey) -> None:
        self._timeline, self._clips = survey.timeline, {path: tracked.clip for path, tracked in survey.tracked.items()}
        self._by_id: dict[str, list[Recording]] = defaultdict(list)
        self._by_name: dict[str, list[Recording]] = defaultdict(list)
        for recording in self._timeline.recordings:
            self._by_id[self._clips[recording.path].id].append(recording)
            self._by_name[recording.path.name].append(recording)

    def moment_at(self, time_s: float) -> Moment:
        recording = self._timeline.recording_at(time_s)
        clip = self._clips[recording.path]
        video_s = round((time_s - recording.start_s) / clip.time_scale, 3)
        return Moment(self._timeline.name_of(recording), clip.id, video_s, self._timeline.label(time_s))

    def time_scale_at(self, time_s: float) -> float:
        """The true length of a second on the clock of the video that is then playing."""
        return self._clips[self._timeline.recording_at(time_s).path].time_scale

    def renewed(self, moment: Moment) -> Moment:
        """With its video's id, if it has none and the video can be found by its name."""
        time_s = self.time_s(moment) if moment.video and not moment.video_id else None
        return moment if time_s is None else self.moment_at(time_s)

    def time_s(self, moment: Moment) -> float | None:
        """On today's timeline, or None if its video is no longer in the study."""
        found = self._by_id[moment.video_id] if moment.video_id else self._by_name[moment.video]
        if not (found or moment.video_id) and len(self._clips) == 1:
            found = self._timeline.recordings  # The study's only file may have been renamed.
        found = [copy for copy in found if self._timeline.name_of(copy) == moment.video] or found
        times_s = [copy.start_s + moment.video_s * self._clips[copy.path].time_scale for copy in found]
        if len(times_s) > 1:
            with suppress(TallycamError):
                labelled_s = self._timeline.seconds(moment.label)
                times_s = [time_s for time_s in times_s if abs(time_s - labelled_s) < _LABEL_SLACK_S]
        return times_s[0] if len(times_s) == 1 else None
