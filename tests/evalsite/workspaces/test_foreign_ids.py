"""An id from another workspace is refused in any form field."""

import pytest
from django.forms import BaseForm, ModelChoiceField
from django.template import Context
from django.urls import reverse

from evalsite.flows.try_it import send_message
from evalsite.llm.providers.actions import save_provider
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.admin_site import site_with_models
from evaluations.actions.start_run import start_run
from tests.support.conversations import part, store_conversation
from tests.support.factories import EvaluationFactory, FlowFactory, GroupFactory, ScorecardFactory, UserFactory
from tests.support.pages import crawl_site


def fill(flow):
    """Gives one row of each kind that a form may name."""
    workspace, evaluation = flow.workspace, EvaluationFactory(flow=flow)
    provider = WorkspaceProvider(workspace=workspace, name="Ours", base_url="https://models.example/v1", model="agent")
    save_provider(SYSTEM_ACTOR, provider, "")
    workspace.assignments.all().delete()
    store_conversation(flow, "Hi", "Hello.", part("unknown", "Hey", author="table:bot"))
    run = start_run(SYSTEM_ACTOR, evaluation)
    rows = [workspace, flow, evaluation, evaluation.simulations.get(), run, run.snapshot, run.cases.get(), provider]
    rows += [flow.authors.get(), ScorecardFactory(workspace=workspace), GroupFactory(workspace=workspace)]
    return {row._meta.concrete_model: row for row in [*rows, UserFactory(workspace=workspace)]}


@pytest.fixture
def rows(flow, model):
    return fill(flow), fill(FlowFactory())


def fields_of(response):
    context = response.context or {}
    names = context.flatten() if isinstance(context, Context) else context.keys()
    forms = [getattr(context[name], "form", context[name]) for name in names]
    return {field.html_name: field for form in forms if isinstance(form, BaseForm) for field in form}


@pytest.mark.exhaustive
def test_every_choice_field_refuses_another_workspaces_id(rows, browser, flow, lead):
    send_message(lead, flow, "Hi")
    tried = set()
    for address, response in crawl_site(browser, leaving_out=r"/(history|delete|edit)/|^/admin/(usage|inbox)/").items():
        for name, field in fields_of(response).items():
            if isinstance(field.field, ModelChoiceField) and not field.field.disabled:
                theirs = rows[1][field.field.queryset.model]
                assert theirs not in field.field.queryset, (address, name)
                tried.add(type(theirs).__name__)
    assert tried >= {
        "Workspace",
        "Flow",
        "Evaluation",
        "Simulation",
        "Scorecard",
        "Author",
        "User",
        "WorkspaceProvider",
    }
    # So admin's autocomplete has nothing to answer.
    assert not any(it.autocomplete_fields or it.raw_id_fields for it in site_with_models()._registry.values())


def test_an_admin_of_two_workspaces_cannot_mix_their_rows(rows, browser, flow, lead):
    ours, theirs = ({kind.__name__: row for kind, row in it.items()} for it in rows)
    theirs["Workspace"].memberships.create(user=lead, is_admin=True)
    workspace, evaluation, invalid = flow.workspace_id, ours["Evaluation"].pk, "Select a valid choice"
    posts = [
        ("evaluation_settings", [evaluation], {"scorecard": theirs["Scorecard"].pk}, invalid),
        ("new_monitor", [flow.pk], {"scorecard": theirs["Scorecard"].pk}, invalid),
        ("duplicate_evaluation", [evaluation], {"simulations": theirs["Simulation"].pk}, invalid),
        ("new_replay", [flow.conversations.get().pk, 1], {"destination-evaluation": theirs["Evaluation"].pk}, invalid),
        ("inbox_settings", [flow.pk], {"ai_authors": theirs["Author"].pk}, invalid),
        ("models", [workspace], {"judge_provider": theirs["WorkspaceProvider"].pk}, invalid),
        ("new_group", [workspace], {"title": "QA", "members": theirs["User"].pk}, invalid),
        ("run_evaluation", [evaluation], {"snapshot": theirs["Snapshot"].pk}, "belongs to another flow"),
        ("share_flow", [flow.pk], {"holder": f"user-{theirs['User'].pk}", "level": "read"}, "of this workspace"),
        (
            "share_flow",
            [flow.pk],
            {"holder": f"membergroup-{theirs['MemberGroup'].pk}", "level": "read"},
            "of this workspace",
        ),
    ]
    assert [
        name for name, args, data, said in posts if said not in browser.post(reverse(name, args=args), data).text
    ] == []
