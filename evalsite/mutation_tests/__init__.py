"""Test the tests: plays agents that are broken on purpose, to see which mistakes the simulations catch."""
