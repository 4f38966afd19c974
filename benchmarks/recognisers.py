"""Each recogniser on LFW's pairs, and the three published claims for the Siamese head.

python -m benchmarks.recognisers
"""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.timing import print_rows
from tallycam.boxes import normalise
from tallycam.faces.methods import RECOGNISERS
from tallycam.faces.recognisers.siamese import Siamese
from tallycam.learn.siamese import SAME_DISTANCE
from tests.support.accuracy.recognisers import lfw_accuracy, lfw_crops

TRIALS = 10


class Experiments:
    """Open-set identification: one photo enrols a person and another is the probe. A stranger must get no name."""

    def __init__(self, base: str, crops: dict[Path, np.ndarray]) -> None:
        self.base = RECOGNISERS.make(base, "CPU")
        photos = defaultdict(list)
        for path, crop in crops.items():
            photos[path.parent].append(crop)
        portraits, probes = np.array([own[:2] for own in photos.values() if len(own) > 1]).swapaxes(0, 1)
        self.portraits = Siamese(self.base).portrait_templates(portraits)[:, None]
        self.probes = self.base.templates(probes)[:, None]

    def draws(self) -> list[np.ndarray]:
        return [np.random.default_rng(seed).permutation(len(self.probes)) for seed in range(TRIALS)]

    def without_head(self, people: np.ndarray, enrolled: int, threshold: float) -> float:
        cosines = normalise(self.probes[people, 0]) @ normalise(self.portraits[people[:enrolled], 0, :128]).T
        return self._accuracy(cosines, threshold)

    def with_head(self, method: Siamese, people: np.ndarray, enrolled: int) -> float:
        probes, gallery = method.directions(self.probes[people]), method.directions(self.portraits[people[:enrolled]])
        return self._accuracy(-method.head.distances(probes, gallery), -SAME_DISTANCE)

    def train_head(self, people: np.ndarray) -> Siamese:
        method = Siamese(self.base)
        method.learn(self.portraits[people], len(people))
        return method

    @staticmethod
    def _accuracy(scores: np.ndarray, threshold: float) -> float:
        truth = np.where(np.arange(len(scores)) < scores.shape[1], np.arange(len(scores)), -1)
        return np.mean(np.where(scores.max(axis=1) > threshold, scores.argmax(axis=1), -1) == truth)

    def growth(self, order: np.ndarray) -> list[float]:
        """From 10 people to 100, with half as many strangers: the first head kept, then fine-tuned as each ten join."""
        first_head, tuned = self.train_head(order[:10]), self.train_head(order[:10])
        results = []
        for size in range(20, 101, 10):
            tuned.learn(self.portraits[order[:size]], 10)
            if size in (50, 100):
                results += [self.with_head(method, order[: size * 3 // 2], size) for method in (first_head, tuned)]
        return results

    def column(self) -> list[str]:
        draws = self.draws()
        method = self.train_head(draws[0][:200])
        started = time.perf_counter()
        size = len(method.learn(self.portraits[draws[0][:201]], 1))
        tuning_s = time.perf_counter() - started
        shares = [
            np.mean([self.without_head(order[:100], 100, 0.6) for order in draws]),
            np.mean([self.without_head(order[:15], 10, 0.4) for order in draws]),
            np.mean([self.with_head(self.train_head(order[:10]), order[:15], 10) for order in draws]),
            np.mean([self.without_head(order[:150], 100, 0.4) for order in draws]),
            *np.mean([self.growth(order) for order in draws], axis=0),
        ]
        return [*(f"{share:.1%}" for share in shares), f"{tuning_s:.2f} s, {size / 1000:.0f} KB"]


def main() -> None:
    crops, names = lfw_crops(), ("mobilefacenet", "sface")
    print_rows(["Recogniser", "LFW, folds 1 to 3"], *([name, f"{lfw_accuracy(name, crops):.2%}"] for name in names))
    cases = [
        "100 people, cosine above 0.6, no head",
        "10 people and 5 strangers, cosine above 0.4, no head",
        "10 people and 5 strangers, with the head",
        "100 people and 50 strangers, cosine above 0.4, no head",
        *(
            f"{size} people and {size // 2} strangers, {how}"
            for size in (50, 100)
            for how in ("first head kept", "fine-tuned")
        ),
        "Adding the 201st person, and the head's size",
    ]
    print_rows(["Case", *names], *zip(cases, *(Experiments(name, crops).column() for name in names), strict=True))


if __name__ == "__main__":
    main()
