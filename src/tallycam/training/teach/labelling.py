"""Going through the footage with the teachers, for as long as there is time."""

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
    # Each passage of such a file is reached by decoding all that comes before it.
    if any(frame.time_s > _MAX_UNSEEKABLE_S for frame in video.frames(lambda: 1)):
        cure = "as MP4 or MKV, all of it could be"
        notices.append(f"{video.path.name}: only its first {_MAX_UNSEEKABLE_S} s were used; {cure}.")
        return _MAX_UNSEEKABLE_S
    return video.read_s


def detect_in_spans(
    videos: Sequence[Video],
    groups: Sequence[Sequence[VideoSpan]],
    names: Sequence[str],
    desk: CheckpointDir,
    budget_s: float,
    progress: Progress,
) -> list[list[TrainingClip]]:
    """Each group of spans gets the share of the time that it has of the footage."""
    lengths_s = [sum(span.length_s for span in spans) for spans in groups]
    step_s, done, until_s = (
        choose_frame_step_s(sum(lengths_s), budget_s),
        list[list[TrainingClip]](),
        desk.state.prepared_s,
    )
    teachers = TeacherEnsemble(names, round(sum(lengths_s) / step_s), 0.85 * budget_s)
    for group, (spans, length_s) in enumerate(zip(groups, lengths_s, strict=True)):
        share = length_s / sum(lengths_s)
        until_s += share * budget_s

        def go_on(until_s: float = until_s) -> bool:
            progress("Labelling", min(desk.spent_s - desk.state.prepared_s, 0.99 * budget_s), budget_s)
            return desk.spent_s < until_s

        passages = list[TrainingClip]()
        for number, span in enumerate(spans):
            passage = desk.load_clip(name := f"{group}-{number}")
            wanted = (
                not desk.state.labelled and sum(passage.span.length_s for passage in passages) < share * _MAX_LABELLED_S
            )
            if not passage and (not passages or (wanted and go_on())):
                passage = read_clip(videos[span.video], span, step_s, teachers.detect, go_on)
                if passage:
                    desk.save_clip(name, passage)
            passages += [passage] if passage else []
        if not passages:
            raise TallycamError("The videos have too few frames to teach with; give longer ones.")
        done.append(passages)
    desk.state.labelled = True
    desk.save_state()
    progress("Labelling", budget_s, budget_s)
    return done
