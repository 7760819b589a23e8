"""Repairs a retarget against its source, one kind of difference per module."""
