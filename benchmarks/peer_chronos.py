"""Forecasts a `Job` with the pretrained Chronos-2 (Ansari et al., 2025).

It reads the job's window of all series together, and is not trained. This runs
in the peers' environment, and downloads `amazon/chronos-2` the first time.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from chronos import Chronos2Pipeline

from benchmarks.peer_job import Job

LEVELS = [0.05, 0.5, 0.95]


def main() -> None:
    job = Job.load(Path(sys.argv[1]))
    torch.set_num_threads(1)
    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2")
    windows = [job.values[: end + 1][-job.window :].T for end in job.test]
    began = time.process_time()
    quantiles, _ = pipeline.predict_quantiles(windows, int(job.horizon), LEVELS)
    seconds = time.process_time() - began
    lower, forecast, upper = np.stack(quantiles).transpose(3, 0, 2, 1)
    np.savez(
        sys.argv[2],
        forecast=forecast,
        lower=lower,
        upper=upper,
        seconds=seconds,
    )


if __name__ == "__main__":
    main()
