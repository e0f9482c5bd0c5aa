"""Maps what a model held before events, and before quiet steps."""

import numpy as np
from keras import ops
from matplotlib.axes import Axes
from sklearn.manifold import TSNE

from keras_gnl.compiled import split_origins
from keras_gnl.data.sampling import thin
from keras_gnl.data.windows import Windows
from keras_gnl.events.features import feature_batches
from keras_gnl.events.task import EventTask
from keras_gnl.events.warning_model import WarningModel
from keras_gnl.plots import canvas

MAX_POINTS = 300
KINDS = [("no event follows", "0.65"), ("an event follows", "tab:red")]


def plot_latent(
    task: EventTask, fitted: WarningModel, origins: np.ndarray, ax: Axes | None
) -> Axes:
    """Does the work of `Warner.plot_latent`."""
    predictor, model, panel = task.predictor, task.predictor.model, task.panel
    windows = Windows(panel, predictor.window, model.horizon, origins=origins)

    def states(rows: np.ndarray) -> np.ndarray:
        """Returns `(rows, nodes, width)`, or `(rows, 1, width)`."""
        found = ops.convert_to_numpy(model.latent(windows.cut(rows)[0]))
        return found.reshape(len(rows), -1, found.shape[-1])

    has_latent = hasattr(model, "latent")
    whole = has_latent and states(origins[:1]).shape[1] == 1
    truth = task.labels(origins)
    labels = truth.network[:, None] if whole else truth.node
    cases = [thin(np.flatnonzero(labels == k), MAX_POINTS) for k in (0, 1)]
    which, nodes = np.divmod(np.sort(np.concatenate(cases)), labels.shape[1])
    if len(which) < 5:
        raise ValueError(f"A map needs 5 cases. Received: {len(which)}")
    rows = np.unique(origins[which])
    if has_latent:
        sizes = (predictor.window, panel.values.shape[1])
        batches = split_origins(rows, *sizes, pairs=False)
        found = np.vstack([states(batch) for batch in batches])
    else:
        known = (fitted.rates, fitted.leaders, fitted.links)
        parts = [part for _, part, _ in feature_batches(task, rows, *known)]
        found = fitted.classifier.standard(np.vstack(parts))
    points = TSNE(
        perplexity=min(30, len(which) / 4), init="random", random_state=0
    ).fit_transform(found[np.searchsorted(rows, origins[which]), nodes])
    ax = canvas.axes(ax, 5, 4)
    handles = []
    for kind, (_, color) in enumerate(KINDS):
        x, y = points[labels[which, nodes] == kind].T
        handles.append(ax.scatter(x, y, s=9, c=color, lw=0))
    canvas.legend(ax, handles, [text for text, _ in KINDS], loc="best")
    what = "latent state" if has_latent else "warning features"
    title = f"t-SNE of {'the network' if whole else 'each node'}'s {what}"
    ax.set(title=title, xticks=[], yticks=[])
    return ax
