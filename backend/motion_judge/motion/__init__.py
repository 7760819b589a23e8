"""Clips, rotations, kinematics and signal processing, independent of file formats."""
