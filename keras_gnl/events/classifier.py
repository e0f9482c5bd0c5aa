"""From features to a probability, in arrays that need no pickle."""

from typing import NamedTuple

import numpy as np
import scipy.optimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

UNITS = (64, 32)
NUM_ROUNDS = 24
BATCHES_A_ROUND = 100


class Classifier(NamedTuple):
    """A logistic regression beside a small network.

    The first does better where events are few, and the second where they are
    many. Each kernel's last row is its bias.
    """

    center: np.ndarray
    scale: np.ndarray
    linear: np.ndarray
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    @classmethod
    def fit(
        cls, cases: np.ndarray, labels: np.ndarray, offset: float, seed: int
    ) -> "Classifier":
        """Takes `(cases, features)`; `offset` undoes how they were sampled."""
        known = np.ma.masked_invalid(cases)
        center = known.mean(0, "float64").filled(0).astype("float32")
        scale = known.std(0, "float64").filled(0).astype("float32")
        scale = np.where(scale > 1e-5 * np.abs(center), scale, np.inf)
        inputs = _standard(cases, center, scale)
        # These weights act as C=0.1, which scikit-learn 1.10 has renamed.
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(inputs.astype("float64"), labels, np.full(len(labels), 0.1))
        linear = np.append(model.coef_, model.intercept_ + offset)[:, None]
        first, second, last = _fit_network(inputs, labels, seed)
        last[-1] += offset
        return cls(center, scale, linear.astype("float32"), first, second, last)

    def standard(self, cases: np.ndarray) -> np.ndarray:
        """Returns the features as the two models see them."""
        return _standard(cases, self.center, self.scale)

    def logits(self, cases: np.ndarray) -> np.ndarray:
        """Returns the two log-odds of each case, as `(cases, 2)`."""
        hidden = inputs = self.standard(cases)
        for kernel in (self.first, self.second):
            hidden = np.maximum(_dense(hidden, kernel), 0)
        return np.hstack(
            [_dense(inputs, self.linear), _dense(hidden, self.last)]
        )


def calibrate(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the weights and bias that best blend log-odds `(..., count)`.

    They are drawn towards the plain mean, which counts where events are few.
    """
    known, count = np.isfinite(labels), logits.shape[-1]
    logits, labels = logits[known].astype("float64"), labels[known]
    usual = np.append(np.full(count, 1 / count), 0)
    pull = np.append(np.full(count, 10), 0.25)

    def loss(blend: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = _dense(logits, blend), blend - usual
        errors = expit(odds) - labels
        value = np.sum(np.logaddexp(0, odds) - labels * odds)
        slope = np.append(errors @ logits, errors.sum())
        return value + pull @ away**2 / 2, slope + pull * away

    bounds = [(0.05, None)] * count + [(None, None)]
    return scipy.optimize.minimize(loss, usual, jac=True, bounds=bounds).x


def probability(logits: np.ndarray, blend: np.ndarray) -> np.ndarray:
    """Applies the result of `calibrate`."""
    return expit(_dense(logits, blend))


def _standard(
    cases: np.ndarray, center: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    """Unknown values become usual ones, and far ones are drawn in."""
    standard = (cases - center) / (2 * scale)
    standard[np.isnan(standard)] = 0
    return 2 * np.arcsinh(standard, out=standard)


def _dense(inputs: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return inputs @ kernel[:-1] + kernel[-1]


def _fit_network(
    inputs: np.ndarray, labels: np.ndarray, seed: int
) -> list[np.ndarray]:
    """Returns the mean weights of the later rounds, which beat the last."""
    random, count = np.random.default_rng(seed), len(inputs)
    size = min(count, int(np.clip(count // BATCHES_A_ROUND, 64, 512)))
    network = MLPClassifier(
        UNITS,
        alpha=0.1,
        batch_size=size,
        learning_rate_init=4e-3,
        shuffle=False,
        random_state=seed,
    )
    rounds = []
    for _ in range(NUM_ROUNDS):
        rows = random.permutation(count)[: size * BATCHES_A_ROUND]
        network.partial_fit(inputs[rows], labels[rows], classes=[0, 1])
        layers = zip(network.coefs_, network.intercepts_, strict=True)
        rounds.append([np.vstack(layer) for layer in layers])
    later = rounds[NUM_ROUNDS // 2 :]
    return [np.mean(layer, axis=0) for layer in zip(*later, strict=True)]
