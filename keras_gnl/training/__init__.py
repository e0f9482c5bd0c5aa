"""Fits a model to a table: one trainer, its schedule and its checkpoints."""
