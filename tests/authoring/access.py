"""This package's rows of the tables in test_every_url."""

from tests.support.answers import EDITORS, READERS

PAGES = {
    "coverage": ("flow", READERS, READERS),
    "fill_gap": ("flow section part", EDITORS, EDITORS),
}
ADMIN = {}


def furnish(built):
    """It has no models."""
