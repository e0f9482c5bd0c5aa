"""Models that look the time up in a table, with one row for each slot."""

from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_gnl.data.panel import Panel
from keras_gnl.data.windows import Windows
from keras_gnl.models.base import Inputs
from keras_gnl.models.reference import ReferenceModel
from keras_gnl.tensors import Shape, Tensor

MAX_SLOTS = 288
"""Five minutes of a day. In a longer season, neighbouring rows share a slot."""


def count_slots(panel: Panel) -> tuple[int, ...]:
    """Returns the slots in each season, such as `(288, 7)`.

    The shortest season has one for each row, and a longer one has one for each
    round of the season before it.
    """
    rows = panel.origins(1, 1)
    steps = (panel.phases[rows + 1] - panel.phases[rows]) % 1
    lengths = np.append(1, 1 / np.median(steps, axis=0))
    counts = np.rint(lengths[1:] / lengths[:-1]).clip(2, MAX_SLOTS)
    return tuple(map(int, counts))


class ClockedModel(ReferenceModel):
    """A model with an embedding for each slot of each season.

    Attributes:
        slots: The slots in each season of `"phases"`. `prepare` counts them.
    """

    learned_names = (*ReferenceModel.learned_names, "slots")
    slots: Sequence[int] = ()

    def fit_start(
        self,
        windows: Windows,
        shapes: dict[str, Shape],
        adjacency: np.ndarray | None,
        static: np.ndarray | None,
    ) -> None:
        if not self.built:
            self.slots = count_slots(windows.panel)
        super().fit_start(windows, shapes, adjacency, static)

    def slot_numbers(self, inputs: Inputs, season: int) -> Tensor:
        """Returns the integers `(batch, window + horizon)` of one season."""
        # Rows on a slot's edge must not fall back into the slot before. The
        # months of a year are uneven, so the shortest season needs more room.
        room = 1e-3 if season else 0.25
        count = self.slots[season]
        place = ops.floor(inputs["phases"][..., season] * count + room)
        return ops.cast(place, "int32") % count
