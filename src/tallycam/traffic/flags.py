"""The reasons to doubt a count, each with its cause and its remedy."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

TimeSpan = tuple[float, float]


class Flag(StrEnum):
    MISSING = "missing"
    PARTIAL = "partial"
    DARK = "dark"
    BLURRED = "blurred"
    FROZEN = "frozen"
    OUT_OF_REGISTRATION = "out of registration"
    OVERLOADED = "overloaded"
    DAMAGED_VIDEO = "damaged video"
    LOW_FRAME_RATE = "low frame rate"
    NEAR_EDGE = "near the edge"
    OUT_OF_VIEW = "out of view"
    COVERED = "covered"
    SMALL_VEHICLES = "small vehicles"
    GLARE = "glare"
    BROKEN_TRACKS = "broken tracks"
    UNCOUNTED_TRAFFIC = "uncounted traffic"
    UNMATCHED_MOVEMENTS = "unmatched movements"
    GROUND_POINTS = "ground points"
    EXCLUDED = "excluded"


class FlagPlace(NamedTuple):
    """A line or a leg, by name. If both are empty, it stands for the whole picture."""

    line: str = ""
    leg: str = ""

    def __str__(self) -> str:
        return f"line {self.line}" if self.line else f"leg {self.leg}" if self.leg else "the whole picture"


WHOLE_PICTURE = FlagPlace()


@dataclass(frozen=True)
class FlagSpans:
    flag: Flag
    place: FlagPlace
    spans_s: Sequence[TimeSpan]  # when it holds; none if that is unknown


class FlagAdvice(NamedTuple):
    cause: str
    remedy: str

    def describe(self, flag: Flag, scope: str) -> str:
        return f"Flagged “{flag}” ({scope}): {self.cause} {self.remedy}"


ADVICE = {
    Flag.MISSING: FlagAdvice(
        "Some of the time was not counted, so the totals leave it out.",
        "Use the intervals that are whole, or add any video that is lacking.",
    ),
    Flag.EXCLUDED: FlagAdvice(
        "It was marked “do not use”, so its cells are empty and the totals leave it out.",
        "The list of corrections says who marked it, and why.",
    ),
    Flag.DARK: FlagAdvice(
        "The picture is too dark to see vehicles clearly.",
        "Use a camera that sees better at night, or check this time by eye.",
    ),
    Flag.BLURRED: FlagAdvice("The picture has little detail.", "Clean, dry and focus the lens."),
    Flag.FROZEN: FlagAdvice(
        "The picture did not change at all, so no traffic could be seen.",
        "Restart the camera or its recorder. A zero for this time does not mean that the road was empty.",
    ),
    Flag.OUT_OF_REGISTRATION: FlagAdvice(
        "The camera moved, turned or zoomed, and the lines are no longer where they were drawn on the road.",
        "Draw them again for the new view, and count each view separately.",
    ),
    Flag.OVERLOADED: FlagAdvice(
        "This machine could not keep up with the camera and dropped frames, so the count may be low.",
        "Watch fewer cameras here, or choose a smaller stream or a faster detector.",
    ),
    Flag.DAMAGED_VIDEO: FlagAdvice(
        "A video could not be read in full, so some traffic was not seen.",
        "Copy it from the camera again. The notices name the file.",
    ),
    Flag.LOW_FRAME_RATE: FlagAdvice(
        "Vehicles move too far from one frame to the next to be followed, so the count may be low.",
        "Record at 10 frames a second or more, and not as a time-lapse. A line further from the camera may help.",
    ),
    Flag.NEAR_EDGE: FlagAdvice(
        "It is so near the picture's edge that vehicles cannot be followed across it.",
        "Move it inwards, to where whole vehicles are seen on both sides of it.",
    ),
    Flag.OUT_OF_VIEW: FlagAdvice(
        "The camera moved, and part of it is now outside the picture.",
        "Draw it again for the new view, and count each view separately.",
    ),
    Flag.COVERED: FlagAdvice(
        "Something hides it, and vehicles cannot be seen to cross.",
        "Clear the view, or move it to a part of the road that can be seen.",
    ),
    Flag.SMALL_VEHICLES: FlagAdvice(
        "Vehicles there are too small to be detected reliably.",
        "Move it nearer to the camera, zoom in, or record at a higher resolution.",
    ),
    Flag.GLARE: FlagAdvice(
        "At night, the glare of lamps hides the shapes of vehicles.",
        "Lower the camera's exposure, or view the traffic from behind or from the side. Check this time by eye.",
    ),
    Flag.BROKEN_TRACKS: FlagAdvice(
        "Many vehicles were lost on their way across it, so the count may be low.",
        "Move it to where vehicles do not hide each other, or try another detector. Check its proof strip.",
    ),
    Flag.UNCOUNTED_TRAFFIC: FlagAdvice(
        "Much of what moved across it was not detected, so the count may be low.",
        "Check its proof strip. Try another detector or teach one this view, and keep the line clear of trees.",
    ),
    Flag.UNMATCHED_MOVEMENTS: FlagAdvice(
        "Many vehicles were not seen both to enter and to leave the junction, so turning counts are low.",
        "Draw a leg across every arm, close to the junction and ahead of any queue.",
    ),
    Flag.GROUND_POINTS: FlagAdvice(
        "The ground points do not fit this view or the size of its cars, so speeds are left out.",
        "Give the points in metres, not in centimetres, feet or degrees, and check each for a typing mistake.",
    ),
}
