"""Prints the longest that a save takes during each large deletion and an import, on a site with a year of use."""

import argparse
import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.table import Cells, print_table
from benchmarks.year.site import DATABASES, year_old_site


def build(database: str, options: argparse.Namespace) -> None:
    with year_old_site(database, options.folder, options.share):
        pass


def measure(database: str, folder: Path, options: argparse.Namespace) -> Cells:
    with year_old_site(database, folder, options.share):
        return dict(import_module("benchmarks.year.deleting").measure(folder, options.conversations, options.seconds))


def in_own_process(*call: Any) -> Any:
    """Django reads its settings once, so each database has a process of its own."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(*call).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    parser.add_argument("--folder", type=Path, help="copy the databases that benchmarks.year keeps here")
    parser.add_argument("--share", type=float, default=1, help="the part of a year's rows to build, such as 0.1")
    parser.add_argument("--conversations", type=int, default=100_000, help="how many to import")
    parser.add_argument("--seconds", type=float, default=6, help="how long to watch each purge; inf for all of it")
    options = parser.parse_args()
    columns = {}
    for database in options.databases:
        with tempfile.TemporaryDirectory() as scratch:
            if options.folder:
                in_own_process(build, database, options)
                parts = ["sqlite"] if database == "SQLite" else ["postgresql", "server"]
                # It keeps the owner, which PostgreSQL requires.
                subprocess.run(["cp", "-a", *(options.folder / part for part in parts), scratch], check=True)
                # Or the first checkpoint would wait for the whole copy to reach the disk.
                os.sync()
            columns[database] = in_own_process(measure, database, Path(scratch), options)
    print_table(columns)


if __name__ == "__main__":
    main()
