"""Plans takes, evaluates their poses and writes the samples to disk."""
