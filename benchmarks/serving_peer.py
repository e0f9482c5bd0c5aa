"""Times the PyTorch MTGNN on request. It runs in the peer's environment.

A line of input holds the numbers of threads and of calls. The answer is the
seconds of each call, as JSON.
"""

import json
import sys
import time

import torch

from benchmarks.torch_peer import mtgnn


def main() -> None:
    nodes, window, horizon = map(int, sys.argv[1:])
    model = mtgnn(nodes, window, horizon).eval()
    inputs = torch.randn(1, 2, nodes, window)
    for line in sys.stdin:
        threads, calls = map(int, line.split())
        torch.set_num_threads(threads)
        seconds = []
        with torch.inference_mode():
            for _ in range(calls):
                began = time.perf_counter()
                model(inputs)
                seconds.append(time.perf_counter() - began)
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main()
