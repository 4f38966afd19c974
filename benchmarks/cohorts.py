"""Strangers named and members missed, among people of one age and background. Nothing was fitted on these people.

python -m benchmarks.cohorts [RECOGNISER...]
"""

import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import print_rows
from tallycam.faces.methods import RECOGNISERS
from tests.support import face_sets
from tests.support.accuracy.cohorts import Cohort, fairface_cohorts, measure


def other_cohorts(recogniser: str) -> Iterator[Cohort]:
    fairface, lfw = (face_sets.templates(name, recogniser) for name in ("fairface", "lfw"))
    two = fairface[np.isin(fairface.column("cohort"), ["Black, 10 to 29", "East and Southeast Asian, 10 to 29"])]
    yield Cohort("Two groups in one class", two, two)
    yield Cohort("London", *(face_sets.templates(f"london-{face}", recogniser) for face in ("neutral", "smiling")))
    pairs = np.flatnonzero(lfw.column("name")[1:] == lfw.column("name")[:-1])
    yield Cohort("LFW", lfw[pairs], lfw[pairs + 1])


def main() -> None:
    for name in sys.argv[1:] or ["sface", "mobilefacenet", "dlib-resnet"]:
        recogniser, rows, total = RECOGNISERS.make(name, "CPU"), [], {}
        for cohort in fairface_cohorts(name):
            rows.append((cohort.name, len(cohort.portraits), tallies := measure(recogniser, cohort)))
            total = {use: total.get(use, Counter()) + tally for use, tally in tallies.items()}
        rows.append(("All of these", sum(row[1] for row in rows), total))
        rows += [(cohort.name, len(cohort.portraits), measure(recogniser, cohort)) for cohort in other_cohorts(name)]
        print_rows(
            [f"{name}: named / missed", "People", *total],
            *(
                [
                    cohort,
                    people,
                    *(
                        f"{n['named'] / n['strangers']:.3%} / {n['missed'] / n['members']:.1%}"
                        for n in tallies.values()
                    ),
                ]
                for cohort, people, tallies in rows
            ),
        )


if __name__ == "__main__":
    main()
