import dataclasses

import numpy as np
import pytest

from keras_gnl.data.schema import Schema
from keras_gnl.data.seasons import Season
from keras_gnl.training.window import choose_window


@pytest.mark.parametrize(
    ("rows", "nodes", "periods", "window"),
    [
        (2000, 3, [], 24),
        (2000, 3, [7], 42),
        (2000, 3, [24, 168], 172),
        (400, 3, [24, 168], 48),
        (2000, 3, [52], 160),
        (2000, 3, [288], 24),
        (200, 600, [], 24),
        (600, 600, [24, 168], 48),
        (600, 2000, [24, 168], 30),
        (200, 5000, [24], 24),
    ],
)
def test_the_window_covers_the_seasons_it_can(rows, nodes, periods, window):
    table = np.zeros((rows, nodes))
    schema = Schema.infer(table)
    panel = schema.encode(table, 1)
    seasons = [Season(period, period, 1) for period in periods]
    schema = dataclasses.replace(schema, seasons=seasons)
    assert choose_window(panel, schema, 1, 192) == window
