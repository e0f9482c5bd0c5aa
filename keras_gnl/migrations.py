"""Brings what earlier releases saved up to the present format.

| Format | What the next one changed |
|---|---|
| 1 | Same-step graphs, and arguments of the attention |
| 2 | Several heads, attentive hops, and asymmetric intervals |
| 3 | Edge lists |
| 4 | A `GNL`'s sizes apart from its arguments; a guard; factors by series |

A plain Keras file has no format number, so each step goes by what it finds.
"""

from typing import Any

import numpy as np


def gnl_config(config: dict[str, Any]) -> dict[str, Any]:
    """Returns a `GNL`'s config, with what it learned under `architecture`.

    The other sizes stay among the arguments, where those formats wrote them.
    """
    if "architecture" in config:
        return config
    config = {"num_candidates": 3_000, **config}  # Formats 1 to 3: all pairs.
    learned = {
        "num_learned": 2,
        "attentive": config.pop("attentive", False),
        "num_static": config.pop("num_static", 0),
        "num_same_step": config.pop("num_same_step", 0),
        **(config.pop("found", None) or {}),
    }
    return {**config, "architecture": learned}


def reference_config(config: dict[str, Any]) -> dict[str, Any]:
    """Returns another model's config. One without the option has no levels."""
    return {"as_published": True, **config}


def cell_config(config: dict[str, Any]) -> dict[str, Any]:
    """Returns a `GDUCell`'s config, without an argument that it once had."""
    return {name: config[name] for name in config.keys() - {"num_nodes"}}


def expose_head(model: Any) -> None:
    """Shows Keras a head's layers where formats 1 and 2 hold their weights."""
    for name in ("enter", "enter_node", "enter_time", "hops", "leave"):
        setattr(model, name, getattr(model.networks[0], name, None))


def load_leading(layer: Any, store: Any) -> None:
    """Loads the weights that a file has. Those added since stay as built."""
    for at, weight in enumerate(layer.weights[: len(store.keys())]):
        weight.assign(np.broadcast_to(store[str(at)], weight.shape))


def load_interval_width(layer: Any, store: Any) -> None:
    """Loads an `IntervalWidth`. Before format 5, series share their factors."""
    if len(store.keys()) > 3:
        load_leading(layer, store)
        return
    # Formats 1 and 2 have equal widths on both sides, and nothing else.
    for at, weight in enumerate([layer.usual_move, layer.usual, layer.factor]):
        weight.assign(np.broadcast_to(store[str(at)], weight.shape))
