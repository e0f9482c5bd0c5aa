"""Writes and reads a `Forecaster`'s file."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import keras

from keras_gnl.files import reading, replacing
from keras_gnl.inference.predictor import FORMAT_VERSION, Predictor

WRITER = "Forecaster.save"
PLAIN_DATA = ("__tuple__", "__numpy__")


def save_predictor(predictor: Predictor, path: str | os.PathLike[str]) -> None:
    """Writes one `.keras` file. If that fails, an old file stays whole."""
    _check_suffix(path)
    with replacing(path) as draft:
        predictor.save(draft)


def load_predictor(path: str | os.PathLike[str]) -> Predictor:
    """Reads such a file, which holds numbers and JSON but no code."""
    with reading(path, WRITER):
        config = _read_config(path)
        version = int(config["config"]["format_version"])
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this keras-gnl reads "
            f"up to {FORMAT_VERSION}. Upgrade it."
        )
    if foreign := _foreign_classes(config):
        raise ValueError(
            f"{path} names the class {foreign[0]!r}, which is not registered "
            "here. If it is a model of your own, import it first."
        )
    _check_suffix(path)
    with reading(path, WRITER):
        return keras.saving.load_model(Path(path).absolute(), compile=False)


def _check_suffix(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix != ".keras":
        raise ValueError(
            f"`path` must end in .keras. Received: path={str(path)!r}"
        )


def _read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if damaged := archive.testzip():
            raise ValueError(f"its part {damaged} is damaged")
        if "config.json" not in archive.namelist():
            raise ValueError("it holds no model")
        config = json.loads(archive.read("config.json"))
    if _registered(config) is not Predictor:
        raise ValueError(
            f"it holds a {config['class_name']!r}. A plain Keras model opens "
            "with `keras.saving.load_model`"
        )
    return config


def _foreign_classes(part: Any) -> list[str]:
    """Lists the objects of a config that Keras would import or evaluate."""
    if isinstance(part, list):
        return [name for inner in part for name in _foreign_classes(inner)]
    if not isinstance(part, dict):
        return []
    if {"class_name", "config"} <= set(part) and not (
        part["class_name"] in PLAIN_DATA or _registered(part)
    ):
        return [f"{part.get('module')}.{part['class_name']}"]
    return _foreign_classes(list(part.values()))


def _registered(config: dict[str, Any]) -> Any:
    """Returns the registered class that `config` is of, or else `None`."""
    kind = keras.saving.get_registered_object(
        str(config.get("registered_name"))
    )
    return kind if kind and kind.__name__ == config["class_name"] else None
