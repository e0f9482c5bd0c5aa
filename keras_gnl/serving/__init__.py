"""A client for TensorFlow Serving, a local server, and the export of models."""

from keras_gnl.serving.client import Client
from keras_gnl.serving.connection import NotServedError
from keras_gnl.serving.runtime import Runtime
from keras_gnl.serving.saved_model import export
from keras_gnl.serving.server import Server

__all__ = ["Client", "NotServedError", "Runtime", "Server", "export"]
