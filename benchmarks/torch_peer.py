"""The PyTorch MTGNN that speeds are compared with.

This runs in an environment of its own; see `requirements-torch.txt`.
"""

import importlib.metadata
import importlib.util
from typing import Any

SOURCE = "torch_geometric_temporal/nn/attention/mtgnn.py"


def mtgnn(num_nodes: int, window: int, horizon: int, in_dim: int = 2) -> Any:
    """Returns torch-geometric-temporal's MTGNN at the sizes for METR-LA.

    The sizes are those of Wu et al. (2020). The module maps `(batch, in_dim,
    nodes, window)` to `(batch, horizon, nodes, 1)`.
    """
    # The file needs only torch, while its package imports much more.
    package = importlib.metadata.distribution("torch-geometric-temporal")
    spec = importlib.util.spec_from_file_location(
        "mtgnn", str(package.locate_file(SOURCE))
    )
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.MTGNN(
        gcn_true=True,
        build_adj=True,
        gcn_depth=2,
        num_nodes=num_nodes,
        kernel_set=[2, 3, 6, 7],
        kernel_size=7,
        dropout=0.3,
        subgraph_size=min(20, num_nodes),
        node_dim=40,
        dilation_exponential=1,
        conv_channels=32,
        residual_channels=32,
        skip_channels=64,
        end_channels=128,
        seq_length=window,
        in_dim=in_dim,
        out_dim=horizon,
        layers=3,
        propalpha=0.05,
        tanhalpha=3,
        layer_norm_affline=True,
    )
