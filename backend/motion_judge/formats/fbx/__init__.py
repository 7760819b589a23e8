"""Reads FBX 7 files, and edits the animation curves of binary ones while preserving all other content."""
