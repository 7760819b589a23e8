"""The client of the backend process: its launch command, its lifetime and the message types."""
