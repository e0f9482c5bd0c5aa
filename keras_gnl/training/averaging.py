"""A running mean of the weights, which is rid of the last batches' noise."""

import dataclasses

import numpy as np

NUM_SAMPLES = 200
"""How often the weights are sampled in a whole training."""

MEMORY = 0.1
"""The mean covers about this last share of the samples so far."""


@dataclasses.dataclass
class RunningMean:
    """Averages a model's weights, and keeps the lasso's exact zeros."""

    means: list[np.ndarray] = dataclasses.field(default_factory=list)
    count: int = 0
    next_sample: float = 0.0

    def is_due(self, done: float) -> bool:
        """Tells whether to sample, now that this share of training is done."""
        due = done >= self.next_sample
        if due:
            self.next_sample = done + 1 / NUM_SAMPLES
        return due

    def add(self, weights: list[np.ndarray]) -> None:
        self.count += 1
        uptake = min(1, 1 / (MEMORY * self.count))
        self.means = [
            mean + uptake * (weight - mean)
            for mean, weight in zip(self.means or weights, weights, strict=True)
        ]

    def weights(self, present: list[np.ndarray]) -> list[np.ndarray]:
        """Returns the means, with zeros where the `present` weights are."""
        return [
            np.where(weight == 0, weight, mean)
            for mean, weight in zip(self.means, present, strict=True)
        ]
