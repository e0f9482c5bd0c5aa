from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_gnl.serving import Runtime, freezing, products
from keras_gnl.serving.freezing import Constants, frozen
from keras_gnl.serving.saved_model import export_predictor
from tests.exporting import cases
from tests.exporting.test_signatures import meta_graph, request

SIZES = {"c": 2, "i": 3, "j": 4, "k": 5, "d": 1}


def fold(function, shape):
    """Returns the kinds of operation, once the values have proved equal."""
    traced = tf.function(
        partial(frozen, function, Constants()), autograph=False
    )
    traced = traced.get_concrete_function({"x": tf.TensorSpec(shape)})
    for batch in (1, 3):
        x = np.random.default_rng(0).normal(size=[s or batch for s in shape])
        inputs = {"x": tf.constant(x, "float32")}
        found, wanted = traced(inputs), function(inputs)
        for name in wanted:
            np.testing.assert_allclose(found[name], wanted[name], atol=1e-5)
    return [op.type for op in traced.graph.get_operations()]


def weights(*shape):
    values = np.random.default_rng(1).normal(size=shape)
    return tf.Variable(values.clip(0), dtype="float32")


def force_large(patch):
    patch.setattr(products, "MIN_SPARSE_SIZE", 0)
    patch.setattr(products, "MAX_SPARSE_SHARE", 1)
    patch.setattr(freezing, "LARGEST_CONSTANT", 8)


@st.composite
def equations(draw):
    axes = st.lists(st.sampled_from(list(SIZES)), min_size=1, unique=True)
    fixed, other = draw(axes), draw(st.permutations([*draw(axes), "b"]))
    kept = [axis for axis in sorted({*fixed, *other}) if draw(st.booleans())]
    return map("".join, (fixed, other, draw(st.permutations(kept))))


@settings(max_examples=20)
@given(equations(), st.booleans())
def test_any_product_keeps_its_value(labels, sparse):
    fixed, other, out = labels
    kernel = weights(*map(SIZES.get, fixed))
    kernel.assign(kernel / 10)
    with pytest.MonkeyPatch.context() as patch:
        if sparse:
            force_large(patch)
        kinds = fold(
            lambda x: {
                "y": tf.einsum(f"{other},{fixed}->{out}", x["x"], kernel)
            },
            list(map(SIZES.get, other)),
        )
    assert ("SparseTensorDenseMatMul" in kinds) == sparse


def test_work_on_weights_is_done_ahead_and_once():
    kernel = weights(4, 5)

    def function(inputs):
        twice = [tf.tensordot(inputs["x"], tf.exp(kernel), 1) for _ in "ab"]
        return {"y": twice[0] * twice[1], "fixed": tf.exp(kernel)}

    kinds = fold(function, (None, 3, 4))
    assert kinds.count("MatMul") == 1
    assert not {"Exp", "ReadVariableOp"} & set(kinds)


def test_a_broadcasting_product_is_left_alone(monkeypatch):
    force_large(monkeypatch)
    kernel = weights(1, 4, 5)
    kinds = fold(lambda x: {"y": x["x"] @ kernel}, (None, 3, 4))
    assert "BatchMatMulV2" in kinds


@pytest.mark.slow
def test_a_large_sparse_model_gives_the_same(monkeypatch, tmp_path):
    force_large(monkeypatch)
    case = cases.rich()
    folder = export_predictor(case.forecaster.predictor, tmp_path)
    functions = meta_graph(folder).graph_def.library.function
    kinds = {node.op for function in functions for node in function.node_def}
    assert "SparseTensorDenseMatMul" in kinds
    inputs = request(case, np.arange(100, 103), case.forecaster.window)
    found = Runtime(folder).run("serving_default", inputs)["forecast"]
    wanted = case.forecaster.predict(case.table[:103], **case.covariates)
    errors = found[-1] - wanted["forecast"].to_numpy().reshape(found.shape[1:])
    assert np.abs(errors / case.spread.to_numpy()).max() < 1e-4
