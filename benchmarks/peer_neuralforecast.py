"""Trains neuralforecast's best multivariate model on a `Job`.

Each candidate gets a short trial, which is not counted against the job's time.
The one with the least validation error is then trained afresh; see
`peer_training`. A third argument names the model, and skips the trials.
"""

import dataclasses
import functools
import sys
from pathlib import Path

import neuralforecast.models
import numpy as np
import torch

from benchmarks.peer_job import Job
from benchmarks.peer_training import Forward, train

NARROW = {"hidden_size": 128, "d_ff": 256}
"""The default widths, 512 and 2,048, get too few steps on one core."""

CANDIDATES = {
    "TSMixer": {},
    "TSMixerx": {},
    "XLinear": {},
    "iTransformer": NARROW,
    "SOFTS": {**NARROW, "d_core": 64},
}
TRIAL_SHARE = 0.12


def build(job: Job, name: str) -> tuple[torch.nn.Module, Forward]:
    """Returns the model. Those that take future inputs get the seasons."""
    kind = getattr(neuralforecast.models, name)
    num_waves = 2 * job.clock.shape[1] * kind.EXOGENOUS_FUTR
    model = kind(
        h=job.horizon,
        input_size=job.window,
        n_series=job.values.shape[1],
        futr_exog_list=list(map(str, range(num_waves))),
        **CANDIDATES[name],
    )

    def forward(values: torch.Tensor, clock: torch.Tensor) -> torch.Tensor:
        angles = 2 * torch.pi * clock.permute(0, 3, 1, 2)
        return model(
            {
                "insample_y": values,
                "futr_exog": torch.cat([angles.sin(), angles.cos()], 1),
                "hist_exog": None,
                "stat_exog": None,
            }
        )

    return model, forward


def choose(job: Job) -> str:
    """Returns the candidate whose trial ends best."""
    trial = dataclasses.replace(
        job, seconds=TRIAL_SHARE * job.seconds, test=job.test[:1]
    )

    def error(name: str) -> float:
        result = train(trial, functools.partial(build, job, name), num_checks=3)
        return result["curve"][:, 1].min()

    return min(CANDIDATES, key=error)


def main(job: Job, out: Path, name: str | None = None) -> None:
    name = name or choose(job)
    np.savez(out, model=name, **train(job, functools.partial(build, job, name)))


if __name__ == "__main__":
    main(Job.load(Path(sys.argv[1])), Path(sys.argv[2]), *sys.argv[3:])
