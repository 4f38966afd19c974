"""Running the teachers over the footage, for as long as the time budget allows."""

from collections.abc import Sequence

from tallycam.errors import TallycamError
from tallycam.media.video import Video
from tallycam.progress import Progress
from tallycam.training.teach.checkpoint_dir import CheckpointDir
from tallycam.training.teach.clips import TrainingClip, VideoSpan, choose_frame_step_s, read_clip
from tallycam.training.teach.teachers import TeacherEnsemble

_MAX_LABELLED_S = 900  # of footage
_MAX_UNSEEKABLE_S = 120


def measure_usable_s(video: Video, notices: list[str]) -> float:
    if video.can_seek and video.duration_s:
        return video.duration_s
    # Each clip of such a file is reached by decoding everything before it.
    if any(frame.time_s > _MAX_UNSEEKABLE_S for frame in video.frames(lambda: 1)):
        advice = "as MP4 or MKV, all of it could be"
        notices.append(f"{video.path.name}: only its first {_MAX_UNSEEKABLE_S} s were used; {advice}.")
        return _MAX_UNSEEKABLE_S
    return video.read_s


def detect_in_spans(
    videos: Sequence[Video],
    groups: Sequence[Sequence[VideoSpan]],
    teacher_names: Sequence[str],
    checkpoint_dir: CheckpointDir,
    budget_s: float,
    progress: Progress,
) -> list[list[TrainingClip]]:
    """Returns the clips of each group of spans. A group's share of the time is its share of the footage."""
    lengths_s = [sum(span.length_s for span in spans) for spans in groups]
    step_s = choose_frame_step_s(sum(lengths_s), budget_s)
    clips_by_group, until_s = list[list[TrainingClip]](), checkpoint_dir.state.prepared_s
    teachers = TeacherEnsemble(teacher_names, round(sum(lengths_s) / step_s), 0.85 * budget_s)
    for group, (spans, length_s) in enumerate(zip(groups, lengths_s, strict=True)):
        share = length_s / sum(lengths_s)
        until_s += share * budget_s

        def has_time(until_s: float = until_s) -> bool:
            progress(
                "Labelling", min(checkpoint_dir.spent_s - checkpoint_dir.state.prepared_s, 0.99 * budget_s), budget_s
            )
            return checkpoint_dir.spent_s < until_s

        clips = list[TrainingClip]()
        for number, span in enumerate(spans):
            clip = checkpoint_dir.load_clip(name := f"{group}-{number}")
            needs_more = (
                not checkpoint_dir.state.labelled
                and sum(clip.span.length_s for clip in clips) < share * _MAX_LABELLED_S
            )
            if not clip and (not clips or (needs_more and has_time())):
                clip = read_clip(videos[span.video], span, step_s, teachers.detect, has_time)
                if clip:
                    checkpoint_dir.save_clip(name, clip)
            clips += [clip] if clip else []
        if not clips:
            raise TallycamError("The videos have too few frames to teach with; give longer ones.")
        clips_by_group.append(clips)
    checkpoint_dir.state.labelled = True
    checkpoint_dir.save_state()
    progress("Labelling", budget_s, budget_s)
    return clips_by_group
