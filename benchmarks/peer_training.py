"""Trains a PyTorch module on a `Job`, for the time that the job allows.

This runs in the peers' environment; see `requirements-torch.txt`. The learning
rate warms up and decays over that time, as ours does. Checks on validation
windows are not counted against it.
"""

import copy
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.peer_job import Job

PEAK_RATE = 2e-3
BATCH_SIZE = 16

Forward = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""Maps standard values `(batch, window, nodes)` and the clock `(batch, window +
horizon, nodes, count)` to standard forecasts `(batch, horizon, nodes)`."""


def train(
    job: Job,
    build: Callable[[], tuple[torch.nn.Module, Forward]],
    num_checks: int = 12,
) -> dict[str, Any]:
    """Returns the `curve`, and the best weights' test `forecasts`.

    A row of the curve holds CPU seconds, validation MAE and windows seen.
    Missing inputs are the last observed value; missing targets are left out.
    """
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    known = job.values[: job.training.max() + 1]
    center, spread = np.nanmean(known, 0), np.nanstd(known, 0)
    filled = np.nan_to_num((job.latest() - center) / spread).astype("float32")
    clock = torch.from_numpy(job.clock.astype("float32"))[:, None]
    model, forward = build()
    optimizer = torch.optim.Adam(model.parameters(), weight_decay=1e-4)

    def forecast(origins: np.ndarray) -> torch.Tensor:
        rows = origins[:, None] + np.arange(1 - job.window, job.horizon + 1)
        scaled = forward(
            torch.from_numpy(filled[rows[:, : job.window]]),
            clock[rows].expand(-1, -1, len(center), -1),
        )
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

    spent, num_windows = 0.0, 0
    curve: list[tuple[float, float, int]] = []
    for check in range(1, num_checks + 1):
        while spent < job.seconds * check / num_checks:
            began = time.process_time()
            step(spent / job.seconds)
            spent += time.process_time() - began
            num_windows += BATCH_SIZE
        error = job.mae(job.validation, predict(job.validation))
        if all(error < earlier for _, earlier, _ in curve):
            best = copy.deepcopy(model.state_dict())
        curve.append((spent, error, num_windows))
        print(
            f"{type(model).__name__}, {spent:.0f} s: {error:.4f}",
            file=sys.stderr,
            flush=True,
        )
    model.load_state_dict(best)
    return {"curve": np.array(curve), "forecasts": predict(job.test)}
