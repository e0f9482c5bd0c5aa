import gc
import os

import hypothesis
import pytest

import keras_gnl as gnl

# Tests train for few steps, so compiling quickly beats running quickly.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=1 "
    "--xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1 "
    "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters=true",
)
# Each core has a worker already.
for pool in ("OMP", "OPENBLAS"):
    os.environ.setdefault(f"{pool}_NUM_THREADS", "1")
for pool in ("INTRAOP", "INTEROP"):
    os.environ.setdefault(f"TF_NUM_{pool}_THREADS", "1")
# Imports and tracing make millions of objects, and few of them are garbage.
gc.set_threshold(50_000)

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Starts with the longest files, so that the workers end together."""
    longest = ("test_contract", "test_user_needs", "test_installation")
    items.sort(key=lambda item: item.path.stem not in longest)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def simulation():
    return gnl.simulate.network(num_nodes=6, num_steps=1500, seed=3)


@pytest.fixture(scope="session")
def fitted(simulation):
    """A forecaster that saw the simulation's first 1,200 rows."""
    return gnl.Forecaster(horizon=3).fit(simulation.table[:1200], verbose=0)
