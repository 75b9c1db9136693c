"""The sidebar's sections, one for each job, and the tabs of each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from django.urls import reverse
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from evalsite.flows.models import Flow
from evalsite.workspaces.access import accessible
from evalsite.workspaces.view_helpers import WebRequest

MAX_FLOWS_IN_SWITCHER = 15


@dataclass(frozen=True)
class Tab:
    # What a view sets as `nav`, and the name of the tab's URL.
    name: str
    label: str | Promise
    # Whose pages it shows. Those of a workspace are for its admins, and those of the site for superusers.
    scope: Literal["flow", "user", "workspace", "site"] = "flow"


@dataclass(frozen=True)
class Section:
    label: str | Promise
    tabs: list[Tab]


@dataclass(frozen=True)
class Link:
    label: str | Promise
    url: str
    is_current: bool = False


JOBS = [
    Section(pgettext_lazy("sidebar", "Build"), [Tab("flow", _("Agent"))]),
    Section(
        pgettext_lazy("sidebar", "Test"),
        [
            Tab("evaluations", _("Evaluations")),
            Tab("experiments", _("Experiments")),
            Tab("coverage", _("Coverage")),
            Tab("mutation_tests", _("Test the tests")),
            Tab("scorecards", _("Scorecards"), "user"),
        ],
    ),
    Section(
        pgettext_lazy("sidebar", "Release"),
        [
            Tab("release", _("Release check")),
            Tab("snapshots", _("Snapshots")),
        ],
    ),
    Section(
        _("Real traffic"),
        [
            Tab("topics", _("Topics")),
            Tab("inbox", _("Inbox")),
            Tab("monitors", _("Monitors")),
        ],
    ),
    Section(
        _("Reviews"),
        [
            Tab("reviews", _("The judge's accuracy")),
            Tab("assigned", _("Assigned to me"), "user"),
        ],
    ),
]
SETTINGS = Section(
    _("Settings"),
    [
        Tab("usage", _("Usage"), "workspace"),
        Tab("members", _("Members"), "workspace"),
        Tab("models", _("Models"), "workspace"),
        Tab("destinations", _("E-mail and webhooks"), "workspace"),
        Tab("workspace_settings", _("Workspace"), "workspace"),
        Tab("audit_log", _("Audit log"), "workspace"),
        Tab("account", _("Account"), "user"),
        Tab("health", _("Health"), "site"),
    ],
)


class Navigation:
    """The links of one page. A page that belongs to no flow keeps the links of the flow that was last visited."""

    def __init__(self, request: WebRequest, nav: str, flow: Flow | None, is_admin: Callable[[], bool]) -> None:
        self.request, self.is_admin = request, is_admin
        readable = accessible(Flow, request.user).filter(workspace=request.workspace)
        self.flow_names = dict(readable.order_by("name").values_list("pk", "name"))
        if flow and not request.htmx and request.session.get("flow") != flow.pk:
            request.session["flow"] = flow.pk
        candidates = (flow and flow.pk, request.session.get("flow"), *self.flow_names)
        self.flow_id = next((pk for pk in candidates if pk in self.flow_names), None)
        tabs = (tab for section in (*JOBS, SETTINGS) for tab in section.tabs)
        # An evaluation that is shared without its flow must not look like part of another flow.
        self.current = next((tab for tab in tabs if tab.name == nav and (flow or tab.scope != "flow")), None)

    @property
    def flow_name(self) -> str:
        return self.flow_names[self.flow_id] if self.flow_id else ""

    @cached_property
    def other_flows(self) -> list[Link]:
        """The same tab in each other flow."""
        page = self.current.name if self.current and self.current.scope == "flow" else "flow"
        others = [(pk, name) for pk, name in self.flow_names.items() if pk != self.flow_id]
        return [Link(name, reverse(page, args=[pk])) for pk, name in others[:MAX_FLOWS_IN_SWITCHER]]

    @property
    def jobs(self) -> list[Link]:
        return [link for section in JOBS if (link := self._section_link(section))]

    @property
    def settings(self) -> Link | None:
        return self._section_link(SETTINGS)

    @cached_property
    def tabs(self) -> list[Link]:
        """The tabs of the current section, unless it has only one."""
        section = next((each for each in (*JOBS, SETTINGS) if self.current in each.tabs), None)
        links = [self._tab_link(tab) for tab in section.tabs if self._is_shown(tab)] if section else []
        return links if len(links) > 1 else []

    def _section_link(self, section: Section) -> Link | None:
        first = next(filter(self._is_shown, section.tabs), None)
        return Link(section.label, self._tab_link(first).url, self.current in section.tabs) if first else None

    def _is_shown(self, tab: Tab) -> bool:
        if tab.scope == "workspace":
            return self.is_admin()
        return {"flow": bool(self.flow_id), "user": True, "site": self.request.user.is_superuser}[tab.scope]

    def _tab_link(self, tab: Tab) -> Link:
        workspace = self.request.workspace
        arguments = {"flow": [self.flow_id], "workspace": [workspace and workspace.pk]}.get(tab.scope)
        return Link(tab.label, reverse(tab.name, args=arguments), tab == self.current)
