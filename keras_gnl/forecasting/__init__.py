"""The parts of `Forecaster`: fitting, result tables, scores and files."""
