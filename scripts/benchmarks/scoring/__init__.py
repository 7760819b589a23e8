"""Benchmarks of scoring accuracy: fault detection, false positives and verdicts."""
