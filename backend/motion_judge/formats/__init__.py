"""Motion file readers and writers."""
