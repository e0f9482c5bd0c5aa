import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from keras_gnl.events.scores import choose_threshold, score

CASES = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 9))).map(
    lambda cases: np.array([(0, 3), (1, 4), *cases], float).T
)


@given(CASES)
def test_scores_equal_those_of_scikit_learn(cases):
    labels, ranks = cases
    found = score(np.append(labels, np.nan), np.append(ranks, 9), 3.5)
    wanted = {
        "tpr": metrics.recall_score(labels, ranks > 3.5),
        "fpr": 1 - metrics.recall_score(labels, ranks > 3.5, pos_label=0),
        "precision": metrics.precision_score(labels, ranks > 3.5),
        "accuracy": metrics.accuracy_score(labels, ranks > 3.5),
        "f1": metrics.f1_score(labels, ranks > 3.5),
        "auroc": metrics.roc_auc_score(labels, ranks),
        "average_precision": metrics.average_precision_score(labels, ranks),
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


@given(CASES, st.sampled_from([0, 0.1, 0.5]))
def test_no_other_threshold_is_better(cases, fpr):
    others = [score(*cases, at) for at in range(-1, 10)]
    best = score(*cases, choose_threshold(*cases, None))
    assert best["f1"] == pytest.approx(max(other["f1"] for other in others))
    held = score(*cases, choose_threshold(*cases, fpr))
    assert held["fpr"] <= fpr
    assert held["tpr"] == max(o["tpr"] for o in others if o["fpr"] <= fpr)
