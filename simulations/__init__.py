"""Simulated conversations: what a test says, how it is played, and how it is checked."""
