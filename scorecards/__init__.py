"""Judging conversations with a model."""
