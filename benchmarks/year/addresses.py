"""Every address of the URLconf, filled in with the rows that make its page the heaviest."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from django.apps import apps
from django.db.models import Count
from django.urls import URLResolver, get_resolver, reverse

from evalsite.flows.models import Flow
from evalsite.flows.parts import id_of
from evalsite.flows.records.editing import table_id
from evalsite.monitors.models import Monitor
from evalsite.workspaces.admin_site import site_with_models
from evaluations.models import Evaluation

# The model whose id follows each first word of an address.
MODELS = {
    "workspaces": "workspaces.Workspace",
    "members": "workspaces.Membership",
    "groups": "workspaces.MemberGroup",
    "providers": "providers.WorkspaceProvider",
    "snapshots": "flows.Snapshot",
    "scorecards": "scorecards.Scorecard",
    "uploads": "inbox.Upload",
    "conversations": "inbox.Conversation",
    "reviews": "monitors.MonitorResult",
    "topic-groups": "insights.TopicGroup",
    "threads": "assistant.Thread",
    "cards": "assistant.ThreadMessage",
    "release-checks": "releases.ReleaseCheck",
    "checks": "releases.ReleaseCheck",
    "blind": "reviews.BlindDraw",
    "judge-tests": "reviews.JudgeTest",
    "destinations": "announcements.Destination",
    "article-sources": "article_sources.Source",
    "article-syncs": "article_sources.Sync",
    "article-uploads": "article_sources.Sync",
    "search-tests": "search_tests.SearchTest",
    "mutation-tests": "mutation_tests.MutationTest",
    "broken-variants": "mutation_tests.BrokenVariant",
    "experiments": "experiments.Experiment",
}
BY_PLAN = "fields-name=plan&fields-value=pro"
# Queries that make a page do other work, by the name of its URL.
QUERIES = {
    "monitor": ["days=365", "show=queue", "show=reviewed", "page=1000", BY_PLAN, "group_by=field:country"],
    "inbox": ["words=refund", "quality=failed", "page=1000", BY_PLAN, "group_by=channel", "group_by=field:country"],
    "topics": ["days=365", "level=groups", BY_PLAN, "group_by=field:country"],
    "topic": ["days=365"],
    "run": ["show=failed", "order=title"],
    "audit_log": ["page=100"],
}
PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")


class Addresses:
    def __init__(self) -> None:
        monitor, evaluation = Monitor.objects.earliest("pk"), Evaluation.objects.get(name="Regression")
        self.flow: Flow = monitor.flow
        new, old = evaluation.runs.filter(repeats=5)[:2]
        simulation, config = evaluation.simulations.earliest("pk"), self.flow.draft.config
        topic = self.flow.topics.alias(size=Count("placements")).latest("size")
        rows = {"flows": self.flow, "monitors": monitor, "evaluations": evaluation, "runs": new, "comparisons": old}
        rows |= {"simulations": simulation, "topics": topic}
        rows |= {word: apps.get_model(label)._base_manager.order_by("pk").last() for word, label in MODELS.items()}
        self.ids = {word: row.pk for word, row in rows.items() if row}
        self.values: dict[str, Any] = {
            "old": old.pk,
            "new": new.pk,
            "old_pk": old.pk,
            "key": simulation.key,
            "position": 1,
            "place": 2,
            "number": 1,
            "section": "articles",
            "part_id": id_of(config.articles[0]),
            "table": table_id(config, next(iter(config.records))),
        }
        self.criterion = self.flow.judge_tests.latest("pk").key

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each URL's name with an address. A value that the site lacks is 0, which finds no page."""
        for name, route in _routes(get_resolver()):
            address = self._filled(name, route)
            if name.startswith("api:"):
                address += "?" + urlencode({"flow": self.flow.name, "run": self.ids["runs"]})
            yield name, address
            yield from ((name, f"{address}?{query}") for query in QUERIES.get(name, []))
        yield from _admin_addresses()

    def _filled(self, name: str, route: str) -> str:
        values = self.values | ({"key": self.criterion} if name == "judge_accuracy" else {})
        names = PARAMETER.findall(route)
        if names:
            values[names[0]] = self.ids.get(route.partition("/<")[0].rpartition("/")[2])
        return "/" + PARAMETER.sub(lambda match: str(values.get(match[1]) or 0), route)


def _routes(resolver: URLResolver, prefix: str = "", namespace: str = "") -> Iterator[tuple[str, str]]:
    for entry in resolver.url_patterns:
        if not isinstance(entry, URLResolver):
            yield f"{namespace}{entry.name}", f"{prefix}{entry.pattern}"
        elif entry.namespace != "admin":
            inner = f"{entry.namespace}:" if entry.namespace else namespace
            yield from _routes(entry, f"{prefix}{entry.pattern}", inner)


def _admin_addresses() -> Iterator[tuple[str, str]]:
    yield "admin:index", reverse("admin:index")
    for model in site_with_models()._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        yield from ((f"{name}_{view}", reverse(f"{name}_{view}")) for view in ("changelist", "add"))
        if row := model._default_manager.order_by("pk").first():
            yield from ((f"{name}_{view}", reverse(f"{name}_{view}", args=[row.pk])) for view in ("change", "delete"))
