"""Live cameras: `python -m benchmarks.live streams | idle | month`."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import tomli_w

import tallycam
from benchmarks.timing import print_rows, run_once
from tallycam.attendance.people.places import add_room
from tallycam.live.counter.results import camera_count
from tallycam.live.counter.setups import CounterDefinition, find_or_add_setup
from tallycam.live.status import read_camera_statuses
from tallycam.media.frame import Frame
from tallycam.media.video import Video
from tallycam.output.video import write_video
from tallycam.store.camera_tables import passages, spans
from tallycam.store.rows import add_rows
from tallycam.store.site import Site
from tests.support.datasets import data_folder, read_csv
from tests.support.servers import mediamtx, publishing

CLIP = "traffic/avenue.mp4"
_SETTLE_S = 3.0


class Process:
    """What Linux knows of the watcher."""

    def __init__(self, pid: int) -> None:
        self._folder = Path("/proc", str(pid))

    @property
    def cpu_s(self) -> float:
        return sum(map(int, (self._folder / "stat").read_text().rpartition(")")[2].split()[11:13])) / 100

    @property
    def megabytes(self) -> float:
        return int((self._folder / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def watching(site: Path, cameras: dict[str, dict[str, object]]) -> Iterator[Process]:
    """The real command, from when every camera is at work."""
    site.mkdir(exist_ok=True)
    (site / "cameras.toml").write_text(tomli_w.dumps({"cameras": cameras, "health": {"port": 0}}))
    with subprocess.Popen(
        [sys.executable, "-m", "tallycam", "watch", "--site", site], stderr=subprocess.DEVNULL
    ) as child:
        try:
            deadline_s = time.monotonic() + 60
            while not all(status.healthy for status in read_camera_statuses(site=site)):
                if child.poll() is not None or time.monotonic() > deadline_s:
                    raise SystemExit(f"The cameras did not start: {read_camera_statuses(site=site)}")
                time.sleep(0.2)
            time.sleep(_SETTLE_S)
            yield Process(child.pid)
        finally:
            child.terminate()


def streams(folder: Path, number: int, loops: int) -> None:
    """Each camera plays the avenue from another point, so any whole number of loops holds the same vehicles."""
    clip, site = data_folder() / CLIP, folder / "site"
    truth = [row for row in read_csv(clip.with_name("counts.csv")) if row["clip"] == clip.name]
    loop_s, names = Video(clip).duration_s, [f"road-{n + 1}" for n in range(number)]
    with ExitStack() as stack:
        address = stack.enter_context(mediamtx(folder))
        for place, name in enumerate(names):
            stack.enter_context(publishing(clip, f"{address}/{name}", loop_s * place / number))
        cameras = {
            name: {"role": "traffic", "source": f"{address}/{name}", "lines": [truth[0]["line"]]} for name in names
        }
        process = stack.enter_context(watching(site, cameras))
        start_s, cpu_s, first, lags_s = time.time(), process.cpu_s, read_camera_statuses(site=site), []
        while time.time() < start_s + loops * loop_s:
            time.sleep(min(1, max(0, start_s + loops * loop_s - time.time())))
            lags_s += [status.lag_s for status in read_camera_statuses(site=site)]
        cores, last = (process.cpu_s - cpu_s) / (loops * loop_s), read_camera_statuses(site=site)
        time.sleep(_SETTLE_S)  # The last vehicles clear the line.
        megabytes = process.megabytes
    period = [datetime.fromtimestamp(time_s, UTC) for time_s in (start_s, start_s + loops * loop_s)]
    counts = [camera_count(name, *period, site=site) for name in names]
    dropped = sum(after.dropped - before.dropped for before, after in zip(first, last, strict=True))
    print_rows(
        ["Streams", "Cores", "MB", "Worst lag, s", "Frames dropped", "Time counted", "Flags"],
        [
            *(number, f"{cores:.2f}", round(megabytes), f"{max(lags_s):.2f}"),
            f"{dropped} of {round(sum(status.fps for status in last) * loops * loop_s)}",
            f"{sum(count.duration_s for count in counts) / (number * loops * loop_s):.1%}",
            ", ".join(sorted({flag for count in counts for flag in count.flags})) or "none",
        ],
    )
    from_file = tallycam.count(clip, truth[0]["line"], site=folder / "other")
    print_rows(
        ["Direction", "True, a loop", "From the file", "Each camera, a loop"],
        *(
            [
                *(
                    row["direction"],
                    f"{row['low']} to {row['high']}",
                    count_motor_vehicles(from_file, row["direction"]),
                ),
                " ".join(f"{count_motor_vehicles(count, row['direction']) / loops:g}" for count in counts),
            ]
            for row in truth
        ),
    )


def count_motor_vehicles(count: tallycam.Count, direction: str) -> int:
    return len(count.flow(count.scene.lines[0], direction).motor_times_s)


def idle(folder: Path, seconds: float = 6) -> None:
    """Four cameras of each role on an empty road with a sensor's noise, beside a process that only decodes."""
    road, random, video = (
        next(Video(data_folder() / CLIP).frames()).pixels,
        np.random.default_rng(0),
        folder / "idle.mp4",
    )
    noisy = (
        (road + random.integers(-4, 5, road.shape[:2])[..., None]).clip(0, 255).astype(np.uint8) for _ in range(50)
    )
    write_video((Frame(pixels, n / 25) for n, pixels in enumerate(noisy)), video, 25)
    roles = {"room": {"room": "A1"}, "door": {"allow": ["nobody"]}, "traffic": {"lines": ["280,300,900,300"]}}
    add_room("A1", site=folder / "site")
    with mediamtx(folder) as address, publishing(video, source := f"{address}/idle"):
        decoding = f"import av\nfor _ in av.open('{source}', options={{'rtsp_transport': 'tcp'}}).decode(video=0): pass"
        with subprocess.Popen([sys.executable, "-c", decoding]) as child:
            time.sleep(_SETTLE_S + 1)
            rows = [["decoding alone", f"{measure_load(Process(child.pid), seconds):.1%}"]]
            child.kill()
        for role, keys in roles.items():
            cameras = {f"{role}-{n}": {"role": role, "source": source, **keys} for n in range(4)}
            with watching(folder / "site", cameras) as process:
                rows.append([role, f"{measure_load(process, seconds) / len(cameras):.1%}"])
    print_rows(["An idle camera", "Share of a core"], *rows)


