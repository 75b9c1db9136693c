"""This package's rows of the tables in test_every_url."""

from tests.support.answers import ACTION, EDITORS, NO_METHOD, READERS

PAGES = {
    "coverage": ("flow", READERS, READERS),
    "fill_gap": ("flow section part", EDITORS, EDITORS),
    "rename_folder": ("flow", EDITORS, EDITORS),
    "selected_simulations": ("evaluation", NO_METHOD, ACTION),
}
ADMIN = {}


def furnish(built):
    """It has no models."""
