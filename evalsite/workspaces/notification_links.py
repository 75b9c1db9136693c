"""Finds the notifications whose link leads to something that has been deleted."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.apps import apps
from django.urls import Resolver404, resolve

from evalsite.jobs.deleted_rows import not_deleted
from evalsite.workspaces.models import Notification

# By a URL's name, the model that its first argument is the id of.
LINKED_MODELS = {
    **dict.fromkeys(["flow", "article_sources", "helpdesk", "inbox_settings"], "flows.Flow"),
    **dict.fromkeys(["evaluation", "monitor"], "evaluations.Evaluation"),
    **dict.fromkeys(["run", "case", "comparison"], "evaluations.Run"),
    "judge_test": "reviews.JudgeTest",
    "release_check": "releases.ReleaseCheck",
    "review": "monitors.MonitorResult",
    "scorecard": "scorecards.Scorecard",
    "upload": "inbox.Upload",
}


def dead_links(notifications: Iterable[Notification]) -> set[str]:
    ids: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for link in {notification.link for notification in notifications}:
        with suppress(Resolver404):
            match = resolve(urlsplit(link).path)
            if label := LINKED_MODELS.get(match.url_name or ""):
                ids[label][link] = next(iter(match.kwargs.values()))
    dead = set()
    for label, by_link in ids.items():
        model: Any = apps.get_model(label)
        existing = set(
            model._base_manager.filter(not_deleted(model), pk__in=by_link.values()).values_list("pk", flat=True)
        )
        dead |= {link for link, pk in by_link.items() if pk not in existing}
    return dead
