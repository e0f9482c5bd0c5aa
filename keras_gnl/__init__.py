"""Forecasts connected time series and finds which drives which."""

__version__ = "0.1.0"
