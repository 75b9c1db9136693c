from evalsite.flows.config import FlowConfig
from evalsite.workspaces.models import Workspace
from tests.support.conversations import store_conversation
from tests.support.factories import FlowFactory, UserFactory, WorkspaceFactory
from tests.support.pages import Browser
from tests.support.running import finish
from usage.ledger import allowance_of


def next_step(browser):
    return browser.open("home").texts("#first-steps li:has(.button) div > a")


def test_the_checklist_leads_from_an_empty_workspace_to_a_result(db, model, settings):
    workspace, provider = WorkspaceFactory(), settings.MODEL_PROVIDER
    admin, member = (Browser(UserFactory(workspace=workspace, is_admin=it)) for it in (True, False))
    settings.MODEL_PROVIDER = None
    assert (next_step(admin), next_step(member)) == (["Connect a model"], ["Add your agent"])
    settings.MODEL_PROVIDER = provider
    assert next_step(admin) == ["Give your monthly volume"]
    admin.open("home").follow("Start").press("Report the volume", {"volume": "20000"})
    assert allowance_of(Workspace.objects.get()).limit == 1750
    assert next_step(admin) == ["Add your agent"]

    flow = FlowFactory(workspace=workspace, config=FlowConfig())
    assert (next_step(admin), next_step(member)) == (["Upload your help centre"], ["Add your agent"])
    assert admin.open("flow", flow.pk).texts("#next-step span") == ["Next step: Upload your help centre"]
    flow.draft.config = FlowConfig(articles=[{"title": "Returns"}])
    flow.draft.save()
    assert next_step(admin) == ["Import real conversations"]

    # The usual window of a week would miss an older export.
    store_conversation(flow, hours_ago=24 * 90)
    store_conversation(flow, hours_ago=24 * 40)
    admin.open("home").follow("Start").press("Save and run", {"name": "First look"})
    assert finish(flow.evaluations.get().runs.get()).cases.count() == 2
    assert "Get your first result" not in admin.open("home").text + member.open("home").text
