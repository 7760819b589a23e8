"""Computes a clip's findings, heat, score and metrics from its analysis."""
