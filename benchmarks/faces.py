"""The roll call beside its peer, OpenCV's YuNet and SFace, on the composed classes.

python -m benchmarks.faces [--recogniser NAME] [--stranger-rate SHARE]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.timing import print_rows, run_command
from tallycam.settings import STRANGER_RATE
from tests.support.accuracy.roll_calls import Peer, Product, score
from tests.support.datasets import Class, classes

ROWS = (
    "Present, but not marked present",
    "Present, but marked absent with no review",
    "Absent, but marked present",
    "Strangers given a name",
    "Sent to review, a class",
    "Portraits refused",
)


def photo_ms(pipelines: list[Peer | Product], rooms: list[Class]) -> list[float]:
    """The time from the file to the names, with the models loaded. The pipelines take turns, to meet the same load."""
    times = [[] for _ in pipelines]
    for room in rooms * 2:
        for pipeline, times_ms in zip(pipelines, times, strict=True):
            start_s = time.perf_counter()
            pipeline.look(room.room)(room)
            times_ms.append((time.perf_counter() - start_s) * 1000)
    return [statistics.median(times_ms) for times_ms in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recogniser", help="give this recogniser's accuracy alone, without the peer or timings")
    parser.add_argument("--stranger-rate", type=float, default=STRANGER_RATE)
    options, rooms = parser.parse_args(), classes()
    with tempfile.TemporaryDirectory() as site:
        product = Product(rooms, Path(site), options.recogniser, options.stranger_rate)
        product_column = [*score(product, rooms).column(len(rooms)), len(product.refused)]
        if options.recogniser:
            print_rows(["", options.recogniser], *zip(ROWS, product_column, strict=True))
            return
        peer = Peer(rooms)
        peer_column = [*score(peer, rooms).column(len(rooms)), ""]
        peer_ms, our_ms = photo_ms([peer, product], rooms)
        command = run_command("roll", rooms[0].room, "--site", site, "--course", rooms[0].folder.name, "--at", "now")
    print_rows(
        ["", "Peer", "Tallycam"],
        *zip(ROWS, peer_column, product_column, strict=True),
        ["Time for a photo", f"{peer_ms:.0f} ms", f"{our_ms:.0f} ms ({peer_ms / our_ms:.1f} times as fast)"],
        ["A whole command", "", command],
    )


if __name__ == "__main__":
    main()
