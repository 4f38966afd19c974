"""Binary classifiers. Each is trained into plain arrays, and predicts from them in NumPy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tallycam.boxes import Floats, Mask
from tallycam.errors import TallycamError
from tallycam.extras import Extra, require_extra
from tallycam.learn.bp_network import BpNetwork

CLASSIFIERS = ("bp", "perceptron", "svm")
KERNELS = ("linear", "rbf")


@dataclass(frozen=True)
class Recipe:
    classifier: str = "bp"
    iterations: int = 1000  # bp's steps on 64 samples each, or the perceptron's limit on passes
    learning_rate: float = 0.05  # of bp
    hidden: int = 32  # bp's hidden units
    kernel: str = "linear"  # of svm

    def __post_init__(self) -> None:
        for name, value, choices in (("classifier", self.classifier, CLASSIFIERS), ("kernel", self.kernel, KERNELS)):
            if value not in choices:
                raise TallycamError(f"There is no {name} called {value!r}. Choose from: {', '.join(choices)}.")
        limits = {"iterations": (self.iterations, 10**6), "hidden units": (self.hidden, 4096)}
        for name, (number, limit) in (limits | {"learning rate": (self.learning_rate, 10)}).items():
            if not 0 < number <= limit:
                raise TallycamError(f"The {name} must be above 0 and at most {limit}, not {number}.")

    def check_installed(self) -> None:
        if self.classifier != "bp":
            require_extra(Extra.RESEARCH, f"Training the {self.classifier} classifier", "sklearn")


@dataclass(frozen=True)
class BinaryClassifier:
    arrays: dict[str, Floats]

    @classmethod
    def train(cls, features: Floats, targets: Mask, recipe: Recipe) -> Self:
        """Both classes weigh the same, however many samples each has."""
        recipe.check_installed()
        mean, deviation = features.mean(axis=0), features.std(axis=0)
        deviation = deviation + 0.01 * deviation.mean() + 1e-9
        train = {"bp": _train_bp, "perceptron": _train_perceptron, "svm": _train_svm}[recipe.classifier]
        return cls({"mean": mean, "deviation": deviation} | train((features - mean) / deviation, targets, recipe))

    def margins(self, features: Floats) -> Floats:
        """Above 0 for the class that was true in training."""
        arrays = dict(self.arrays)
        inputs = (features - arrays.pop("mean")) / arrays.pop("deviation")
        if "hidden_weights" in arrays:
            return BpNetwork(**arrays).margins(inputs)
        if (vectors := arrays.get("support_vectors")) is not None:
            squared = (inputs**2).sum(axis=1, keepdims=True) - 2 * inputs @ vectors.T + (vectors**2).sum(axis=1)
            inputs = np.exp(-squared / inputs.shape[1])
        return inputs @ arrays["weights"] + arrays["bias"]


def _train_bp(inputs: Floats, targets: Mask, recipe: Recipe) -> dict[str, Floats]:
    network = BpNetwork.untrained(inputs.shape[1], recipe.hidden)
    return vars(network.train(inputs, targets.astype(np.float32), recipe.iterations, recipe.learning_rate))


def _train_perceptron(inputs: Floats, targets: Mask, recipe: Recipe) -> dict[str, Floats]:
    from sklearn.linear_model import Perceptron

    model = Perceptron(max_iter=recipe.iterations, class_weight="balanced", random_state=0).fit(inputs, targets)
    return {"weights": model.coef_[0], "bias": model.intercept_}


def _train_svm(inputs: Floats, targets: Mask, recipe: Recipe) -> dict[str, Floats]:
    from sklearn.svm import SVC

    if recipe.kernel == "linear":
        return dict(zip(("weights", "bias"), train_linear_svm(inputs, targets, 3 / inputs.shape[1]), strict=True))
    model = SVC(C=3, gamma=1 / inputs.shape[1], class_weight="balanced").fit(inputs, targets)
    return {"support_vectors": inputs[model.support_], "weights": model.dual_coef_[0], "bias": model.intercept_}


def train_linear_svm(
    inputs: Floats, targets: Mask, cost: float, positive_weight: float | None = None
) -> tuple[Floats, ...]:
    """The weights and the bias. Without a `positive_weight`, both classes weigh the same in all."""
    from sklearn.svm import LinearSVC

    weights = "balanced" if positive_weight is None else {True: positive_weight, False: 1}
    model = LinearSVC(C=cost, class_weight=weights, dual=False, intercept_scaling=10, tol=1e-3).fit(inputs, targets)
    return model.coef_[0].astype(np.float32), model.intercept_.astype(np.float32)
