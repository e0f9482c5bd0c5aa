"""Lets a saved model go on training exactly where it stopped."""

from typing import Any

import keras
import numpy as np

from keras_gnl.regularizers import NormPenalty


class ResumableModel(keras.Model):
    """A model whose file also holds its random states and its penalties."""

    def get_compile_config(self) -> dict[str, Any] | None:
        """Adds what else an exact resumption needs, which Keras leaves out."""
        if not self.compiled:
            return None
        return {
            **super().get_compile_config(),
            "random_states": [v.numpy().tolist() for v in self.random_states()],
            "penalties": {
                str(number): keras.regularizers.serialize(weight.regularizer)
                for number, weight in enumerate(self.weights)
                if isinstance(weight.regularizer, NormPenalty)
            },
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = dict(config)
        states = config.pop("random_states", [])
        for variable, state in zip(self.random_states(), states, strict=False):
            variable.assign(np.array(state, variable.dtype))
        for number, found in config.pop("penalties", {}).items():
            self.weights[int(number)].regularizer = keras.regularizers.get(
                found
            )
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer and self.built:
            self.optimizer.build(self.trainable_variables)

    def random_states(self) -> list[keras.Variable]:
        """Returns the variables of its seed generators."""
        weights = set(map(id, self.weights))
        return [v for v in self.variables if id(v) not in weights]
