"""The models, and the names by which `Forecaster` knows them."""

from keras_gnl.models.base import NetworkModel, Recipe
from keras_gnl.models.gnl import GNL
from keras_gnl.models.gnl_paper import GNLPaper

MODELS: dict[str, type[NetworkModel]] = {"gnl": GNL, "gnl_paper": GNLPaper}

__all__ = ["GNL", "MODELS", "GNLPaper", "NetworkModel", "Recipe"]
