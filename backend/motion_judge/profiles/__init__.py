"""Profile manifests and calibration."""
