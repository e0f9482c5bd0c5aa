"""A model with a `beta` that compiles at once, for tests of searches."""

from keras import ops

from keras_gnl.losses import MaskedMAE
from keras_gnl.models import NetworkModel, Recipe
from keras_gnl.optimizers.methods import set_up
from keras_gnl.tensors import register


@register
class Tiny(NetworkModel):
    """A lasso on the last row."""

    option_names = ("beta", "learning_rate", "method")

    def __init__(
        self,
        horizon=1,
        beta=0.01,
        learning_rate=0.05,
        method="proximal_adam",
        **kwargs,
    ):
        super().__init__(horizon, **kwargs)
        self.beta, self.learning_rate, self.method = beta, learning_rate, method

    def build_network(self, values_shape, num_future):
        nodes = values_shape[2]
        self.kernel = self.add_weight((nodes, self.horizon, nodes), "zeros")

    def forecast(self, inputs, training):
        last = inputs["values"][:, -1, :, 0]
        return ops.einsum("bj,jhi->bhi", last, self.kernel)

    def recipe(self, windows):
        optimizer = set_up(self, self.method, self.learning_rate, self.beta)
        return Recipe(optimizer, MaskedMAE(), num_steps=1, anneal=False)