def measure_load(process: Process, seconds: float) -> float:
    before_s = process.cpu_s
    time.sleep(seconds)
    return (process.cpu_s - before_s) / seconds


def month(folder: Path, days: int = 30, per_day: int = 20_000) -> None:
    """Reading made-up counts."""
    site, definition = Site(folder), CounterDefinition("usb:0", 0, ["main=0,9,9,9"], None, None)
    setup = {"setup_id": find_or_add_setup(site, "road", definition, Frame(np.zeros((16, 16, 3), np.uint8))).id}
    start_s = time.time() - 86_400 * days
    car = setup | {"kind": "car", "line": "main", "direction": "forward", "lane": "", "from_leg": "", "to_leg": ""}
    with site.writing() as db:
        minutes_s = (start_s + 60 * minute for minute in range(1440 * days))
        add_rows(db, spans, [setup | {"start_s": s, "end_s": s + 60, "flag": ""} for s in minutes_s])
        add_rows(db, passages, [car | {"time_s": start_s + 86_400 * n / per_day} for n in range(days * per_day)])
    read = ("camera", "counts", "road", "--site", folder, "--out", folder / "counts.csv")
    print_rows(
        ["Road users", "Database, MB", "The last day", "The month, by the hour"],
        [
            *(days * per_day, round((folder / "tallycam.db").stat().st_size / 1e6), run_once(*read)),
            run_once(*read, "--interval", "1h", "--from", datetime.fromtimestamp(start_s).date()),
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=("streams", "idle", "month"))
    parser.add_argument("--streams", type=int, default=10)
    parser.add_argument("--loops", type=int, default=1, help="how many times the 59 s clip is played")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.case == "streams":
            streams(Path(folder), options.streams, options.loops)
        elif options.case == "idle":
            idle(Path(folder))
        else:
            month(Path(folder))


if __name__ == "__main__":
    main()
