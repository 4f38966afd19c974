"""The result of teaching, with a verdict in plain words."""

from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tallycam.traffic.scene.scene import CLASS_NAMES
from tallycam.training.teach.validation import ValidationScores

_MIN_AP_GAIN = 0.03  # Less than this is chance, on so little footage.
_MIN_SPEEDUP = 1.25
_ENOUGH_VEHICLES = 20


@dataclass(frozen=True)
class Teaching:
    model: Path
    kinds: Counter[str]  # how many tracks or boxes of each class it learned from
    teachers: list[str]
    taught_s: float  # of footage
    held_back_s: float
    steps: int
    device: str
    minutes: float
    lines: list[str]
    vehicles: int  # that cross the lines in the held-back footage, by the labels
    taught: ValidationScores
    stock: ValidationScores
    notices: list[str]

    @property
    def _precision_gain(self) -> int:
        """The smaller of the two AP gains, in whole steps of `_MIN_AP_GAIN`."""
        taught, stock = self.taught, self.stock
        return int(min(taught.map50 - stock.map50, taught.any_class_ap50 - stock.any_class_ap50) / _MIN_AP_GAIN)

    @property
    def is_better(self) -> bool:
        """No less accurate, and either more so or clearly faster."""
        taught, stock = self.taught, self.stock
        gains = stock.miscounted - taught.miscounted, self._precision_gain
        return taught.map50 > 0 and min(gains) >= 0 and (max(gains) > 0 or stock.ms > _MIN_SPEEDUP * taught.ms)

    @property
    def verdict(self) -> str:
        taught, stock = self.taught, self.stock
        speed = f"takes {taught.ms / stock.ms:.0%} of the time"
        if not (taught.any_class_ap50 or stock.any_class_ap50):
            text = "The taught model could not be judged: no road user was found in the footage that was held back."
        elif self.is_better:
            text = f"The taught model is better than {stock.detector} here: it is no less accurate, and {speed}."
        else:
            faults = ["finds road users less well"] * (self._precision_gain < 0 or not taught.map50)
            faults += ["counts worse"] * (taught.miscounted > stock.miscounted)
            text = (
                f"The taught model is no better than {stock.detector} here: it "
                f"{' and '.join(faults) or 'is no more accurate'}, and {speed}. More footage or minutes may help."
            )
        if self.vehicles < _ENOUGH_VEHICLES:
            text += f" The counts prove little: the held-back footage has only {self.vehicles} crossing(s)."
        if missing_classes := [
            name for name in CLASS_NAMES if name not in ("vehicle", "van") and name not in self.kinds
        ]:
            text += f" It has seen no {', '.join(missing_classes)}, and will miss or misname those."
        return text

    def count_error(self, scores: ValidationScores) -> float | None:
        return round(scores.miscounted / self.vehicles, 4) if self.vehicles else None

    def as_json(self) -> dict[str, Any]:
        rows = {"taught": self.taught, "stock": self.stock}
        scores = {name: asdict(scores) | {"count_error": self.count_error(scores)} for name, scores in rows.items()}
        return vars(self) | scores | {"model": str(self.model), "better": self.is_better, "verdict": self.verdict}
