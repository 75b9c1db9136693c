"""Decides which database CI runs each test on. CONTRIBUTING.md gives the rule in words."""

import re
import zlib
from functools import cache

ALWAYS_ON_POSTGRESQL = (
    "tests/compatibility/",
    "tests/editing/",
    "tests/evalsite/jobs/",
    "tests/evaluations/test_runs.py",
    "tests/usage/",
)
# Signs, in a test file, of a fault that SQLite would hide.
NEEDS_POSTGRESQL = re.compile(
    r"""
    (?i:postgresql)
    | in_background\( | Barrier\(           # Threads that race: SQLite lets one write at a time.
    | \\x00 | \\0\b | \\u0000 | %00         # A NUL, which only SQLite can store.
    | ["']\ \*\ \(?(\d[\d_]{2,}|[A-Z])      # Long text, as "x" * 300: SQLite ignores a column's length.
    | \d{10} | \d\ ?\*\*\ ?\d\d             # A number too large for PostgreSQL's integer column.
    """,
    re.VERBOSE,
)


def databases_for(item):
    """The vendors of the databases that this pytest item runs on."""
    marks = {mark.name for mark in item.iter_markers()}
    if "browser" in marks:
        return {"sqlite"}
    if "sqlite" in marks:
        return {"sqlite", "postgresql"}
    if (
        marks & {"exhaustive", "faults", "examples"}
        or item.nodeid.startswith(ALWAYS_ON_POSTGRESQL)
        or _needs_postgresql(item.path)
    ):
        return {"postgresql"}
    # By the name's hash, so that a test stays on its database when others are added.
    return {"sqlite" if zlib.crc32(item.nodeid.encode()) % 4 else "postgresql"}


@cache
def _needs_postgresql(path):
    return bool(NEEDS_POSTGRESQL.search(path.read_text()))
