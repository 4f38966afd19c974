"""Processor time for corrections and the results page on a day's study.

Run `python -m benchmarks.review FOLDER [CASE]` on a folder in which `benchmarks.survey_day` has made its cases.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tallycam
from benchmarks.survey_day import CASES
from benchmarks.timing import print_rows, run_once
from tallycam.admin.studies.catalogue import SiteStudy
from tallycam.web.studies import gallery, work
from tallycam.web.studies.explore import EventChoice, read_view


@dataclass(frozen=True)
class _LooseStudy(SiteStudy):
    """A web study whose folder lies outside its site."""

    own_folder: Path = Path()

    @property
    def folder(self) -> Path:
        return self.own_folder


def _time(name: str, job: Callable[[], object]) -> list[object]:
    start_s = time.process_time()
    job()
    return [name, f"{time.process_time() - start_s:.2f} s"]


def main() -> None:
    case = sys.argv[2] if sys.argv[2:] else "road"
    folder = Path(sys.argv[1]).resolve() / case
    options, site = CASES[case](folder), folder / "site"
    with tempfile.TemporaryDirectory() as scratch:
        web = _LooseStudy(*[None] * 10, site, "UTC", Path(scratch))
        study = web.results_folder
        run_once(
            "count", folder / "videos", "--scene", folder / "scene.toml", "--site", site, "--study", study, *options
        )
        corrections, ids = tallycam.Corrections(study, site=site), list(map(str, range(100, 1100)))
        rows = [
            [
                "Command line, with start-up",
                f"{run_once('correct', 'remove', study, 1, '--site', site).processor_s:.2f} s",
            ],
            _time("Python, the first correction", lambda: corrections.remove(2)),
            _time("Python, a later one", lambda: corrections.reclassify(3, "bus")),
            _time("The results page, at first", lambda: (work.refresh_view(web), read_view(web).summarise(False))),
            _time("Browser, one event", lambda: work.correct(web, None, "", None, "remove", {"event": "4"})),
            _time("The results page, after that", lambda: (work.refresh_view(web), read_view(web).summarise(False))),
            _time("A page of events, and the chart", lambda: read_view(web).list_events(EventChoice(page=9))),
            _time("A page of the gallery", lambda: gallery.list_gallery(web, None, 0)),
            _time("60 events at once", lambda: corrections.reclassify(range(10, 70), "van")),
            _time("Their undo", lambda: corrections.undo(5)),
            _time("Excluding an interval", lambda: corrections.exclude(3600)),
            _time("1,000 events at once", lambda: corrections.reclassify(ids, "van")),
            _time("One event after those", lambda: corrections.remove(5)),
            _time("Writing all files", corrections.export),
        ]
        print_rows([f"{len(corrections.read().events):,} events", "Processor time"], *rows)


if __name__ == "__main__":
    main()
