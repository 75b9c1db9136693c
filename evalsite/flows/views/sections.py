"""The editor's tabs."""

from dataclasses import dataclass, replace
from typing import Any

from django.http import Http404
from django.utils.translation import gettext_lazy as _

from evalsite.flows.config import FlowConfig
from evalsite.flows.forms import connection, parts, settings
from evalsite.flows.forms.sandbox import SandboxForm
from evalsite.flows.models import Flow
from evalsite.flows.parts import parts_in
from evalsite.workspaces.access import Level, has_access
from evalsite.workspaces.models import User


@dataclass(frozen=True)
class Section:
    key: str
    label: Any
    form: Any
    about: Any
    # Only the sections that are lists of parts have this.
    add_label: Any = ""
    template: str = "flows/form.html"


ARTICLES = Section(
    "articles",
    _("Articles"),
    parts.ArticleForm,
    _("What the agent knows. For each message it reads the articles that match best."),
    _("Add an article"),
    template="flows/article.html",
)
SANDBOX = Section(
    "sandbox",
    _("Sandbox"),
    SandboxForm,
    _("If the agent works on your own test backend, give each case data of its own there."),
    template="flows/sandbox.html",
)
# It has pages of its own, in `records`.
RECORDS = Section(
    "records",
    _("Records"),
    None,
    _("Tables of test data, such as orders, that connectors read and change. Each conversation gets its own copy."),
)
# Its page is in `evalsite.traces`.
TRACES = Section(
    "traces",
    _("Traces"),
    None,
    _("Let checks and the judge see what your agent did behind its replies, through OpenTelemetry."),
)
BUILT_IN = [
    Section(
        "instructions",
        _("Instructions"),
        settings.InstructionsForm,
        _("How the agent should behave, in your own words."),
    ),
    Section(
        "guidance",
        _("Guidance"),
        parts.GuidanceForm,
        _("Short rules that the agent follows in every conversation."),
        _("Add a rule"),
    ),
    ARTICLES,
    Section(
        "procedures",
        _("Procedures"),
        parts.ProcedureForm,
        _("Steps for one kind of request, such as a refund. The agent starts one when it applies."),
        _("Add a procedure"),
    ),
    Section(
        "connectors",
        _("Connectors"),
        parts.ConnectorForm,
        _("How the agent looks things up and acts. By default they answer from canned responses."),
        _("Add a connector"),
        template="flows/connector.html",
    ),
    RECORDS,
    Section(
        "audiences",
        _("Audiences"),
        parts.AudienceForm,
        _("Kinds of customer. A rule, an article or a procedure can be limited to one."),
        _("Add an audience"),
    ),
    Section(
        "handoffs",
        _("Handoffs"),
        settings.HandoffsForm,
        _("The teams and workflows to which the agent can pass a customer."),
    ),
    Section("model", _("Model"), settings.ModelSettingsForm, _("The model that plays the agent, and its settings.")),
    SANDBOX,
]
EXTERNAL = [
    Section(
        "connection",
        _("Connection"),
        connection.ConnectionForm,
        _("Where your agent runs, and how Evalsite talks to it."),
        template="flows/connection.html",
    ),
    Section(
        "endpoints",
        _("Other endpoints"),
        connection.EndpointForm,
        _("The same agent somewhere else, such as in production. A run picks one, and two runs can be compared."),
        _("Add an endpoint"),
        template="flows/connection.html",
    ),
    replace(ARTICLES, about=_("What the agent should know, kept with each snapshot. They are not sent to the agent.")),
    Section(
        "connectors",
        _("Connectors"),
        parts.ConnectorForm,
        _("The tools that the agent calls. Give one responses or records, and Evalsite serves it to the agent."),
        _("Add a connector"),
        template="flows/connector.html",
    ),
    RECORDS,
    TRACES,
    SANDBOX,
]


def sections_of(config: FlowConfig) -> list[Section]:
    return EXTERNAL if config.external else BUILT_IN


def find_section(config: FlowConfig, key: str | None) -> Section:
    for section in sections_of(config):
        if key in (section.key, None):
            return section
    raise Http404


def _size(config: FlowConfig, section: Section) -> int | None:
    if section.key in ("records", "articles"):
        return len(getattr(config, section.key))
    return len(parts_in(config, section.key)) if section.add_label else None


def editor_context(user: User, flow: Flow, section: Section) -> dict[str, Any]:
    config = flow.draft.config
    published = flow.snapshots.defer("config").filter(pk=flow.published_id).first() if flow.published_id else None
    return {
        "flow": flow,
        "nav": "flow",
        "config": config,
        "section": section,
        "tabs": [(tab, _size(config, tab)) for tab in sections_of(config)],
        "published": published,
        "has_unpublished_changes": not published or published.fingerprint != config.fingerprint(),
        "can_edit": has_access(user, Level.EDIT, flow),
        "real_agent_warning": settings.real_effects_warning(config),
    }
