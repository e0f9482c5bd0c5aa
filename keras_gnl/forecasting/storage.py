"""Writes and reads a `Forecaster`'s file."""

import json
import os
import zipfile
from pathlib import Path

import keras

from keras_gnl.files import replacing
from keras_gnl.forecasting.predictor import FORMAT_VERSION, Predictor


def save_predictor(predictor: Predictor, path: str | os.PathLike[str]) -> None:
    """Writes one `.keras` file. If that fails, an old file stays whole."""
    if Path(path).suffix != ".keras":
        raise ValueError(
            f"`path` must end in .keras. Received: path={str(path)!r}"
        )
    with replacing(path) as draft:
        predictor.save(draft)


def load_predictor(path: str | os.PathLike[str]) -> Predictor:
    """Reads such a file, which holds numbers and JSON but no code."""
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip()
            config = json.loads(archive.read("config.json"))["config"]
        version = config["format_version"]
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise ValueError(
            f"{path} is not a whole file from `Forecaster.save`. A plain Keras "
            "model opens with `keras.saving.load_model`."
        ) from error
    if damaged:
        raise ValueError(f"{path} is damaged in its part {damaged}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this keras-gnl reads "
            f"up to {FORMAT_VERSION}. Upgrade it."
        )
    return keras.saving.load_model(Path(path).absolute(), compile=False)
