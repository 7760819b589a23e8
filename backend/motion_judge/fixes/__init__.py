"""The fixes, one module each, and the pipeline that applies and verifies them."""
