"""Benchmarks of the weight checks and their fixes."""
