"""Evaluates the style map, transfer and generation on labelled styles that are not in the training data."""
