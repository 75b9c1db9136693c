"""Fills a new SQLite database with model calls, then times saving more, the usage report and the spending cap."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import django
from django.core.management import call_command
from django.db import connection, transaction

ROLES: list[Any] = ["agent", "customer", "judge"]


def cpu_milliseconds(work: Callable[[], object]) -> str:
    times = []
    for _repeat in range(5):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return f"{1000 * statistics.median(times):.0f} ms"


def measure(runs: int, calls: int) -> None:
    from evalsite.core.stored_messages import verbatim
    from evalsite.llm.calls.models import ModelCall
    from evalsite.llm.calls.recording import Caller, save_calls
    from evalsite.llm.calls.reporting import Call
    from evalsite.llm.calls.tokens import CallTokens
    from evalsite.workspaces.models import Workspace
    from usage.ledger import current_month, reserve, settle
    from usage.models import SpendingCap
    from usage.monthly_reports import month_and_report
    from usage.report import DIMENSION_LABELS, BreakdownLabel
    from usage.spending_cap import capped_spending

    workspace, tokens = Workspace.objects.create(name="Shop"), CallTokens(input=2000, cached=1000, output=100)
    SpendingCap.objects.create(workspace=workspace, amount=Decimal(100), currency="USD")

    def save(run: int, each: int) -> None:
        callers = [Caller(role, workspace.pk, 1, None, run) for role in ROLES] * each
        save_calls([(caller, Call("gpt-4o-mini", "https://api.openai.com/v1", tokens)) for caller in callers])

    with transaction.atomic():
        for run in range(1, runs + 1):
            label = BreakdownLabel(str(run % 20), verbatim(f"Name {run % 20}"))
            reserve(workspace, run, 0, dict.fromkeys(DIMENSION_LABELS, label))
            save(run, 1)
            settle(run, 0, [])
    columns = ", ".join(field.column for field in ModelCall._meta.concrete_fields if not field.primary_key)
    with connection.cursor() as cursor:
        while (count := ModelCall.objects.count()) < calls:
            copies = f"SELECT lower(hex(randomblob(16))), {columns} FROM model_calls_modelcall LIMIT {calls - count}"
            cursor.execute(f"INSERT INTO model_calls_modelcall (id, {columns}) {copies}")
    print(f"{count:,} calls in {runs:,} runs, in CPU time:")
    print("Pricing and saving 30 calls", cpu_milliseconds(lambda: save(1, 10)), sep=" | ")
    print("The report", cpu_milliseconds(lambda: month_and_report(workspace, current_month(workspace))), sep=" | ")
    print("Checking the cap", cpu_milliseconds(lambda: capped_spending(workspace)), sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--calls", type=int, default=2_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(EVALSITE_DATA_DIR=folder, DJANGO_SETTINGS_MODULE="evalsite.settings")
        django.setup()
        call_command("migrate", verbosity=0)
        measure(options.runs, options.calls)


if __name__ == "__main__":
    main()
