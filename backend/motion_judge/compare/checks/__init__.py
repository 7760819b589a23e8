"""The comparison checks, one module each."""
