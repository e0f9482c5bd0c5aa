"""Trains the PyTorch MTGNN on a `Job`, for the time that the job allows.

This runs in the peers' environment; see `requirements-torch.txt`. The learning
rate warms up and decays over that time, as ours does. Checks on validation
windows are not counted against it.
"""

import copy
import math
import sys
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.peer_job import Job
from benchmarks.torch_peer import mtgnn

PEAK_RATE = 2e-3
BATCH_SIZE = 16
NUM_CHECKS = 12


def main(job: Job, out: Path) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    known = job.values[: job.training.max() + 1]
    center, spread = np.nanmean(known, 0), np.nanstd(known, 0)
    rows, nodes = np.indices(job.values.shape)
    last_seen = np.maximum.accumulate(rows * np.isfinite(job.values))
    filled = np.nan_to_num((job.values[last_seen, nodes] - center) / spread)
    series = np.dstack([filled, job.clock[rows]]).astype("float32")
    model = mtgnn(len(center), job.window, job.horizon, series.shape[-1])
    optimizer = torch.optim.Adam(model.parameters(), weight_decay=1e-4)

    def forecast(origins: np.ndarray) -> torch.Tensor:
        windows = series[origins[:, None] + np.arange(1 - job.window, 1)]
        scaled = model(torch.from_numpy(windows).permute(0, 3, 2, 1))[..., 0]
        return scaled * torch.from_numpy(spread) + torch.from_numpy(center)

    def predict(origins: np.ndarray) -> np.ndarray:
        model.eval()
        with torch.no_grad():
            batches = np.array_split(origins, math.ceil(len(origins) / 8))
            return torch.cat(list(map(forecast, batches))).numpy()

    def step(done: float) -> None:
        rate = min(1, done / 0.03 + 0.01) * (1 + math.cos(math.pi * done)) / 2
        optimizer.param_groups[0]["lr"] = PEAK_RATE * rate
        origins = random.choice(job.training, BATCH_SIZE, replace=False)
        targets = torch.from_numpy(job.targets(origins))
        observed = targets.isfinite()
        model.train()
        optimizer.zero_grad()
        errors = (forecast(origins) - targets.nan_to_num()).abs() * observed
        (errors.sum() / observed.sum().clamp(min=1)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()

    spent, num_windows, curve = 0.0, 0, []
    for check in range(1, NUM_CHECKS + 1):
        while spent < job.seconds * check / NUM_CHECKS:
            began = time.process_time()
            step(spent / job.seconds)
            spent += time.process_time() - began
            num_windows += BATCH_SIZE
        error = job.mae(job.validation, predict(job.validation))
        if all(error < earlier for _, earlier, _ in curve):
            best = copy.deepcopy(model.state_dict())
        curve.append((spent, error, num_windows))
        print(f"MTGNN, {spent:.0f} s: {error:.4f}", file=sys.stderr, flush=True)
    model.load_state_dict(best)
    np.savez(out, curve=curve, forecasts=predict(job.test))


if __name__ == "__main__":
    main(Job.load(Path(sys.argv[1])), Path(sys.argv[2]))
