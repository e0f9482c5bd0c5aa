import numpy as np

import keras_gnl as gnl
from keras_gnl.diagnostics.edge_scores import EdgeScores
from keras_gnl.graphs.candidates import Candidates
from tests.tables import noise


def test_edges_too_faint_to_select_hide_no_hub():
    table = noise(400, range(20))
    values = table.to_numpy("float32")
    evidence = EdgeScores(
        values,
        np.isfinite(values),
        gnl.Windows(table, 4).panel,
        Candidates.everyone(20),
    )
    clear = np.zeros((20, 20))
    clear[0, 1:12] = 0.5
    faint = np.where(clear > 0, clear, 1e-8)
    np.testing.assert_allclose(
        evidence.lagged(faint), evidence.lagged(clear), atol=1e-3
    )
    assert (evidence.lagged(faint) > evidence.lagged(0 * clear))[0, 12:].all()
