"""This package's rows of the tables in test_every_url."""

from datetime import time

from evalsite.releases.actions.schedule import set_schedule
from evalsite.releases.models import Confirmation, RunPair
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.expected_statuses import ACTION, ADDED_BY_EDITORS, EDITORS, NO_METHOD, READERS, RESULT

PAGES = {
    "compare_with": ("run", READERS, READERS),
    "comparison": ("run run", READERS, READERS),
    "confirm_changes": ("run run", NO_METHOD, ACTION),
    "compared_simulation": ("run run key", READERS, READERS),
    "release": ("flow", READERS, ACTION),
    "release_rule": ("flow", NO_METHOD, ACTION),
    "budgets": ("flow", EDITORS, EDITORS),
    "release_check": ("releasecheck", READERS, READERS),
    "confirm_release": ("releasecheck", NO_METHOD, ACTION),
    "cancel_release": ("releasecheck", NO_METHOD, ACTION),
    "release_summary": ("releasecheck", READERS, READERS),
    "publish_draft": ("flow", EDITORS, ACTION),
    "publish_snapshot": ("snapshot", EDITORS, ACTION),
    "undo_edit": ("snapshot snapshot guess", NO_METHOD, ACTION),
    "schedule": ("evaluation", EDITORS, EDITORS),
}
ADMIN = {
    "releases.releasecheck": RESULT,
    "releases.publication": RESULT,
    "releases.schedule": (ADDED_BY_EDITORS, READERS, EDITORS, ACTION),
}


def furnish(built):
    """Adds one row of each of its models."""
    flow, run = built.flow, built.run
    confirmation = Confirmation.objects.create(old=run, new=run, finished_at=run.started_at)
    confirmation.rounds.create(old_again=run, new_again=run)
    check = flow.release_checks.create(snapshot=run.snapshot)
    RunPair.objects.create(release_check=check, old=run, new=run)
    flow.publications.create(snapshot=run.snapshot, state="broke", reason="Hidden")
    set_schedule(SYSTEM_ACTOR, built.evaluation, days="0", at=time(6), target="draft", repeats=1)
