"""The checklist that leads a workspace to its first result."""

from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.flows.connecting.checklist import has_replied
from evalsite.flows.models import Flow
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.workspaces.access import Level, accessible, has_access
from evalsite.workspaces.models import User, Workspace
from evaluations.models import Run


@dataclass(frozen=True)
class FirstStep:
    title: str
    about: str
    is_done: bool
    # Empty if this user cannot take the step yet.
    link: str


def _connection_step(flow: Flow | None) -> list[FirstStep]:
    if not (flow and (external := flow.draft.config.external)):
        return []
    about = _("Send it a test message, and click the reply in its answer.")
    link = reverse("flow_section", args=[flow.pk, "connection"])
    return [FirstStep(_("Test the connection"), about, has_replied(flow, external), link)]


def first_steps(user: User, workspace: Workspace | None) -> dict[str, Any] | None:
    """Returns the checklist and its next step, or None once the workspace has a run."""
    runs = Run.objects.filter(evaluation__flow__workspace=workspace).exclude(status__in=["error", "cancelled"])
    if workspace is None or runs.exists():
        return None
    flow = accessible(Flow, user, Level.EDIT).filter(workspace=workspace).order_by("pk").last()
    is_admin, has_conversations = has_access(user, Level.EDIT, workspace), bool(flow and flow.conversations.exists())

    def in_flow(name: str, **query: str) -> str:
        return reverse(name, args=[flow.pk], query=query) if flow else ""

    steps = [
        FirstStep(
            _("Connect a model"),
            _("It plays the customers and judges the replies. A workspace admin connects it."),
            model_roles_of(workspace.pk).is_complete,
            reverse("new_provider", args=[workspace.pk]) if is_admin else "",
        ),
        FirstStep(
            _("Give your monthly volume"),
            _("Your team's real conversations set how many simulated ones it may run. A workspace admin gives it."),
            workspace.reported_volume is not None,
            reverse("usage", args=[workspace.pk], fragment="volume") if is_admin else "",
        ),
        FirstStep(
            _("Add your agent"),
            _("Describe it here, or paste the curl command of one that runs elsewhere. Evalsite calls it a flow."),
            flow is not None,
            reverse("new_flow"),
        ),
        *_connection_step(flow),
        FirstStep(
            _("Upload your help centre"),
            _("The agent answers from its articles, and the judge checks facts against them."),
            bool(flow and flow.draft.config.articles),
            in_flow("upload_articles"),
        ),
        FirstStep(
            _("Import real conversations"),
            _("From a spreadsheet or a helpdesk. Skip this if you have none yet."),
            has_conversations,
            in_flow("import"),
        ),
        FirstStep(
            _("Run a first evaluation"),
            _("Score your real conversations, or describe a behaviour and let the AI play the customers."),
            False,
            in_flow("new_evaluation", source="live" if has_conversations else "generated"),
        ),
    ]
    return {"steps": steps, "next": next((step for step in steps if step.link and not step.is_done), None)}
