"""The progress bar of a fit."""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Iterator

from tqdm import tqdm

from keras_gnl.training import devices

LAYOUT = "{l_bar}{bar}| {elapsed} gone, {remaining} left{postfix}"
MOST_DONE = 0.99


class ProgressBar(tqdm):
    """A bar on standard error, whose total is 1.

    Args:
        verbose: Whether it is shown.
        seconds: The time limit, by which it moves between the steps too.
    """

    def __init__(self, verbose: bool, seconds: float = math.inf) -> None:
        super().__init__(
            desc="Preparing",
            total=1.0,
            bar_format=LAYOUT,
            mininterval=0.5 if sys.stderr.isatty() else 5.0,
            miniters=0,
            smoothing=0,
            disable=not verbose,
        )
        self._began = time.monotonic()
        self._seconds = seconds if seconds > 0 else math.inf

    @contextlib.contextmanager
    def ticking(self) -> Iterator["ProgressBar"]:
        """Keeps the bar going through the phases that take no step."""
        ended = threading.Event()

        def tick() -> None:
            while not self.disable and not ended.wait(self.mininterval):
                self.advance((time.monotonic() - self._began) / self._seconds)

        thread = threading.Thread(target=tick, daemon=True)
        thread.start()
        with self:
            try:
                yield self
            finally:
                ended.set()
                thread.join()

    def advance(self, done: float) -> None:
        """Moves on to the share `done`, but never back, nor to the end."""
        with self.get_lock():
            self.update(max(0, min(done, MOST_DONE) - self.n))

    def start_training(self, done: float) -> None:
        """Follows the first step, which compiles and so tells no pace."""
        title = f"Training on {devices.device_name()}"
        self.set_description(title, refresh=False)
        if math.isinf(self._seconds):
            self.reset()
            self.initial = done
        self.refresh()

    def finish(self, title: str) -> None:
        """Fills the bar."""
        self.set_description(title, refresh=False)
        with self.get_lock():
            self.update(1 - self.n)
