"""The results of the open file, and the state that is derived from them."""
