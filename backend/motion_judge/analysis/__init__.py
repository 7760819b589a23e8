"""Clip analysis that precedes checks and inference: contacts, floor, loops, stepped keys and root motion."""
