"""Keeps the newest versions of a folder loaded."""

import gc
import logging
from pathlib import Path

from keras_gnl.serving.runtime import Runtime
from keras_gnl.serving.versions import find_versions

KEPT_VERSIONS = 2
"""As in `serving/models.config`: streams and pins outlive one change."""

logger = logging.getLogger(__name__)


class VersionManager:
    """The loaded versions of one model.

    Attributes:
        loaded: Each version by its number. `refresh` replaces the whole dict,
            so other threads may read it at any time.
    """

    def __init__(self, base_path: Path) -> None:
        self._base_path = base_path
        versions = self._newest()
        if not versions:
            raise ValueError(
                f"{base_path} holds no numbered version. Name the folder that "
                "was given to `export`."
            )
        self.loaded = {n: Runtime(path) for n, path in versions.items()}
        self._broken: dict[int, int] = {}

    def refresh(self) -> None:
        """Loads new versions, and only then lets go of old ones."""
        try:
            versions = self._newest()
        except OSError:
            return  # The folder is being moved; what is loaded still serves.
        loaded = dict(self.loaded)
        for number in versions.keys() - loaded.keys():
            if runtime := self._load(number, versions[number]):
                loaded[number] = runtime
        if versions and versions.keys() <= loaded.keys():
            loaded = {number: loaded[number] for number in versions}
        if loaded.keys() != self.loaded.keys():
            self.loaded = loaded
            gc.collect()  # A TensorFlow graph is full of cycles.

    def _newest(self) -> dict[int, Path]:
        versions = find_versions(self._base_path)
        return dict(list(versions.items())[-KEPT_VERSIONS:])

    def _load(self, number: int, folder: Path) -> Runtime | None:
        """Tries a broken version again only when its files have changed."""
        try:
            size = sum(path.stat().st_size for path in folder.rglob("*"))
            if self._broken.get(number) == size:
                return None
            self._broken[number] = size
            runtime = Runtime(folder)
        except (OSError, ValueError) as error:
            logger.warning("Version %d is not served: %s", number, error)
            return None
        del self._broken[number]
        return runtime
