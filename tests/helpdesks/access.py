"""This package's rows of the tables in test_every_url."""

from tests.support.answers import ADMINS_ACTION, NO_METHOD

PAGES = {"change_operator_use": ("membership", NO_METHOD, ADMINS_ACTION)}
ADMIN = {}


def furnish(built):
    """Adds one row of each of its models."""
