"""Compares a retargeted clip with its source."""
