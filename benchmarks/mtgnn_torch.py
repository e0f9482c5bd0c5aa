"""Trains the PyTorch MTGNN on the batches that `mtgnn_peer` has written.

This runs in the peer's environment; see `requirements-torch.txt`.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.torch_peer import mtgnn


def main(folder: Path, seed: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    job = {
        name: torch.from_numpy(array)
        for name, array in np.load(folder / "job.npz").items()
    }
    _, _, width, nodes, window = job["inputs"].shape
    model = mtgnn(nodes, window, job["targets"].shape[2], width)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, weight_decay=1e-4)

    def forecast(inputs: torch.Tensor) -> torch.Tensor:
        return model(inputs)[..., 0] * job["spread"] + job["center"]

    seconds = []
    for inputs, targets in zip(job["inputs"], job["targets"], strict=True):
        began = time.process_time()
        optimizer.zero_grad()
        observed = targets.isfinite()
        errors = (forecast(inputs) - targets.nan_to_num()).abs() * observed
        (errors.sum() / observed.sum().clamp(min=1)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
        seconds.append(time.process_time() - began)
    model.eval()
    with torch.no_grad():
        forecasts = torch.cat(
            [forecast(batch) for batch in job["test"].split(8)]
        )
    np.savez(folder / "result.npz", forecasts=forecasts, seconds=seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
