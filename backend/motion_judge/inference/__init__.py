"""Runs the neural networks and aggregates their predictions."""
