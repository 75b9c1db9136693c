"""This package's rows of the tables in test_every_url."""

from tests.support.expected_statuses import NO_METHOD, READERS

PAGES = {
    f"{name}_{kind}": (argument, READERS, NO_METHOD)
    for name, argument in {"conversations": "flow", "topics": "flow", "scores": "monitor"}.items()
    for kind in ("csv", "xlsx")
}
ADMIN = {}


def furnish(built):
    """It has no models."""
