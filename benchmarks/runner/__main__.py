"""Prints a table of the runner's speed, on SQLite and on a PostgreSQL that it starts. It needs Linux."""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib import import_module

import django

from benchmarks.postgres import own_postgres
from benchmarks.processes import running
from benchmarks.runner.workload import IN_FLIGHT
from benchmarks.table import print_table

DATABASES = ["SQLite", "PostgreSQL"]
MEASURES = ["workload", "ten_times", "small_run", "busy_operator", "rate_limit", "takeover", "backup"]


def measure(database: str, names: list[str]) -> list[tuple[str, str, str]]:
    for name in [name for name in os.environ if name.startswith(("EVALSITE_", "OPENAI_", "DATABASE_URL"))]:
        del os.environ[name]
    with ExitStack() as stack:
        os.environ.update(
            {f"EVALSITE_{role.upper()}_MODEL": role for role in ("agent", "customer", "judge", "operator")}
        )
        os.environ.update(
            DJANGO_SETTINGS_MODULE="evalsite.settings",
            EVALSITE_DATA_DIR=stack.enter_context(tempfile.TemporaryDirectory()),
            EVALSITE_EMBEDDING_MODEL="none",
            EVALSITE_CONCURRENCY=str(IN_FLIGHT),
            OPENAI_BASE_URL=stack.enter_context(running("benchmarks.runner.model_server"))[1],
            DATABASE_URL=stack.enter_context(own_postgres()).url if database == "PostgreSQL" else "",
        )
        django.setup()
        return list(import_module("benchmarks.runner.site").measure(names))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    options = parser.parse_args()
    names, columns = [name for name in MEASURES if name in options.only], {}
    for database in options.databases:
        # Django reads its settings once, so each database has a process of its own.
        with ProcessPoolExecutor(1) as process:
            rows = process.submit(measure, database, names).result()
        columns[database] = {(label, target): result for label, target, result in rows}
    print_table(columns)


if __name__ == "__main__":
    main()
