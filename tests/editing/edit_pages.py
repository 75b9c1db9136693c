"""A table of every form that edits stored data: its page, and two changes to different fields."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, time

from django.urls import reverse

from evalsite.article_sources.actions import add_site
from evalsite.assistant.contents import SimulationProposal
from evalsite.core.stored_messages import verbatim
from evalsite.flows.actions import save_table
from evalsite.flows.config import FlowConfig
from evalsite.flows.parts import id_of, parts_in
from evalsite.flows.records.editing import table_id
from evalsite.flows.records.tables import RecordTable
from evalsite.inbox.helpdesks.actions import connect
from evalsite.inbox.helpdesks.source import HelpdeskSource
from evalsite.llm.providers.actions import save_provider
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.monitors.actions import create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.notifications.actions import save_destination
from evalsite.notifications.models import Destination
from evalsite.releases.actions.schedule import set_schedule
from evalsite.search_tests.actions import save_retriever
from evalsite.search_tests.retriever import RetrieverSettings
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.conversations import live_evaluation
from tests.support.factories import (
    EvaluationFactory,
    FlowFactory,
    GeneratedFactory,
    GroupFactory,
    ScorecardFactory,
    UserFactory,
    scenario,
)
from tests.support.topics import TopicFactory

EXTERNAL = FlowConfig.model_validate(
    {
        "external": {
            "protocol": "openai",
            "url": "https://bot.example/v1",
            "endpoints": [{"name": "live", "url": "https://live.example/v1"}],
        },
        "connectors": [{"name": "refund"}],
    }
)


@dataclass
class EditPage:
    # Takes a flow, creates the object to edit, and returns the address of its form.
    address: Callable
    # A field, the value that a colleague saves in it, and another value for it.
    theirs: tuple[str, str, str]
    # Another field and a value, where the form has one.
    mine: tuple[str, str] | None
    button: str = "Save"


def at(name, make=lambda flow: flow, *more):
    return lambda flow: reverse(name, args=[make(flow).pk, *more])


def part(section, make=lambda flow: flow):
    def address(flow):
        flow = make(flow)
        return reverse("part", args=[flow.pk, section, id_of(parts_in(flow.draft.config, section)[0])])

    return address


def workspace(flow):
    return flow.workspace


def with_sandbox(flow):
    sandbox = {"setup": "https://shop.example/setup"}
    return FlowFactory(workspace=flow.workspace, name="Sandboxed", config=FlowConfig(sandbox=sandbox))


def external(flow):
    return FlowFactory(workspace=flow.workspace, name="Outside", config=EXTERNAL)


def table(name, **query):
    def address(flow):
        rows = [{"id": "A1", "status": "pending"}, {"id": "A2", "status": "pending"}]
        save_table(SYSTEM_ACTOR, flow, "orders", RecordTable(rows=rows))
        return reverse(name, args=[flow.pk, table_id(flow.draft.config, "orders")], query=query)

    return address


def evaluation(flow):
    return EvaluationFactory(flow=flow)


def simulation(flow):
    return evaluation(flow).simulations.get()


def scorecard(flow):
    return ScorecardFactory(workspace=flow.workspace)


def monitor(flow):
    return create_monitor(SYSTEM_ACTOR, flow, "Watch", scorecard(flow), MonitorRule())


def group(flow):
    UserFactory(workspace=flow.workspace, pk=900)
    return GroupFactory(workspace=flow.workspace)


def provider(flow):
    row = WorkspaceProvider(workspace=flow.workspace, name="Ours", base_url="https://models.example/v1", model="m")
    save_provider(SYSTEM_ACTOR, row, "sk-first")
    return row


def destination(flow):
    row = Destination(workspace=flow.workspace, name="QA", kind="slack", topics=["quota"])
    save_destination(SYSTEM_ACTOR, row, "https://hooks.example/first")
    return row


def helpdesk(flow):
    connect(
        SYSTEM_ACTOR,
        flow,
        HelpdeskSource(service="intercom", address="https://api.intercom.io"),
        "t",
        date(2020, 1, 1),
        15,
    )
    return flow


def retriever(flow):
    save_retriever(SYSTEM_ACTOR, flow, RetrieverSettings(url="https://search.example"), None)
    return flow


def article_source(flow):
    return add_site(SYSTEM_ACTOR, flow, "https://help.example", "", 0).source


def schedule(flow):
    return set_schedule(SYSTEM_ACTOR, evaluation(flow), days="0", at=time(6), target="draft", repeats=1).evaluation


def prices(flow):
    for model in ("first", "second"):
        flow.workspace.prices.create(model=model, input=1, output=2, currency="USD")
    return flow.workspace


def drafted_card(flow):
    flow.workspace.memberships.update(uses_operator=True)
    thread = flow.threads.create(user=flow.workspace.memberships.first().user, title="Refunds")
    return thread.messages.create(
        content=SimulationProposal(name="Refunds", scenarios=[scenario()], basis=verbatim("Articles"))
    )


NAME = ("name", "Theirs", "Mine")

# Keyed by the form's class. Where one form has two pages, a note after a colon tells them apart.
EDIT_PAGES = {
    "evalsite.accounts.forms.OwnAccountForm": EditPage(
        lambda flow: reverse("account"), ("first_name", "Theirs", "Mine"), ("last_name", "Silva")
    ),
    "evalsite.insights.forms.TopicForm": EditPage(
        at("edit_topic", lambda flow: TopicFactory(flow=flow)), NAME, ("description", "Mine")
    ),
    "evalsite.insights.forms.TopicGroupForm": EditPage(
        at("edit_topic_group", lambda flow: TopicFactory(flow=flow).group), NAME, None
    ),
    "evalsite.notifications.forms.NotificationDestinationForm": EditPage(
        at("destination_settings", destination), NAME, ("topics", "run")
    ),
    "evaluations.admin.EvaluationForm": EditPage(
        at("admin:evaluations_evaluation_change", lambda flow: GeneratedFactory(flow=flow)),
        NAME,
        ("scores_handoffs", "on"),
    ),
    "evaluations.admin.SimulationForm": EditPage(
        at("admin:evaluations_simulation_change", simulation),
        ("scenario", "says:\r\n- Theirs\r\n", "says:\r\n- Mine\r\n"),
        None,
    ),
    "evaluations.forms.GeneratedForm": EditPage(
        at("evaluation_settings", lambda flow: GeneratedFactory(flow=flow)), NAME, ("conversations", "7")
    ),
    "evaluations.forms.LiveForm": EditPage(at("evaluation_settings", live_evaluation), NAME, ("conversations", "7")),
    "evaluations.forms.StoredForm": EditPage(at("evaluation_settings", evaluation), NAME, ("folder", "Returns")),
    "evalsite.flows.forms.connection.ConnectionForm": EditPage(at("flow", external), NAME, ("version", "v2")),
    "evalsite.flows.forms.connection.EndpointForm": EditPage(
        part("endpoints", external), ("model", "theirs", "mine"), ("version", "v2")
    ),
    "evalsite.flows.admin.DraftForm": EditPage(
        at("admin:flows_draft_change", lambda flow: flow.draft),
        ("config", "instructions: Theirs\r\n", "instructions: Mine\r\n"),
        None,
    ),
    "evalsite.flows.forms.parts.ArticleForm": EditPage(
        part("articles"), ("body", "Theirs", "Mine"), ("audience", "Premium")
    ),
    "evalsite.flows.forms.parts.AudienceForm": EditPage(
        part("audiences"), ("conditions-value", "theirs", "mine"), None
    ),
    "evalsite.flows.forms.parts.ConnectorForm": EditPage(
        part("connectors"), ("responses-1-error", "Theirs", "Mine"), ("description", "Looks it up.")
    ),
    "evalsite.flows.forms.record_grid.GridForm": EditPage(
        table("table"), ("rows-0-cell1", "Theirs", "Mine"), ("rows-1-cell1", "shipped")
    ),
    "evalsite.flows.forms.records.OneRecordForm": EditPage(
        table("record", key="A1"), ("values-value", "Theirs", "Mine"), None
    ),
    "evalsite.flows.forms.records.TableSettingsForm": EditPage(
        table("table_settings"), NAME, ("columns-1-name", "state")
    ),
    "evalsite.flows.forms.parts.GuidanceForm": EditPage(
        part("guidance"), ("text", "Theirs", "Mine"), ("audience", "Premium")
    ),
    "evalsite.flows.forms.parts.ProcedureForm": EditPage(
        part("procedures"), ("when", "Theirs", "Mine"), ("steps", "Ask.")
    ),
    "evalsite.flows.forms.sandbox.SandboxForm": EditPage(
        at("flow_section", with_sandbox, "sandbox"),
        ("state", "https://shop.example/theirs", "https://shop.example/mine"),
        ("key_header", "X-Key"),
    ),
    "evalsite.flows.forms.settings.HandoffsForm": EditPage(
        at("flow_section", lambda flow: flow, "handoffs"),
        ("teams-0-name", "Theirs", "Mine"),
        ("teams-1-name", "Care"),
    ),
    "evalsite.flows.forms.settings.InstructionsForm": EditPage(at("flow"), NAME, ("instructions", "Be warm.")),
    "evalsite.flows.forms.settings.ModelSettingsForm": EditPage(
        at("flow_section", lambda flow: flow, "model"), ("model", "theirs", "mine"), ("max_tokens", "99")
    ),
    "evalsite.search_tests.forms.RetrieverForm": EditPage(
        at("retriever", retriever), ("results_path", "theirs", "mine"), ("question_field", "q")
    ),
    "evalsite.article_sources.forms.ScheduleForm": EditPage(
        at("article_source", article_source), ("minutes", "60", "1440"), None
    ),
    "evalsite.inbox.helpdesks.forms.HelpdeskForm": EditPage(
        at("helpdesk_settings", helpdesk), ("first_day", "2021-02-03", "2022-02-03"), ("minutes", "60")
    ),
    "evalsite.inbox.forms.InboxSettingsForm": EditPage(at("inbox_settings"), ("handoff_tools", "theirs", "mine"), None),
    "evalsite.monitors.forms.MonitorForm": EditPage(at("monitor_settings", monitor), NAME, ("percent", "40")),
    "evalsite.llm.providers.forms.ProviderForm": EditPage(at("provider", provider), NAME, ("model", "larger")),
    "evalsite.llm.providers.forms.RolesForm": EditPage(
        at("models", lambda flow: provider(flow).workspace), ("judge_model", "theirs", "mine"), ("agent_model", "big")
    ),
    "evalsite.core.forms.edit_forms.EditModelForm": EditPage(
        at("admin:workspaces_workspace_change", workspace), NAME, ("simulation_limit", "70")
    ),
    "evalsite.releases.forms.ScheduleForm": EditPage(
        at("schedule", schedule), ("at", "07:15", "08:45"), ("repeats", "3")
    ),
    "scorecards.forms.ScorecardForm": EditPage(
        at("scorecard", scorecard), ("card-criteria-0-name", "Theirs", "Mine"), ("card-pass_mark", "60")
    ),
    "scorecards.forms.ScorecardForm: in admin": EditPage(
        at("admin:scorecards_scorecard_change", scorecard), ("card-name", "Theirs", "Mine"), ("card-pass_mark", "60")
    ),
    "simulations.forms.ScenarioForm": EditPage(
        at("simulation", simulation), ("title", "Theirs", "Mine"), ("says-0-text", "Hello")
    ),
    "simulations.forms.ScenarioForm: on a card": EditPage(
        at("drafted_simulation", drafted_card, 1), ("title", "Theirs", "Mine"), ("says-0-text", "Hello")
    ),
    "usage.forms.PricesForm": EditPage(at("prices", prices), ("prices-0-input", "31", "41"), ("prices-1-input", "5")),
    "usage.forms.SpendingCapForm": EditPage(at("spending_cap", workspace), ("amount", "300", "400"), None),
    "evalsite.releases.forms.BudgetsForm": EditPage(
        at("budgets", lambda flow: flow), ("cost_rise_percent", "30", "40"), ("median_reply_seconds", "5")
    ),
    "usage.forms.VolumeForm": EditPage(at("usage", workspace), ("volume", "300", "400"), None, "Report the volume"),
    "evalsite.llm.providers.forms.ProviderForm: in admin": EditPage(
        at("admin:providers_workspaceprovider_change", provider), NAME, ("model", "larger")
    ),
    "evalsite.monitors.forms.MonitorForm: in admin": EditPage(
        at("admin:monitors_monitor_change", monitor), NAME, ("percent", "40")
    ),
    "evalsite.releases.forms.ScheduleForm: in admin": EditPage(
        lambda flow: reverse("admin:releases_schedule_add", query={"evaluation": schedule(flow).pk}),
        ("at", "07:15", "08:45"),
        ("repeats", "3"),
    ),
    "usage.forms.PricesForm: in admin": EditPage(
        lambda flow: reverse("admin:usage_price_add", query={"workspace": prices(flow).pk}),
        ("prices-0-input", "31", "41"),
        ("prices-1-input", "5"),
    ),
    "evalsite.workspaces.admin.AccountForm": EditPage(
        at("admin:workspaces_user_change", lambda flow: UserFactory()),
        ("first_name", "Theirs", "Mine"),
        ("last_name", "Silva"),
    ),
    "evalsite.workspaces.admin.MemberGroupForm": EditPage(
        at("admin:workspaces_membergroup_change", group), ("title", "Theirs", "Mine"), ("members", "900")
    ),
    "evalsite.workspaces.forms.GroupForm": EditPage(
        at("group", group), ("title", "Theirs", "Mine"), ("members", "900")
    ),
    "evalsite.workspaces.forms.WorkspaceSettingsForm": EditPage(
        at("workspace_settings", workspace), NAME, ("simulation_limit", "70")
    ),
}
