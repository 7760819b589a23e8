"""Stored and reported data models."""
