"""MTGNN and Graph WaveNet, with their layers."""
