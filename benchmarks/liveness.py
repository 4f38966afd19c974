"""Attack and false-rejection rates, for the passive verdict and for the challenge.

python -m benchmarks.liveness
"""

import random
from collections import Counter

import tallycam
from benchmarks.timing import print_rows
from tallycam.faces.liveness.challenge import Challenge
from tests.support.datasets import data_folder
from tests.support.spoofs import Attempts, held_up, looped


def main() -> None:
    spoof, clips = data_folder() / "spoof", sorted((data_folder() / "face-clips").iterdir())
    kinds = {
        "Real faces (NUAA)": [spoof / "real"],
        "Prints (NUAA)": [spoof / "print"],
        "Minivision's real sample": sorted(spoof.glob("minivision/T*")),
        "Minivision's print and screen": sorted(spoof.glob("minivision/F*")),
        "Live clips": clips,
        "Press photos (LFW)": sorted(data_folder().glob("lfw/images/*/*"))[::10],
    }
    tallies = {kind: Counter(liveness.live for liveness in tallycam.liveness(paths)) for kind, paths in kinds.items()}
    rows = ([kind, *(tally[verdict] for verdict in (True, None, False))] for kind, tally in tallies.items())
    print_rows(["Passive", "Live", "Cannot tell", "Not live"], *rows)

    attempt, generator, photos = Attempts(), random.Random(0), sorted(spoof.glob("real/*"))[::5]
    attacks = {
        "Still photo": [attempt(Challenge.random(generator), held_up(photo, 0)) for photo in photos],
        "Waved photo": [attempt(Challenge.random(generator), held_up(photo, 1)) for photo in photos],
        "Looped recording": [attempt(Challenge.random(generator), looped(clip)) for clip in clips * 4],
    }
    rows = (
        [kind, len(tries), sum(challenge.done > 0 for challenge in tries), sum(challenge.passed for challenge in tries)]
        for kind, tries in attacks.items()
    )
    print_rows(["Challenge", "Attempts", "Got past the first action", "Passed"], *rows)


if __name__ == "__main__":
    main()
