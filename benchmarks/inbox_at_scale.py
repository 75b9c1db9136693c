"""Imports made-up conversations with `evalsite ingest` into a new SQLite database, then searches and samples them."""

import argparse
import csv
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

MESSAGES = 10
WORDS = [
    "".join(syllables) for syllables in product(["ra", "ti", "mo", "ção", "le", "pe", "dis", "un", "ver"], repeat=4)
]
QUERIES = {
    "first page": {},
    "search, common": {"words": WORDS[5]},
    "search, no match": {"words": "absent"},
    "by channel and rating": {"channel": "email", "rating": "unsatisfied"},
    "by tag and field": {"tags": "tag3", "fields-name": "plan", "fields-value": "plan3"},
    "grouped by rating": {"group_by": "rating"},
}
SAMPLES = (50, 1000)
SUITE = {
    "format": 1,
    "flow": {"name": "Shop"},
    "evaluations": [{"name": f"Live {size}", "source": "live", "conversations": size} for size in SAMPLES],
}


def rows(count: int) -> Iterator[tuple[str, str, str, str]]:
    dice, now = random.Random(1), datetime.now(UTC)
    for number in range(count):
        start = now - timedelta(days=2, seconds=dice.randrange(4 * 86400))
        for turn in range(MESSAGES):
            at = (start + timedelta(seconds=20 * turn)).isoformat(timespec="seconds")
            yield f"c{number}", ("user", "assistant")[turn % 2], " ".join(dice.choices(WORDS, k=9)), at


def labels(conversation: str) -> dict[str, str]:
    number = int(conversation[1:])
    return {
        "rating": str(number % 5 + 1) if number % 3 == 0 else "",
        "tags": f"tag{number % 40}",
        "channel": ("email", "whatsapp", "web")[number % 3],
        "plan": f"plan{number % 7}",
    }


def write(path: Path, count: int, *, has_labels: bool = False) -> None:
    found = rows(count)
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.writer(file)
            writer.writerow(["conversation_id", "role", "text", "time", *(labels("c0") if has_labels else ())])
            writer.writerows((*row, *labels(row[0]).values()) if has_labels else row for row in found)
            return
        for group in zip(*[found] * MESSAGES, strict=True):
            messages = [{"role": role, "content": text, "created_at": at} for _id, role, text, at in group]
            record = {"id": group[0][0], "messages": messages} | (labels(group[0][0]) if has_labels else {})
            print(json.dumps(record, ensure_ascii=False), file=file)


def evalsite(*arguments: str | Path) -> str:
    """Returns what it cost."""
    began = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", "evalsite", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    printed = process.stdout.read().strip() if process.stdout else ""
    _pid, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"evalsite {arguments[0]} failed.")
    megabytes = used.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    cpu = used.ru_utime + used.ru_stime
    return f"{time.monotonic() - began:.1f} s, {cpu:.1f} s of CPU, {megabytes:.0f} MB. {printed}"


def longest_wait(folder: Path, until: Future[str]) -> float:
    """Takes SQLite's write lock five times a second, as a user's save would."""
    waits = [0.0]
    with closing(sqlite3.connect(next(folder.glob("*.sqlite3")), timeout=30, isolation_level=None)) as database:
        while not wait([until], timeout=0.2).done:
            began = time.monotonic()
            database.execute("BEGIN IMMEDIATE")
            waits.append(time.monotonic() - began)
            database.execute("COMMIT")
    return max(waits)


def time_pages() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "evalsite.settings"
    import django

    django.setup()
    from django.test import Client

    from evalsite.workspaces.models import User
    from evaluations.models import Case

    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.create(username="benchmark", is_superuser=True))
    for label, query in QUERIES.items():
        _time(f"Inbox, {label}", 200, partial(client.get, "/flows/1/inbox/", query))
    for pk, size in enumerate(SAMPLES, 1):
        _time(f"Sample {size:,} and copy them into a run", 302, partial(client.post, f"/evaluations/{pk}/run/"))
    print(f"  Cases: {Case.objects.count()}")


def _time(label: str, status: int, request: Callable[[], Any]) -> None:
    seconds = []
    for _attempt in range(5):
        began = time.monotonic()
        if request().status_code != status:
            sys.exit(f"{label} failed.")
        seconds.append(time.monotonic() - began)
    print(f"  {label}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=["csv", "jsonl"], default="csv")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--labels", action="store_true", help="give each a rating, a tag, a channel and a field")
    options = parser.parse_args()
    os.environ.pop("DATABASE_URL", None)
    # Starting a run needs a provider to be named. No worker runs, so it is never called.
    os.environ["OPENAI_API_KEY"] = "unused"
    with tempfile.TemporaryDirectory() as scratch:
        suite, file = Path(scratch, "suite.json"), Path(scratch, f"conversations.{options.format}")
        suite.write_text(json.dumps(SUITE))
        for size in options.sizes:
            os.environ["EVALSITE_DATA_DIR"] = f"{scratch}/{size}"
            write(file, size, has_labels=options.labels)
            evalsite("load", suite)
            with ThreadPoolExecutor() as threads:
                cost = threads.submit(evalsite, "ingest", "Shop", file)
                waited = longest_wait(Path(scratch, str(size)), cost)
            print(f"{size:,} in {file.stat().st_size / 1024**2:.0f} MB: {cost.result()}")
            print(f"  Another writer's longest wait: {waited:.2f} s", flush=True)
        time_pages()


if __name__ == "__main__":
    main()
