import hypothesis
import pytest

import keras_gnl as gnl

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def simulation():
    return gnl.simulate.network(num_nodes=6, num_steps=1500, seed=3)


@pytest.fixture(scope="session")
def fitted(simulation):
    """A forecaster that saw the simulation's first 1,200 rows."""
    return gnl.Forecaster(horizon=3).fit(simulation.table[:1200], verbose=0)
