"""Skeleton-independent motion: humanoid roles, bone mapping, canonical motion and model features."""
