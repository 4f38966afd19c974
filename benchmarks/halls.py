"""Roll calls at scale: video, several photos, a full hall, an hour of strangers and a huge roster.

python -m benchmarks.halls
"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import tallycam
from benchmarks.data import Class, classes
from benchmarks.faces import FACES_IN_A_ROOM, Product
from benchmarks.timing import print_rows, run_command
from tallycam.attendance.roll_call import RollCall
from tallycam.media.frame import Frame
from tallycam.output.video import write_video
from tallycam.store.templates import Gallery


def handheld(pixels: np.ndarray, random: np.random.Generator, zoom: float = 1, pan: float = 0) -> np.ndarray:
    """The picture as a phone in a hand might film it: shifted, tilted, smeared and noisy."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 0.1), zoom)
    matrix[:, 2] += random.normal(0, 1.5, 2) + np.array([pan * width, 0])
    moved = cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    smeared = cv2.blur(moved, (int(random.integers(1, 7)), 1))
    return cv2.add(smeared, random.integers(0, 10, (height, width, 1), np.uint8).repeat(3, axis=2))


def sweep(one: Class, seconds: float, rate: float) -> Iterator[Frame]:
    """From one side of the room to the other, with all of it in view halfway."""
    pixels, random = cv2.imread(str(one.room)), np.random.default_rng(0)
    for time_s in np.arange(0, seconds, 1 / rate):
        yield Frame(handheld(pixels, random, pan=0.3 - 0.6 * time_s / seconds), time_s)


@dataclass
class Footage:
    """A source made of frames in memory."""

    stream: Iterator[Frame]

    def frames(self, may_skip_s=None) -> Iterator[Frame]:
        return self.stream


def present_in(product: Product, frames: Iterator[Frame], gallery: Gallery) -> set[str]:
    call = RollCall(product.methods)
    call.look_at(Footage(frames))
    return set(call.decide(gallery).roll.present)


def sweep_against_frames(product: Product, one: Class) -> tuple[int, int]:
    """How many of those present the whole sweep finds, and its best frame alone."""
    frames, gallery = list(sweep(one, 6, 5)), product.galleries[one.folder]
    singles = [present_in(product, iter([frame]), gallery) for frame in frames[11:20]]
    return len(present_in(product, iter(frames), gallery) & one.present), max(len(s & one.present) for s in singles)


def hour_of_strangers(product: Product, rooms: list[Class]) -> str:
    """Six rooms take turns for an hour, so that each stranger comes back sixty times as a new track."""
    random, pictures = np.random.default_rng(0), [cv2.imread(str(one.room)) for one in rooms[:6]]
    call = RollCall(product.methods)
    call.look_at(Footage(Frame(handheld(pictures[turn % 6], random), turn * 10.0) for turn in range(360)))
    decisions = [call.decide(product.galleries[one.folder]) for one in rooms[6:]]
    named, tries = sum(len(one.roll.present) for one in decisions), 6 * FACES_IN_A_ROOM * len(decisions)
    return f"{named / tries:.2%} ({named} of {tries}); {len(decisions[0].faces)} faces told apart"


def match_ms(product: Product, people: int) -> float:
    templates = np.random.default_rng(0).standard_normal((people, 1, 128), np.float32)
    matcher, started = product.methods.recogniser.fit(list(templates)), time.perf_counter()
    for face in templates[:50]:
        matcher.scores([face])
    return (time.perf_counter() - started) * 1000 / 50


def outcome(present: list[str], rooms: list[Class]) -> str:
    there = set().union(*(one.present for one in rooms))
    missed, wrong = len(there - set(present)), len(set(present) - there)
    return f"{missed / len(there):.1%} missed ({missed} of {len(there)}), {wrong} wrongly present"


def main() -> None:
    rooms = classes()
    with tempfile.TemporaryDirectory() as scratch:
        site, hall, film = (Path(scratch, name) for name in ("site", "hall.jpg", "sweep.mp4"))
        product = Product(rooms, site)
        for count, course in ((5, "five"), (8, "hall")):
            tallycam.enroll([one.portraits for one in rooms[:count]], consent="Benchmark", course=course, site=site)
        five = tallycam.roll([one.room for one in rooms[:5]], course="five", site=site)
        tiles = [cv2.imread(str(one.room)) for one in rooms[:8]]
        cv2.imwrite(str(hall), np.vstack([np.hstack(tiles[row : row + 2]) for row in range(0, 8, 2)]))
        in_hall = tallycam.roll(hall, course="hall", site=site)
        hall_run = run_command("roll", hall, "--course", "hall", "--site", site, repeats=1)
        write_video(sweep(rooms[0], 30, 30), film, 30)
        film_run = run_command("roll", film, "--course", rooms[0].folder.name, "--site", site, repeats=3)
        whole, best = np.sum([sweep_against_frames(product, one) for one in rooms[:6]], axis=0)
        print_rows(
            ["Case", "Result"],
            ["A roster of 200 across five photos", outcome(five.present, rooms[:5])],
            ["320 faces in one 17-megapixel photo", f"{outcome(in_hall.present, rooms[:8])}; {hall_run}"],
            ["Six sweeps, 180 people present", f"{whole} marked, against {best} from each sweep's best frame"],
            ["A 30 s sweep at 1080p, whole command", f"{30 / film_run.seconds:.1f} times real time; {film_run}"],
            ["Strangers named in an hour", hour_of_strangers(product, rooms)],
            ["One face against 100,000 people", f"{match_ms(product, 100_000):.1f} ms"],
        )


if __name__ == "__main__":
    main()
