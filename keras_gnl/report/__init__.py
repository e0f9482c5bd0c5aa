"""An offline HTML report of a model's scores, forecast and graph."""

from keras_gnl.report.page import render_report

__all__ = ["render_report"]
