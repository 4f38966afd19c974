"""What teachers and students are told about the evidence for an absence."""

from tallycam.attendance.marks.absence import AbsenceDoubt, AbsenceVerdict

# For each doubt: what is wrong, and what to do about it.
_MESSAGES = {
    AbsenceDoubt.BLURRED: ("the photo is blurred", "hold the camera still and take another"),
    AbsenceDoubt.BLURRED_AT_BACK: ("the back rows are blurred", "take another photo from nearer"),
    AbsenceDoubt.DIM: ("the photo is too dark", "switch on the lights and take another"),
    AbsenceDoubt.BACKLIT: ("the photo was taken against the light", "take another with the windows behind you"),
    AbsenceDoubt.SMALL: ("some faces are too small", "take another photo from nearer, or send it at full size"),
    AbsenceDoubt.COVERED: (
        "some faces are covered or turned away",
        "ask everyone to show their face, and take another photo",
    ),
    AbsenceDoubt.UNCLEAR: ("the faces are hard to recognise", "take another photo from nearer and in good light"),
    AbsenceDoubt.UNMEASURED: (
        "the camera did not measure its picture's quality",
        "update Tallycam on the camera's machine",
    ),
    AbsenceDoubt.CUT_OFF: (
        "people reach the edge of the photo, and more may sit beyond it",
        "add a photo of that side",
    ),
    AbsenceDoubt.PART_OF_ROOM: ("the photo shows only a part of the room", "add a photo of the rest"),
    AbsenceDoubt.OTHER_CLASS: ("{recognised} of the {faces} faces fit this course", "check that it is the right photo"),
    AbsenceDoubt.FEW_SEEN: ("only {recognised} of {expected} students were recognised", "add a photo of any others"),
    AbsenceDoubt.FEW_FACES: (
        "the photo shows only {faces} faces, which is few for this class",
        "add a photo of any others",
    ),
    AbsenceDoubt.FEW_CHECKED_IN: ("only {recognised} of {expected} students checked in", "mark any others who came"),
}
TURNED_AWAY = "The kiosk turned someone away who may not have checked in since: ask who it was."
_AT_THE_END = "Those who have not checked in become absent when the lesson ends."
_NOT_IN_ALL = "Some students were enrolled after one of the photos was taken: add that photo again."


def explain_unmarked(verdict: AbsenceVerdict) -> list[str]:
    """Why those who were not found are still unmarked, and what to do."""
    if not verdict.doubts:
        return [_AT_THE_END if verdict.photo is None else _NOT_IN_ALL]
    sentences = (f"{_describe_doubt(doubt, verdict)}: {_MESSAGES[doubt][1]}." for doubt in verdict.doubts)
    return [sentence[0].upper() + sentence[1:] for sentence in sentences]


def describe_evidence(verdict: AbsenceVerdict, nearest_score: float | None) -> str:
    if (photo := verdict.photo) is None:
        return f"did not check in; {verdict.recognised} of {verdict.expected} students did"
    quality = " and ".join(_describe_doubt(doubt, verdict) for doubt in verdict.doubts) or "good photo"
    measures = f"faces {photo.face_px} px high, sharpness {photo.sharpness:.2f}, brightness {photo.brightness} of 255"
    others = ", ".join(map(str, verdict.together_with))
    facts = [
        f"{photo.faces} {'face' if photo.faces == 1 else 'faces'} seen",
        f"{verdict.recognised} of {verdict.expected} students recognised" + f" with roll call {others}" * bool(others),
        f"{quality} ({measures})" if photo.faces else quality,
        *([] if nearest_score is None else [f"nearest score {nearest_score:.1f}"]),
    ]
    return "; ".join(facts)


def _describe_doubt(doubt: AbsenceDoubt, verdict: AbsenceVerdict) -> str:
    faces = verdict.photo.faces if verdict.photo else 0
    return _MESSAGES[doubt][0].format(recognised=verdict.recognised, expected=verdict.expected, faces=faces)
