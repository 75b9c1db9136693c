"""This package's rows of the tables in test_every_url."""

PAGES = {}
ADMIN = {}


def furnish(built):
    """Adds one row of each of its models."""
