"""Measures the time and memory of downloading made-up conversations and their scores, in a new SQLite database."""

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import django

BATCH, MESSAGES, WORDS_IN_A_MESSAGE, CRITERIA = 1000, 8, 25, ("Clarity", "Tone", "Accuracy")
ADDRESSES = [
    "/flows/1/conversations.xlsx",
    "/monitors/1/scores.csv",
    "/flows/1/conversations.csv",
    "/monitors/1/scores.xlsx",
]


def fill(count: int) -> None:
    from django.core.management import call_command
    from django.db import transaction
    from django.utils import timezone

    from evalsite.flows.actions import create_flow
    from evalsite.flows.config import FlowConfig
    from evalsite.inbox.labels import Labels, Rating
    from evalsite.inbox.models import Conversation
    from evalsite.inbox.recorded import Part, RecordedConversation
    from evalsite.monitors.models import Monitor, MonitorResult, MonitorRule
    from evalsite.workspaces.access import SYSTEM_ACTOR
    from evalsite.workspaces.models import Workspace
    from evaluations.models import Case, Evaluation, Grade, Run
    from evaluations.models.frozen import RunSettings
    from scorecards.criteria import Criterion, ScorecardSnapshot
    from scorecards.grader import result_for_choice

    call_command("migrate", verbosity=0)
    flow = create_flow(SYSTEM_ACTOR, Workspace.objects.create(name="Benchmark"), "Shop", FlowConfig())
    evaluation = Evaluation.objects.create(flow=flow, name="Watch", source=Evaluation.Source.MONITOR)
    monitor = Monitor.objects.create(evaluation=evaluation, rule=MonitorRule())
    criteria = [Criterion(key=name.lower(), name=name, type="numeric") for name in CRITERIA]
    models = {f"{role}_model": "" for role in ("agent", "customer", "judge")}
    run = evaluation.runs.create(
        number=1,
        root_number=1,
        snapshot=flow.snapshots.create(number=1, config=flow.draft.config),
        purpose=Run.Purpose.MONITOR,
        status=Run.Status.COMPLETED,
        settings=RunSettings(**models, judge_max_characters=1, prompt_version=1, concurrency=1, turn_timeout=1),
        scorecard_snapshot=ScorecardSnapshot(criteria=criteria),
    )
    dice, now, ratings = random.Random(1), timezone.now(), [result_for_choice(it, 75) for it in criteria]
    words = [dice.randbytes(3).hex() for _ in range(5000)]
    messages = [" ".join(dice.choices(words, k=WORDS_IN_A_MESSAGE)) for _ in range(5000)]
    labels = Labels(rating=Rating(value=75, original="4/5"), tags=["vip"], channel="chat", fields={"plan": "pro"})

    def conversation(number: int) -> Conversation:
        at = now - timedelta(days=365 * (1 - number / count))
        parts = [
            Part(kind="agent" if n % 2 else "customer", text=dice.choice(messages), at=at) for n in range(MESSAGES)
        ]
        return Conversation(
            flow=flow,
            id_hash=f"{number:064}",
            source_id=f"c{number}",
            title=parts[0].text[:80],
            started_at=at,
            last_at=at,
            ending="resolved",
            recorded=RecordedConversation(source="openai", parts=parts, labels=labels),
        )

    for start in range(0, count, BATCH):
        with transaction.atomic():
            rows = Conversation.objects.bulk_create(map(conversation, range(start, min(start + BATCH, count))))
            cases = Case.objects.bulk_create(
                Case(run=run, position=it.pk, title=it.title, simulation_key=uuid4(), status="done", score=75)
                for it in rows
            )
            Grade.objects.bulk_create(Grade.of(it, case.pk, n) for case in cases for n, it in enumerate(ratings))
            MonitorResult.objects.bulk_create(
                MonitorResult(
                    monitor=monitor,
                    conversation=row,
                    case=case,
                    at=row.last_at,
                    day=row.last_at.date(),
                    seen_last_at=row.last_at,
                    seen_message_count=0,
                )
                for row, case in zip(rows, cases, strict=True)
            )


def download(address: str) -> None:
    from django.test import Client

    from evalsite.workspaces.models import User

    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.get_or_create(username="benchmark", is_superuser=True)[0])
    client.get("/flows/1/")
    before, began, cpu_began = _own_megabytes(), time.monotonic(), time.process_time()
    size, first, peak = 0, 0.0, before
    for piece in client.get(address).streaming_content:  # type: ignore[attr-defined]
        size, first, peak = size + len(piece), first or time.monotonic() - began, max(peak, _own_megabytes())
    print(
        f"{address}: {size / 1e6:.0f} MB. First bytes in {first:.1f} s, all in {time.monotonic() - began:.0f} s "
        f"({time.process_time() - cpu_began:.0f} s of CPU). Memory grew by at most {peak - before:.0f} MB.",
        flush=True,
    )


def _own_megabytes() -> float:
    """Resident memory on Linux, less the pages of files. SQLite maps its file, and the system can take those back."""
    return int(Path("/proc/self/status").read_text().partition("RssAnon:")[2].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--folder", help="keep the data here, and use it again next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch)
        folder.mkdir(exist_ok=True)
        steps = [] if any(folder.iterdir()) else [(fill, options.conversations)]
        os.environ.pop("DATABASE_URL", None)
        os.environ |= {"EVALSITE_DATA_DIR": str(folder), "DJANGO_SETTINGS_MODULE": "evalsite.settings"}
        django.setup()
        # Each step has a process of its own, and so memory of its own.
        for step, argument in [*steps, *((download, address) for address in ADDRESSES)]:
            process = multiprocessing.get_context("fork").Process(target=step, args=[argument])  # type: ignore[arg-type]
            process.start()
            process.join()
            if process.exitcode:
                raise SystemExit(process.exitcode)


if __name__ == "__main__":
    main()
