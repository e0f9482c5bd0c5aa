"""Intervals, and the network that sizes them."""
