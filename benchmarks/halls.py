"""Roll calls at scale: video, several photos, a full hall, an hour of strangers and a huge roster.

python -m benchmarks.halls [five-photos] [hall] [sweeps] [film] [hour] [huge-roster]
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

import tallycam
from benchmarks.timing import print_rows, run_command
from tallycam.attendance.roll.identify import FaceIdentifier
from tallycam.faces.methods import RECOGNISERS
from tallycam.media.frame import Frame
from tallycam.store.templates import Gallery
from tests.support.accuracy.roll_calls import FACES_IN_A_ROOM, Product
from tests.support.datasets import Class, classes

PHONE_RATE, PHONE_BITS_S = 30, 15_000_000


def handheld(pixels: np.ndarray, random: np.random.Generator, zoom: float = 1, pan: float = 0) -> np.ndarray:
    """The picture as a phone in a hand might film it: shifted, tilted, smeared and noisy."""
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 0.1), zoom)
    matrix[:, 2] += random.normal(0, 1.5, 2) + np.array([pan * width, 0])
    moved = cv2.warpAffine(pixels, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    smeared = cv2.blur(moved, (int(random.integers(1, 7)), 1))
    return cv2.add(smeared, cv2.cvtColor(random.integers(0, 10, (height, width), np.uint8), cv2.COLOR_GRAY2BGR))


def sweep(room: Class, seconds: float, rate: float) -> Iterator[Frame]:
    """From one side of the room to the other, with all of it in view halfway."""
    pixels, random = cv2.imread(str(room.room)), np.random.default_rng(0)
    for time_s in np.arange(0, seconds, 1 / rate):
        yield Frame(handheld(pixels, random, pan=0.3 - 0.6 * time_s / seconds), time_s)


def record_as_phone(frames: Iterator[Frame], path: Path) -> None:
    """H.264 at a fixed bit rate, which is most of what decoding it costs."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", PHONE_RATE, {"preset": "superfast"})
        stream.width, stream.height, stream.bit_rate = 1920, 1080, PHONE_BITS_S
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels, "bgr24")))
        container.mux(stream.encode())


@dataclass
class MemorySource:
    """A source made of frames in memory."""

    stream: Iterator[Frame]

    def frames(self, may_skip_s=None) -> Iterator[Frame]:
        return self.stream


def identify_present(product: Product, frames: Iterator[Frame], gallery: Gallery) -> set[str]:
    identifier = FaceIdentifier(product.methods)
    identifier.add_source(MemorySource(frames))
    return set(identifier.identify(gallery).roll.present)


def describe_outcome(present: list[str], rooms: list[Class]) -> str:
    truly_present = set().union(*(room.present for room in rooms))
    missed, wrong = len(truly_present - set(present)), len(set(present) - truly_present)
    return f"{missed / len(truly_present):.1%} missed ({missed} of {len(truly_present)}), {wrong} wrongly present"


def enrol(rooms: list[Class], site: Path) -> None:
    tallycam.enroll([room.portraits for room in rooms], consent="Benchmark", site=site)


def five_photos(rooms: list[Class], site: Path) -> str:
    """A roster of 200 across five photos"""
    enrol(rooms[:5], site)
    return describe_outcome(tallycam.roll([room.room for room in rooms[:5]], site=site).present, rooms[:5])


def hall(rooms: list[Class], site: Path) -> str:
    """320 faces in one 17-megapixel photo, a roster of 320"""
    enrol(rooms[:8], site)
    tiles, photo = [cv2.imread(str(room.room)) for room in rooms[:8]], site.with_name("hall.jpg")
    cv2.imwrite(str(photo), np.vstack([np.hstack(tiles[row : row + 2]) for row in range(0, 8, 2)]))
    run = run_command("roll", photo, "--site", site, "--json", repeats=1)
    return f"{describe_outcome(json.loads(run.output)['present'], rooms[:8])}; {run}"


def sweeps(rooms: list[Class], site: Path) -> str:
    """Six sweeps of a room, 180 people present"""
    product, sweep_hits, best_frame_hits, wrong = Product(rooms[:6], site), 0, 0, 0
    for room in rooms[:6]:
        frames, gallery = list(sweep(room, 6, 5)), product.galleries[room.folder]
        marked = identify_present(product, iter(frames), gallery)
        sweep_hits, wrong = sweep_hits + len(marked & room.present), wrong + len(marked - room.present)
        best_frame_hits += max(
            len(identify_present(product, iter([frame]), gallery) & room.present) for frame in frames[11:20]
        )
    return f"{sweep_hits} marked and {wrong} wrongly present, against {best_frame_hits} from each sweep's best frame"


def film(rooms: list[Class], site: Path) -> str:
    """A 30 s sweep at 1080p, whole command"""
    enrol(rooms[:1], site)
    clip = site.with_name("sweep.mp4")
    record_as_phone(sweep(rooms[0], 30, PHONE_RATE), clip)
    run = run_command("roll", clip, "--site", site, "--json", repeats=3)
    summary, megabits_s = describe_outcome(json.loads(run.output)["present"], rooms[:1]), clip.stat().st_size * 8 / 30e6
    return f"{30 / run.seconds:.1f} times real time at {megabits_s:.0f} Mbit/s; {run}; {summary}"


def hour(rooms: list[Class], site: Path) -> str:
    """Strangers named in an hour, as 240 of them each come back sixty times"""
    product, random = Product(rooms[6:], site), np.random.default_rng(0)
    pictures, identifier = [cv2.imread(str(room.room)) for room in rooms[:6]], FaceIdentifier(product.methods)
    identifier.add_source(MemorySource(Frame(handheld(pictures[turn % 6], random), turn * 10.0) for turn in range(360)))
    decisions = [identifier.identify(gallery) for gallery in product.galleries.values()]
    named, tries = sum(len(decision.roll.present) for decision in decisions), 6 * FACES_IN_A_ROOM * len(decisions)
    return f"{named / tries:.2%} ({named} of {tries}); {len(decisions[0].faces)} faces told apart"


def huge_roster(rooms: list[Class], site: Path) -> str:
    """One face against 100,000 people"""
    templates = np.random.default_rng(0).standard_normal((100_000, 1, 128), np.float32)
    matcher, start_s = RECOGNISERS.make(None, "CPU").fit(list(templates)), time.perf_counter()
    for face in templates[:50]:
        matcher.scores([face])
    return f"{(time.perf_counter() - start_s) * 1000 / 50:.1f} ms"


CASES = {case.__name__.replace("_", "-"): case for case in (five_photos, hall, sweeps, film, hour, huge_roster)}


def main() -> None:
    names, rows = sys.argv[1:] or list(CASES), []
    if not set(names) <= set(CASES):
        raise SystemExit(f"Choose from: {', '.join(CASES)}.")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append([CASES[name].__doc__, CASES[name](classes(), Path(scratch, "site"))])
    print_rows(["Case", "Result"], *rows)


if __name__ == "__main__":
    main()
