"""Report output for the terminal, and as HTML, JSON, CSV and JUnit XML."""
