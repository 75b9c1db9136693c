"""Finds topics in texts and vectors. Nothing here needs Django."""
