"""Fréchet Motion Distance (Maiorca 2023): the distance between the distributions of two sets of motion."""
