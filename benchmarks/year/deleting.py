"""Deletes the year's rows through the pages, and imports a large file, while another process saves settings."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from django.core.files import File
from django.db import connection
from django.test import Client
from django.urls import reverse

from benchmarks.inbox_at_scale import write
from evalsite.experiments.models import Experiment
from evalsite.flows.actions import create_flow, edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow
from evalsite.inbox.actions import change_rules, create_upload, start_import
from evalsite.inbox.importers.types import ImportAnswers
from evalsite.inbox.listing import PAGE_SIZE
from evalsite.inbox.models import Inbox
from evalsite.inbox.tasks import import_upload
from evalsite.jobs import deletions
from evalsite.jobs.models import Deletion
from evalsite.monitors.models import Monitor
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.models import User, Workspace
from evaluations.models import Evaluation
from evaluations.tasks import apply_retention

SAVE_EVERY_SECONDS, RETENTION_DAYS = 0.1, 335
Row = tuple[tuple[str, str], str]


def measure(folder: Path, conversations: int, purge_seconds: float) -> Iterator[Row]:
    monitor = Monitor.objects.earliest("pk")
    flow, file = monitor.flow, folder / "conversations.csv"
    other = create_flow(SYSTEM_ACTOR, Workspace.objects.create(name="Other"), "Other", FlowConfig())
    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.create(username="benchmark", is_superuser=True, is_staff=True))
    write(file, conversations, has_labels=True)
    deletions.TURN_SECONDS = min(purge_seconds, deletions.TURN_SECONDS)

    def post(name: str, pk: int, **query: Any) -> str:
        latest = Deletion.objects.order_by("pk").values_list("pk", flat=True).last() or 0
        began = time.monotonic()
        assert client.post(reverse(name, args=[pk], query=query), {"post": "yes"}).status_code == 302
        answered, left = time.monotonic() - began, Deletion.objects.filter(pk__gt=latest)
        while (deletion := left.first()) and time.monotonic() < began + answered + purge_seconds:
            deletions.purge(deletion.pk)
        purged = "" if deletion else f", purged in {time.monotonic() - began:.0f} s"
        return f"page {answered:.1f} s{purged}"

    def retention() -> str:
        Workspace.objects.filter(pk=flow.workspace_id).update(retention_days=RETENTION_DAYS)
        apply_retention()
        return f"{flow.conversations.exclude(erased_at=None).count():,} erased"

    def upload() -> str:
        with file.open("rb") as opened:
            create_upload(SYSTEM_ACTOR, flow, File(opened))
        return f"{file.stat().st_size / 1024**2:.0f} MB"

    import_times = []

    def import_it() -> str:
        row, began, cpu_began = flow.uploads.latest("pk"), time.monotonic(), time.process_time()
        start_import(SYSTEM_ACTOR, row, ImportAnswers())
        import_upload(row.pk)
        import_times.append(f"{time.monotonic() - began:.0f} s ({time.process_time() - cpu_began:.0f} s of CPU)")
        row.refresh_from_db()
        assert row.outcome
        return f"{row.outcome.created:,} conversations"

    ticked = list(flow.conversations.order_by("-last_at").values_list("pk", flat=True)[:PAGE_SIZE])
    evaluation = Evaluation.objects.get(name="Regression")
    jobs: dict[str, Callable[[], str]] = {
        "erasing a page of conversations": partial(post, "erase_conversations", flow.pk, conversations=ticked),
        "retention of a month's conversations": retention,
        "an upload": upload,
        "its import": import_it,
        "deleting an experiment": partial(post, "delete_experiment", Experiment.objects.latest("pk").pk),
        "deleting the monitor": partial(post, "delete_monitor", monitor.pk),
        "deleting the largest evaluation": partial(post, "delete_evaluation", evaluation.pk),
        "deleting the flow": partial(post, "delete_flow", flow.pk),
        "deleting the workspace": partial(post, "admin:workspaces_workspace_delete", flow.workspace_id),
    }
    for label, job in jobs.items():
        # Where the flow stays, the saves are its own, so they need the same rows.
        saved = other if label in ("deleting the flow", "deleting the workspace") else flow
        result = _longest_save(saved, job)
        print(label, result, sep=" | ", file=sys.stderr)
        yield (f"Longest save during {label}", "1 s"), result
    yield (f"Importing {conversations:,} conversations", "50 s for 100,000"), import_times[0]


def _longest_save(flow: Flow, job: Callable[[], str]) -> str:
    processes = multiprocessing.get_context("fork")
    longest, is_done = processes.Value("d", 0), processes.Event()
    connection.close()
    saver = processes.Process(target=_keep_saving, args=[flow, longest, is_done])
    saver.start()
    try:
        note = job()
    finally:
        is_done.set()
        saver.join()
    assert saver.exitcode == 0
    return f"{longest.value:.2f} s ({note})"


def _keep_saving(flow: Flow, longest: Any, is_done: Any) -> None:
    """Saves the draft and the inbox's settings in turn. On PostgreSQL an import locks what the second needs."""
    tools = Inbox.of(flow).handoff_tools
    for number in count():
        began = time.monotonic()
        if number % 2:
            change_rules(SYSTEM_ACTOR, flow, tools, [])
        else:
            edit_draft(SYSTEM_ACTOR, flow, partial(FlowConfig.changed, instructions=f"Version {number}"))
        longest.value = max(longest.value, time.monotonic() - began)
        if is_done.wait(SAVE_EVERY_SECONDS):
            return
