"""Trains profiles from directories of motion files. Requires the torch extra."""
