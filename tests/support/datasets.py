"""The third-party data that benchmarks and tests read, from the folder that TALLYCAM_TEST_DATA names."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path


def data_folder() -> Path:
    if "TALLYCAM_TEST_DATA" not in os.environ:
        raise SystemExit("Set TALLYCAM_TEST_DATA to a folder laid out as docs/benchmarks.md describes.")
    return Path(os.environ["TALLYCAM_TEST_DATA"])


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@dataclass(frozen=True)
class Class:
    folder: Path
    present: set[str]
    absent: set[str]
    lfw_names: set[str]

    @property
    def room(self) -> Path:
        return self.folder / "room.jpg"

    @property
    def portraits(self) -> Path:
        return self.folder / "photos"


def classes() -> list[Class]:
    found = []
    for folder in sorted(data_folder().glob("classes/class-*")):
        rows = read_csv(folder / "truth.csv")
        present, absent = ({row["id"] for row in rows if row["status"] == status} for status in ("present", "absent"))
        found.append(Class(folder, present, absent, {row["lfw_name"] for row in rows}))
    return found
