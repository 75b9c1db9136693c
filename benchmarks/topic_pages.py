"""Times the pages of topics on a month of made-up conversations, in a new database."""

import argparse
import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import nullcontext
from datetime import timedelta

import django

from benchmarks.postgres import own_postgres

TOPICS, GROUPS, BATCH = 150, 15, 2000
# A real conversation's words and content make its row this wide.
ROW_BYTES = 2500


def fill(count: int) -> None:
    from django.db import connection
    from django.utils import timezone

    from evalsite.flows.actions import create_flow
    from evalsite.flows.config import FlowConfig
    from evalsite.inbox.models import Conversation, ConversationField
    from evalsite.insights.models import ConversationTopic
    from evalsite.workspaces.access import SYSTEM_ACTOR
    from evalsite.workspaces.models import Workspace

    flow = create_flow(SYSTEM_ACTOR, Workspace.objects.create(name="Benchmark"), "Shop", FlowConfig())
    groups = [flow.topic_groups.create(name=f"Group {number}") for number in range(GROUPS)]
    topics = [flow.topics.create(name=f"Topic {number}", group=groups[number % GROUPS]) for number in range(TOPICS)]
    dice, now, weights = random.Random(1), timezone.now(), [1 / (rank + 3) for rank in range(TOPICS)]

    def conversation(number: int) -> Conversation:
        at, score = now - timedelta(days=29 * (1 - number / count)), dice.choice([None, None, 40, 90, 95, 100])
        return Conversation(
            flow=flow,
            id_hash=f"{number:064}",
            title=f"Conversation {number}",
            started_at=at,
            last_at=at,
            closes_at=at,
            agent_spoke=True,
            ending=dice.choices(["resolved", "handoff", "abandoned", "unknown"], [6, 1, 1, 2])[0],
            rating=dice.choice([None] * 12 + [0, 75, 100, 100]),
            score=score,
            quality="" if score is None else "passed" if score > 60 else "failed",
            channel=dice.choice(["chat", "email"]),
            search_words=dice.randbytes(ROW_BYTES // 4).hex() * 2,
        )

    for start in range(0, count, BATCH):
        rows = Conversation.objects.bulk_create(map(conversation, range(start, min(start + BATCH, count))))
        ConversationTopic.objects.bulk_create(
            ConversationTopic(conversation=row, flow=flow, topic=topic)
            for row, topic in zip(rows, dice.choices(topics, weights, k=len(rows)), strict=True)
        )
        ConversationField.objects.bulk_create(
            ConversationField(conversation=row, flow=flow, name="plan", value=dice.choice(["free", "pro"]))
            for row in rows
        )
    if connection.vendor == "postgresql":
        # As autovacuum would have by the time that anyone looks.
        connection.cursor().execute("VACUUM ANALYZE")


def time_pages() -> None:
    from django.test import Client

    from evalsite.workspaces.models import User

    client = Client(SERVER_NAME="localhost")
    client.force_login(User.objects.get_or_create(username="benchmark", is_superuser=True)[0])
    pages = {
        "Topics": "/flows/1/topics/",
        "Groups of topics": "/flows/1/topics/?level=groups",
        "Topics, filtered by channel": "/flows/1/topics/?channel=email",
        "Topics, filtered by another field": "/flows/1/topics/?fields-name=plan&fields-value=pro",
        "Grouped by another field": "/flows/1/topics/?group_by=field:plan",
        "The largest topic": "/topics/1/",
        "Coverage": "/flows/1/coverage/",
        "Home": "/",
    }
    client.get("/flows/1/")
    for label, address in pages.items():
        milliseconds, cpu = [], []
        for _attempt in range(6):
            began, cpu_began = time.monotonic(), time.process_time()
            if client.get(address).status_code != 200:
                sys.exit(f"{label} failed.")
            milliseconds.append(1000 * (time.monotonic() - began))
            cpu.append(1000 * (time.process_time() - cpu_began))
        later, own = statistics.median(milliseconds[1:]), statistics.median(cpu[1:])
        print(f"{label}: first {milliseconds[0]:.0f} ms, then {later:.0f} ms ({own:.0f} ms of this process's CPU)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--postgresql", action="store_true", help="start a server of its own, in place of SQLite")
    parser.add_argument("--folder", help="keep SQLite's data here, and use it again next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, own_postgres() if options.postgresql else nullcontext() as server:
        os.environ.pop("DATABASE_URL", None)
        if server:
            os.environ["DATABASE_URL"] = server.url
        os.environ |= {"EVALSITE_DATA_DIR": options.folder or scratch, "DJANGO_SETTINGS_MODULE": "evalsite.settings"}
        django.setup()
        from django.core.management import call_command

        from evalsite.flows.models import Flow

        call_command("migrate", verbosity=0)
        if not Flow.objects.exists():
            fill(options.conversations)
        time_pages()


if __name__ == "__main__":
    main()
