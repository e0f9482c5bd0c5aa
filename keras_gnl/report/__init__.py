"""An offline HTML report of a model's scores, forecast and graph."""

from keras_gnl.report.document import Report

__all__ = ["Report"]
