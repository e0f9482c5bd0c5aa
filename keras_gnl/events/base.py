"""What warners and detectors share: a forecaster, fitted arrays, a file."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any, Self, get_type_hints

import numpy as np
import pandas as pd

from keras_gnl.data.panel import Panel
from keras_gnl.files import reading, replacing
from keras_gnl.forecaster import Forecaster, load
from keras_gnl.graphs.edge_table import with_runs

FORMAT_VERSION = 1
MAX_NODES = 3_000


class BaseEventModel[Fitted]:
    """The base class of `Warner` and `Detector`.

    Args:
        forecaster: A fitted forecaster. Fitting it again later changes nothing
            here.
        **settings: The subclass's other arguments, as JSON values.
    """

    fitted_type: type[Fitted]
    """What `fit` finds: a named tuple of arrays, and of further such tuples."""

    def __init__(self, forecaster: Forecaster, **settings: Any) -> None:
        if not isinstance(forecaster, Forecaster):
            raise ValueError(
                "`forecaster` must be a fitted `Forecaster`. "
                f"Received: {type(forecaster).__name__}"
            )
        refuse_many_pairs(len(forecaster.nodes))
        self._predictor = forecaster.predictor
        self._settings = settings
        self._result: Fitted | None = None

    @property
    def forecaster(self) -> Forecaster:
        """The forecaster that is built on."""
        return Forecaster.from_predictor(self._predictor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one `.npz` file of numbers and JSON, with the forecaster."""
        if Path(path).suffix != ".npz":
            raise ValueError(
                f"`path` must end in .npz. Received: path={str(path)!r}"
            )
        arrays = _flatten(self._fitted, "")
        arrays["config"] = json.dumps(
            [type(self).__name__, FORMAT_VERSION, self._settings]
        )
        with replacing(path) as draft:
            self.forecaster.save(model := draft.with_suffix(".keras"))
            arrays["forecaster"] = np.fromfile(model, "uint8")
            np.savez_compressed(draft, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads what `save` wrote."""
        writer = f"{cls.__name__}.save"
        with reading(path, writer), Path(path).open("rb") as handle:
            file = dict(np.lib.npyio.NpzFile(handle, allow_pickle=False))
            kind, version, settings = json.loads(str(file["config"]))
        if (kind, version) != (cls.__name__, FORMAT_VERSION):
            raise ValueError(
                f"{path} holds a {kind} of format version {version}, not a "
                f"{cls.__name__} of version {FORMAT_VERSION}."
            )
        with tempfile.TemporaryDirectory() as folder:
            file["forecaster"].tofile(model := Path(folder, "model.keras"))
            loaded = cls(load(model), **settings)
        loaded._result = _nest(cls.fitted_type, "", file)
        return loaded

    @property
    def _fitted(self) -> Fitted:
        if self._result is None:
            raise ValueError(
                f"The {type(self).__name__.lower()} is not fitted yet. Call "
                "`fit` first."
            )
        return self._result

    def _frame(
        self, panel: Panel, label: str, rows: np.ndarray, **columns: Any
    ) -> pd.DataFrame:
        """Lays out arrays `(rows,)`, or `(rows, nodes)` with their nodes."""
        if np.ndim(next(iter(columns.values()))) == 2:
            nodes = pd.Index(self._predictor.schema.nodes)
            columns = {
                "node": nodes[np.tile(np.arange(len(nodes)), len(rows))],
                **{name: part.ravel() for name, part in columns.items()},
            }
            rows = np.repeat(rows, len(nodes))
        frame = pd.DataFrame({label: panel.labels[rows], **columns}, copy=False)
        return with_runs(frame, panel, rows)


def refuse_many_pairs(num_nodes: int) -> None:
    """Leaders and the residuals' covariance both come from all pairs."""
    if num_nodes > MAX_NODES:
        raise ValueError(
            f"Events are sought among at most {MAX_NODES:,} series, as each "
            "is compared with all others. Fit a forecaster to each part of the "
            f"network. Received: {num_nodes:,} series"
        )


def split(panel: Panel, window: int, ahead: int) -> list[np.ndarray]:
    """Returns the training and validation origins with `ahead` rows after.

    The split is the forecaster's, and no training origin's rows cross it.
    """
    checked = panel.validation_origins(window)
    found = [
        panel.for_training().origins(window, ahead),
        checked[panel.has_next(checked, ahead)],
    ]
    if min(map(len, found)) < 8:
        raise ValueError(
            f"The table is too short: it gives {len(found[0])} training and "
            f"{len(found[1])} validation origins, and each needs at least 8."
        )
    return found


def _flatten(part: Any, name: str) -> dict[str, Any]:
    if not hasattr(part, "_asdict"):
        return {name: part}
    arrays: dict[str, Any] = {}
    for field, inner in part._asdict().items():
        arrays |= _flatten(inner, f"{name}.{field}")
    return arrays


def _nest(kind: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if kind is np.ndarray:
        return arrays[name]
    fields = get_type_hints(kind).items()
    return kind(*(_nest(inner, f"{name}.{f}", arrays) for f, inner in fields))
