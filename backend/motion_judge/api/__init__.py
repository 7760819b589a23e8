"""The public Python functions, which read motion files and return reports."""
