"""Times every feature through each interface, with baselines measured in the same run."""
