"""Measures the quality of fixes in BVH files and on Rigify. Run: python -m scripts.benchmarks.fixes DATA"""
