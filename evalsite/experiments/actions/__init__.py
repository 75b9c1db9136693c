"""The functions that start and end experiments, and that put a variant in the draft."""
