"""Compares the time that commands take with that of `django.setup()` with only the admin installed."""

import argparse
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.table import print_table
from benchmarks.year.site import DATABASES, year_old_site

BARE = """
import django, django.conf
apps = ["django.contrib.admin", "django.contrib.auth", "django.contrib.contenttypes"]
django.conf.settings.configure(INSTALLED_APPS=apps)
django.setup()
"""


def seconds(*arguments: str) -> tuple[float, float]:
    """Of the clock and of CPU, for one Python process."""
    began, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def against_bare(rounds: int, *command: str) -> str:
    pairs = [(seconds("-m", "evalsite", *command), seconds("-c", BARE)) for _round in range(rounds)]
    clock, cpu = (statistics.median(own[kind] / bare[kind] for own, bare in pairs) for kind in (0, 1))
    return f"{clock:.1f} ({statistics.median(own[0] for own, _bare in pairs):.2f} s; {cpu:.1f} in CPU time)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="SQLite")
    parser.add_argument("--folder", type=Path, help="where `benchmarks.year` keeps its databases")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with year_old_site(options.database, options.folder):
        from evaluations.models import Run

        run = Run.objects.filter(evaluation__name="Regression", purpose=Run.Purpose.FULL, repeats=1)[0]
        cells = {
            ("`evalsite --help`, against `django.setup()`", "1 times"): against_bare(options.rounds, "--help"),
            ("`evalsite show`, against the same", "3 times"): against_bare(options.rounds, "show", str(run.pk)),
        }
    print_table({options.database: cells})


if __name__ == "__main__":
    main()
