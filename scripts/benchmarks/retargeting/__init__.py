"""Measures `compare` on correct and faulty retargets, which are generated independently of its code."""
