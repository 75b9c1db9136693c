"""Sets Django up on the year's database, which it builds unless the folder already has it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.postgres import own_postgres
from evalsite.llm.config import PRACTICE_MODEL
from evalsite.processes.startup import set_up_django

DATABASES = ["SQLite", "PostgreSQL"]


@contextmanager
def year_old_site(database: str, folder: Path | None = None, share: float = 1) -> Iterator[None]:
    """Call it once in a process, and import models only inside it. Child processes get the same database."""
    for name in [name for name in os.environ if name.startswith(("EVALSITE_", "OPENAI_", "DATABASE_URL"))]:
        del os.environ[name]
    with ExitStack() as stack:
        data = (folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))) / database.lower()
        data.mkdir(parents=True, exist_ok=True)
        # PostgreSQL may run as another user, who must be able to reach its folder.
        data.parent.chmod(data.parent.stat().st_mode | 0o111)
        roles = ("agent", "customer", "judge", "operator", "embedding")
        os.environ.update({f"EVALSITE_{role.upper()}_MODEL": PRACTICE_MODEL for role in roles})
        os.environ.update(DJANGO_SETTINGS_MODULE="evalsite.settings", EVALSITE_DATA_DIR=str(data))
        if database == "PostgreSQL":
            os.environ["DATABASE_URL"] = stack.enter_context(own_postgres(data.parent / "server")).url
        set_up_django()
        _build(share)
        yield


def _build(share: float) -> None:
    from django.core.management import call_command

    from benchmarks.year.first_day import play_demo
    from benchmarks.year.history import add_year
    from benchmarks.year.other_rows import add_other_rows
    from evalsite.monitors.tasks import store_totals
    from evalsite.workspaces.models import MemberGroup
    from evaluations.models import Evaluation

    call_command("migrate", verbosity=0)
    if not Evaluation.objects.exists():
        play_demo()
    if not Evaluation.objects.filter(name="Regression").exists():
        add_year(share)
    if not MemberGroup.objects.filter(title="Benchmark").exists():  # type: ignore[misc]
        add_other_rows()
    # As the workers do every few minutes.
    store_totals()
