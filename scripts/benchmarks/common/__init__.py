"""Data splits, fault trials and table output that several benchmarks share."""
