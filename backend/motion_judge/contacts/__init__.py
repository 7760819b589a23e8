"""The one estimate of which body parts bear weight, shared by the lanes, checks, fixes, `compare` and style."""
