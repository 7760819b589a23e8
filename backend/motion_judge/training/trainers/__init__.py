"""Training loops, one module for each kind of network."""
