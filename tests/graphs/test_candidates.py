import numpy as np
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_gnl.graphs.candidates import Candidates
from keras_gnl.switching_var import Config
from keras_gnl.switching_var.design import lagged_design
from keras_gnl.switching_var.screening import screened


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 7), st.integers(1, 7), st.integers(0, 99))
def test_lists_agree_with_dense_matrices(nodes, slots, seed):
    random, slots = np.random.default_rng(seed), min(slots, nodes)
    order = (random.random((nodes, nodes)) - np.eye(nodes)).argsort(axis=0)
    lists = Candidates(np.sort(order[:slots], axis=0))
    values = random.normal(size=(slots, nodes)) * ~lists.own
    dense = np.zeros((nodes, nodes))
    dense[lists.sources, np.arange(nodes)] = values
    assert (lists.look_up(scipy.sparse.csr_array(dense)) == values).all()
    pairs, both = lists.pairs(), lists.pairs(both_ways=True)
    np.testing.assert_array_equal(pairs[:2], np.nonzero(dense))
    np.testing.assert_array_equal(pairs.take(values), dense[pairs[:2]])
    np.testing.assert_array_equal(both[:2], np.nonzero(dense + dense.T))
    forth, back = dense[both[:2]], dense.T[both[:2]]
    mean = (forth * abs(forth) + back * abs(back)) / (abs(forth) + abs(back))
    np.testing.assert_allclose(both.mutual(values), mean)
    left, right = random.random((nodes, 2, 5)), random.random((3, nodes, 5))
    np.testing.assert_allclose(
        lists.inner(left, right),
        np.einsum("iar,bjir->iabj", left, right[:, lists.sources]),
    )


def sources_of_node_0(values, slots, hint=None):
    values = values / values.std(axis=0)
    rows = np.arange(3, len(values) - 1)
    design = lagged_design(
        values, np.isfinite(values), rows, 4, False, Config(hint=hint)
    )
    lists = screened(design.penalized(), slots).candidates
    assert (lists.own.sum(axis=0) == 1).all()
    assert (np.diff(lists.sources, axis=0) > 0).all()
    return set(lists.sources[:, 0])


def test_look_alikes_of_a_strong_parent_do_not_crowd_a_weak_one_out():
    values = np.random.default_rng(0).normal(size=(1000, 40))
    values[:, 2:20] = values[:, 1:2] + 0.5 * values[:, 2:20]
    values[3:, 0] += values[2:-1, 1] + 0.25 * values[:-3, 30]
    assert sources_of_node_0(values, 6) >= {0, 1, 30}


def test_a_hint_wins_a_slot_for_a_faint_parent():
    values = np.random.default_rng(0).normal(size=(1000, 300))
    by_chance = np.mean(values[1:, 0] * values[:-1, 7])
    values[1:, 0] += (0.075 - by_chance) * values[:-1, 7]
    hint = scipy.sparse.csr_array(([1], ([7], [0])), (300, 300))
    assert 7 in sources_of_node_0(values, 4, hint) - sources_of_node_0(
        values, 4
    )
