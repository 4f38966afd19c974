"""Writes study.zip: a drawn street in two files of one name, a scene file, and a corrected study at format 1.

Run it with the release's code and not with today's: `PYTHONPATH=RELEASE/src:RELEASE python write_study.py study.zip`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import tallycam
from tests.support.roads import street_clip

SCENE = """
[[lines]]
name = "=High Street"
points = [[180, 180], [460, 180]]
forward = "south"
backward = "north"
[[legs]]
name = "top"
compass = "N"
points = [[180, 110], [460, 110]]
[[legs]]
name = "bottom"
compass = "S"
points = [[180, 280], [460, 280]]
"""


def write(folder, site):
    for hour, (start_s, end_s) in {"07": (0, 10), "08": (10, 20)}.items():
        (folder / "videos" / hour).mkdir(parents=True)
        street_clip(folder / "videos" / hour / "00.mp4", start_s, end_s, rate=10)
    (folder / "scene.toml").write_text(SCENE)
    options = {"detector": "motion", "zone": "UTC", "site": site}
    count = tallycam.count(folder / "videos", scene=folder / "scene.toml", study=folder / "junction", **options)
    south = [event for event in count.events if event.direction == "forward" and event.time_s > 10]
    through = [event for event in count.events if event.is_movement and event.time_s > 10]
    corrections = tallycam.Corrections(folder / "junction", by="tester", note="checked", site=site)
    corrections.remove(south[0].id)
    corrections.reclassify(south[1].id, "bus")
    corrections.reroute(through[0].id, "top", "top")
    corrections.add(1, "motorcycle", direction="north")  # in the first file: the release put it in the second
    corrections.add(19, "truck", from_leg="bottom", to_leg="top")
    corrections.reclassify("A5", "bus")
    corrections.remove(south[2].id)
    corrections.undo(7)

    # With no line given, one was proposed.
    count = tallycam.count(folder / "videos/08/00.mp4", study=folder / "proposed", **options)
    tallycam.Corrections(folder / "proposed", by="tester", site=site).reclassify(count.events[1].id, "bus")
    for study in ("junction", "proposed"):
        for file in (folder / study).iterdir():
            if file.name not in ("study.json", "corrections.jsonl", "events.csv", "totals.csv"):
                file.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch) / "survey", Path(scratch) / "site")
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", Path(scratch) / "survey")
