"""Sets a new site up on the database that the environment names, and takes the measures on it."""

import io
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings
from django.core.management import call_command

from benchmarks.processes import running
from benchmarks.runner import runs
from benchmarks.runner.backup import backup
from benchmarks.runner.model_server import MARK
from benchmarks.runner.rig import Rig
from benchmarks.runner.workload import suite
from evalsite.flows.models import Flow
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.models import User, Workspace
from evalsite.workspaces.sharing import share
from usage.models import Segment

MEASURES = {
    it.__name__: it
    for it in (
        runs.workload,
        runs.ten_times,
        runs.small_run,
        runs.busy_operator,
        runs.rate_limit,
        runs.takeover,
        backup,
    )
}


def measure(names: Sequence[str]) -> runs.Rows:
    _furnish()
    with running("evalsite", "serve", "--port", "0") as (server, address):
        rig = Rig(os.environ["OPENAI_BASE_URL"], address.rstrip("/"), server)
        rig.finish(rig.start(1))
        for name in names:
            for row in MEASURES[name](rig):
                print(*row, sep=" | ", file=sys.stderr)
                yield row


def _furnish() -> None:
    call_command("migrate", verbosity=0)
    workspace = Workspace.objects.create(name="Benchmark", simulation_limit=100)
    Segment.objects.update(cases=1_000_000)
    file = Path(settings.DATA_DIR, "suite.json")
    file.write_text(json.dumps(suite(MARK)))
    call_command("load", str(file), stdout=io.StringIO())
    for number in range(runs.BROWSERS):
        member = User.objects.create(username=f"member{number}")
        workspace.memberships.create(user=member, is_admin=number == 0)
        share(SYSTEM_ACTOR, Flow.objects.get(), member, Level.READ)
