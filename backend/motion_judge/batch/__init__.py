"""Batch processing: file discovery, result caching, baselines, and execution in processes or on a cluster."""
