"""Reads files as tables."""
