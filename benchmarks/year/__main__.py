"""Prints how long the slowest pages take after a year of use. Every page's time goes to standard error."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from benchmarks.table import Cells, print_table
from benchmarks.year.site import DATABASES, year_old_site


def measure(database: str, options: argparse.Namespace) -> Cells:
    with year_old_site(database, options.folder, options.share):
        return dict(import_module("benchmarks.year.pages").measure(options.only, is_quick=options.quick))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    parser.add_argument("--folder", type=Path, help="keep the databases here, and use them again next time")
    parser.add_argument("--share", type=float, default=1, help="the part of a year's rows to build, such as 0.1")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="the start of a URL's name")
    parser.add_argument("--quick", action="store_true", help="do not time the slowest pages again")
    options = parser.parse_args()
    columns = {}
    for database in options.databases:
        # Django reads its settings once, so each database has a process of its own.
        with ProcessPoolExecutor(1) as process:
            columns[database] = process.submit(measure, database, options).result()
    print_table(columns)


if __name__ == "__main__":
    main()
