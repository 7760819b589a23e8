"""Pose editing shared by the fixes and by style transfer."""
