"""Measures the contact estimate and Lock Feet on real faults."""
