"""The model that the manual builds keeps the contract of all models."""

import inspect
from unittest import mock

import pytest

from keras_gnl.models import MODELS
from tests.manual import ROOT, blocks
from tests.models import test_contract as contract
from tests.models.test_contract import forecast, forecaster, planted

__all__ = ["forecast", "forecaster", "planted"]

# The others are parametrised over the package's own models.
globals().update(
    (title, test)
    for title, test in vars(contract).items()
    if title.startswith("test_")
    and not {"neural", "recurrent"} & set(inspect.signature(test).parameters)
)


@pytest.fixture(scope="module")
def name():
    code = blocks(ROOT / "docs/new-model.md", "python")
    with mock.patch.dict(MODELS):
        exec(code.partition("\ntable = ")[0], {"__name__": "my_models"})
        yield "vector_ar"


def test_it_works_in_plain_keras(name, tmp_path):
    contract.test_plain_keras_trains_and_resumes_from_a_file(name, tmp_path)
    contract.test_bare_arrays_with_several_features_work(name)
