"""Validates the Fréchet Motion Distance. Run: python -m scripts.benchmarks.fmd --help"""
