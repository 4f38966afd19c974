"""Peak memory when 30 teachers upload at once, and on very large pictures. It reads /proc, so it needs Linux.

Run `python -m benchmarks.memory [uploads|pictures]`.
"""

import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

import tallycam
import tallycam.media.photo
from benchmarks.timing import print_rows
from benchmarks.web import serving
from tallycam.admin import accounts, tokens
from tallycam.attendance.schedule.lessons import add_lesson
from tallycam.store.rows import now
from tallycam.store.site import Site
from tests.support.datasets import Class, classes
from tests.support.videos import mjpeg

TEACHERS = 30
_PICTURES = (
    ("jpg", 50, {}),
    ("jpg", 200, {}),
    ("jpg", 299, {"subsampling": 0}),
    ("jpg", 91, {"progressive": True, "subsampling": 0}),
    ("png", 51, {"compress_level": 1}),
    ("png", 159, {"compress_level": 1}),
    ("tiff", 63, {"compression": "packbits", "strip_size": 2**30}),
    ("heic", 200, {"tile_size": 512, "enc_params": {"preset": "ultrafast"}}),
    ("avif", 53, {"speed": 10}),
    ("webp", 39, {"method": 0}),
)
# A child's peak memory starts at its parent's, so a small process in between starts the command and reports.
_MEASURE = """
import resource, subprocess, sys
process = subprocess.run(sys.argv[1:], capture_output=True, text=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
result = "refused" if "megapixels" in process.stderr else "read"
print(round(usage.ru_maxrss / 1024), round(usage.ru_utime + usage.ru_stime, 1), result)
"""


def class_photo(group: Class, megapixels: float) -> Image.Image:
    with Image.open(group.room) as room:
        scale = (megapixels * 1e6 / (room.width * room.height)) ** 0.5
        return room.resize((int(room.width * scale), int(room.height * scale)), Image.Resampling.BILINEAR)


def uploads(site: Site, group: Class, folder: Path) -> None:
    ids = [path.stem for path in group.portraits.iterdir()]
    rows = [f"{code},C{number}" for number in range(TEACHERS) for code in ids]
    (folder / "roster.csv").write_text("\n".join(["id,course", *rows]))
    tallycam.import_roster(folder / "roster.csv", site=site)
    lessons = [add_lesson(f"C{number}", now(), site=site) for number in range(TEACHERS)]
    accounts.add_account("admin", "admin", site=site)
    with site.writing() as db:
        place = {"room": None, "campus": None, "course": "C0", "door": None, "ask_id": False}
        kiosk = {"Authorization": f"Bearer {tokens.issue(db, 'kiosk', None, 'Hall', place)}"}
    class_photo(group, 12).save(folder / "class.jpg", quality=95)
    photo, frame = (folder / "class.jpg").read_bytes(), next(group.portraits.iterdir()).read_bytes()
    with serving(site) as (web, pid), ThreadPoolExecutor(TEACHERS) as teachers:
        started_s, waits_s = time.perf_counter(), {"page": [], "kiosk": []}
        upload_jobs = [
            teachers.submit(web.post, f"/api/lessons/{row.id}/roll", files={"files": photo}) for row in lessons
        ]
        while not all(upload.done() for upload in upload_jobs):
            waits_s["page"].append(web.get("/courses").elapsed.total_seconds())
            web.post("/api/kiosk/attempt", json={}, headers=kiosk)
            response = web.post("/api/kiosk/frame", content=frame, headers=kiosk | {"Content-Type": "image/jpeg"})
            waits_s["kiosk"].append(response.elapsed.total_seconds())
            time.sleep(0.5)
        marked = sum(not upload.exception() and upload.result().status_code == httpx.codes.OK for upload in upload_jobs)
        peak_kb = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
        waits = (f"{np.median(values_s):.2f} s, {max(values_s):.2f} s" for values_s in waits_s.values())
        print_rows(
            ["Marked", "All done after", "Peak memory", "A page: median, longest", "A kiosk's frame"],
            [f"{marked} of {TEACHERS}", f"{time.perf_counter() - started_s:.0f} s", f"{peak_kb // 1024} MB", *waits],
        )


def pictures(site: Site, group: Class, folder: Path) -> None:
    def measure_roll(name: str, path: Path) -> list[str]:
        command = [sys.executable, "-m", "tallycam", "roll", str(path), "--site", str(site.folder)]
        return [name, *subprocess.check_output([sys.executable, "-c", _MEASURE, *command], text=True).split()]

    rows = []
    for suffix, megapixels, options in _PICTURES:
        class_photo(group, megapixels).save(path := folder / f"class.{suffix}", **options)
        rows.append(
            measure_roll(f"{'progressive ' * ('progressive' in options)}{suffix}, {megapixels} megapixels", path)
        )
    for mode, side_px in (("RGBA", 7200), ("RGBA", 12_640), ("I;16", 12_640), ("RGBA", 17_290)):
        Image.new(mode, (side_px, side_px)).save(path := folder / "blank.png", compress_level=1)
        rows.append(measure_roll(f"blank {mode} png, {side_px**2 / 1e6:.0f} megapixels", path))
    for megapixels, stated in ((37, None), (256, (640, 480))):
        picture = class_photo(group, megapixels)
        name = f"MJPEG in MKV, {megapixels} megapixels{', stated as fewer' * bool(stated)}"
        rows.append(measure_roll(name, mjpeg(folder / "clip.mkv", picture, stated or picture.size)))
    print_rows(["`roll` of", "Peak memory, MB", "Processor time, s", "Result"], *rows)


def main() -> None:
    group = classes()[0]
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder, "site"))
        tallycam.enroll(group.portraits, consent="Benchmark", site=site)
        for part in (uploads, pictures):
            if sys.argv[1:] in ([], [part.__name__]):
                part(site, group, Path(folder))


if __name__ == "__main__":
    main()
