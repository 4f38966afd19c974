"""HOTA from stored detections, on every frame and on every sixth.

python -m benchmarks.tracking
"""

from benchmarks.timing import print_rows
from tallycam.tracking.association import ASSOCIATIONS
from tests.support.accuracy.tracks import mean_hota


def main() -> None:
    rows = (
        [name, *(f"{mean_hota(pattern, step, name):.1f}" for pattern in ("MOT17-*", "aicity-*") for step in (1, 6))]
        for name in ASSOCIATIONS
    )
    print_rows(["Association", "MOT17, every frame", "Every sixth", "AI City, every frame", "Every sixth"], *rows)


if __name__ == "__main__":
    main()
