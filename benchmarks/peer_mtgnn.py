"""Trains the PyTorch MTGNN on a `Job`; see `peer_training`."""

import sys
from pathlib import Path

import numpy as np
import torch

from benchmarks.peer_job import Job
from benchmarks.peer_training import Forward, train
from benchmarks.torch_peer import mtgnn


def main(job: Job, out: Path) -> None:
    def build() -> tuple[torch.nn.Module, Forward]:
        nodes, features = job.values.shape[1], 1 + job.clock.shape[1]
        model = mtgnn(nodes, job.window, job.horizon, features)

        def forward(values: torch.Tensor, clock: torch.Tensor) -> torch.Tensor:
            series = torch.cat([values[..., None], clock[:, : job.window]], -1)
            return model(series.permute(0, 3, 2, 1))[..., 0]

        return model, forward

    np.savez(out, **train(job, build))


if __name__ == "__main__":
    main(Job.load(Path(sys.argv[1])), Path(sys.argv[2]))
