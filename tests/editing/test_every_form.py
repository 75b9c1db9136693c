"""Finds every form in the project, and checks that each edit form merges two people's saves."""

import re
import threading
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import pytest
from django import forms
from django.core.exceptions import ImproperlyConfigured
from django.test import RequestFactory

from evalsite.core.forms.edit_forms import EditFormMixin
from evalsite.core.forms.fields import RowsField
from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.web.unsaved_forms import is_secret
from evalsite.workspaces.admin_base import DeleteOnlyAdmin, LockingAdmin
from evalsite.workspaces.admin_site import site_with_models
from evalsite.workspaces.forms import WorkspaceSettingsForm
from evalsite.workspaces.models import Workspace
from tests.editing.edit_pages import EDIT_PAGES
from tests.support.factories import UserFactory
from tests.support.pages import Browser
from tests.support.running import in_background

ROOT = Path(__file__).parents[2]

# The forms that cannot overwrite anyone's edit, by the reason.
NOT_EDIT_FORMS = {
    "It adds something": {
        "evalsite.accounts.forms.InvitationForm",
        "evalsite.accounts.forms.NewAccountForm",
        "usage.forms.NewWorkspaceForm",
        "evalsite.api.forms.TokenForm",
        "evalsite.article_sources.forms.HelpCentreForm",
        "evalsite.article_sources.forms.SiteForm",
        "evalsite.assistant.forms.QuestionForm",
        "evalsite.authoring.forms.TargetForm",
        "evalsite.experiments.forms.ExperimentForm",
        "evaluations.forms.TargetEvaluationForm",
        "evalsite.flows.forms.try_it.MessageForm",
        "evalsite.flows.forms.try_it.NewChatForm",
        "evalsite.flows.forms.settings.NewFlowForm",
        "evalsite.flows.forms.records.NewTableForm",
        "evalsite.inbox.forms.MappingForm",
        "evalsite.inbox.forms.ReplayForm",
        "evalsite.insights.forms.NewTopicForm",
        "evalsite.inbox.forms.SeveralReplaysForm",
        "evalsite.monitors.forms.ReviewForm",
        "evalsite.mutation_tests.forms.ApprovalForm",
        "evalsite.mutation_tests.forms.MutationTestForm",
        "evalsite.reviews.forms.BlindForm",
        "evalsite.reviews.forms.DrawForm",
        "evalsite.reviews.forms.JudgeTestForm",
        "evalsite.topic_fixes.forms.FixedForm",
        "evalsite.traces.forms.TraceTokenForm",
        "usage.forms.ExtraCasesForm",
    },
    "It is applied to what is stored when it is saved, under the row's lock": {
        "evalsite.inbox.forms.MaskFurtherForm",
        "evalsite.insights.forms.MergeForm",
        "evalsite.insights.forms.MoveForm",
        "evalsite.insights.forms.SplitForm",
    },
    "What it replaces is kept in a snapshot": {"evalsite.flows.forms.records.ImportForm"},
    "It stores nothing": {
        "evalsite.accounts.forms.SignInForm",
        "evalsite.flows.forms.connection.ConnectionTestForm",
        "evalsite.flows.forms.connector_import.SourceForm",
        "evalsite.flows.forms.curl.CurlForm",
        "evalsite.inbox.filter_forms.FieldFilterForm",
        "evalsite.inbox.filter_forms.FilterForm",
        "evalsite.monitors.forms.SliceForm",
        "evalsite.insights.forms.TableForm",
        "scorecards.views.preview.PreviewForm",
    },
    "It names the value that it replaces, and is refused once that has changed": {
        "evalsite.accounts.forms.ChangePasswordForm",
        "evalsite.assistant.forms.ArticleDraftForm",
        "evalsite.assistant.forms.ProposalForm",
        "evalsite.authoring.forms.FolderForm",
        "evalsite.flows.forms.connector_import.ChoicesForm",
    },
}
# Forms that exist only to be derived from, or that a page uses only to try something out.
BASES = {
    "evalsite.flows.forms.parts.ConnectorFields",
    "evalsite.accounts.forms.ProfileForm",
    "evaluations.forms.ScoredForm",
    "evalsite.flows.forms.connector_endpoint.ConnectorEndpointFields",
    "evalsite.flows.forms.connector_import.ServerFields",
    "evalsite.flows.forms.keys.FlowKeyFields",
    "evalsite.flows.forms.parts.PartForm",
    "evalsite.flows.forms.record_operation.RecordOperationFields",
    "evalsite.flows.forms.settings.FlowSettingsForm",
    "evalsite.inbox.forms.SamplingFields",
    "evalsite.monitors.forms.ConversationSelectionForm",
    "evalsite.llm.providers.forms.KeyFields",
    "evalsite.llm.providers.forms.ProviderAddressForm",
    "evalsite.core.forms.edit_forms.EditForm",
    "evalsite.core.forms.edit_forms.EditFormMixin",
    "evalsite.core.forms.pydantic_forms.PydanticForm",
    "evalsite.reviews.forms.NoteForm",
    "scorecards.forms.ScorecardContentForm",
    "scorecards.forms.EvaluationCriteriaFields",
    "simulations.effect_rows.TableRow",
    "simulations.generation.forms.GenerationFields",
}


def name_of(form):
    return f"{form.__module__}.{form.__name__}"


@cache
def project_forms():
    """Imports each module of the project that defines a class, so that a form is found wherever it is."""
    found = set()
    for package in (path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name != "tests"):
        for path in (path for path in package.rglob("*.py") if "migrations" not in path.parts):
            if "\nclass " in path.read_text():
                module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
                classes = (item for item in vars(module).values() if isinstance(item, type))
                found |= {it for it in classes if issubclass(it, forms.BaseForm) and it.__module__ == module.__name__}
    return found


def unprotected(found):
    """Names the forms that might overwrite a colleague's edit. A row form is covered by its parent form."""
    fields = (field for form in found for field in getattr(form, "base_fields", {}).values())
    rows = {field.widget.row_class for field in fields if isinstance(field, RowsField)}
    tried = {name.partition(":")[0] for name in EDIT_PAGES}
    protected = {form for form in found if issubclass(form, EditFormMixin) and name_of(form) in tried}
    return set(map(name_of, found - rows - protected)) - BASES.union(*NOT_EDIT_FORMS.values())


def test_every_form_keeps_a_colleagues_edit_or_is_listed_as_editing_nothing():
    assert unprotected(project_forms()) == set(), "See “A form that edits something stored” in CONTRIBUTING.md."
    assert BASES.union(*NOT_EDIT_FORMS.values()) <= set(map(name_of, project_forms()))


def test_a_form_that_does_not_merge_edits_is_reported():
    class RenameForm(PydanticForm):
        name = forms.CharField()

    assert unprotected(project_forms() | {RenameForm}) == {name_of(RenameForm)}


def test_every_change_form_in_admin_merges_edits():
    editable = [
        page
        for page in site_with_models()._registry.values()
        if type(page).has_change_permission is not DeleteOnlyAdmin.has_change_permission
    ]
    assert len(editable) > 5
    assert [
        page for page in editable if not (isinstance(page, LockingAdmin) and issubclass(page.form, EditFormMixin))
    ] == []


def test_a_view_that_forgets_the_lock_cannot_save(flow):
    with pytest.raises(ImproperlyConfigured, match="@locks"):
        WorkspaceSettingsForm(
            RequestFactory().post("/", {"name": "Acme"}).POST, instance=Workspace.objects.get()
        ).is_valid()


def test_every_password_field_is_recognised_as_a_secret():
    fields = [item for form in project_forms() for item in getattr(form, "base_fields", {}).items()]
    secrets = {name for name, field in fields if isinstance(field.widget, forms.PasswordInput)}
    assert secrets >= {"key", "password"}
    assert all(map(is_secret, secrets))


@pytest.fixture
def admin_browser(flow):
    return Browser(UserFactory(workspace=flow.workspace, is_admin=True, is_superuser=True))


@pytest.mark.parametrize("name", EDIT_PAGES)
@pytest.mark.exhaustive
@pytest.mark.slow
def test_edits_to_different_fields_merge_and_to_the_same_field_conflict(name, flow, admin_browser):
    row = EDIT_PAGES[name]
    (field, theirs, mine), other = row.theirs, dict([row.mine] if row.mine else [])
    opened = admin_browser.get(row.address(flow))

    def save(page, values):
        """Returns what is then stored in the two fields."""
        saved = page.press(row.button, values)
        assert saved.response.redirect_chain, saved.texts(".refused, .errorlist, .conflicts")
        # A rule's address follows its text.
        again = saved.follow(values.get(field, theirs)) if "Guidance" in name else admin_browser.get(opened.address)
        stored = again.values(row.button)
        return {key: "".join(stored.get(key, [])) for key in (field, *other)}

    assert save(opened, {field: theirs})[field] == theirs
    assert save(opened, other) == {field: theirs, **other}
    asked = opened.press(row.button, {field: mine})
    assert "Someone changed this" in asked.text
    options = {option["value"]: option.text for option in opened.html.select(f"select[name='{field}'] option")}
    assert " ".join(options.get(theirs, theirs).split()) in asked.texts(".conflicts dd")[0]
    assert [mine] in asked.values(row.button).values()
    assert save(asked, {field: mine} if "Guidance" in name else {}) == {field: mine, **other}


# Only one person can edit an Operator card or an account, and a guidance rule's address changes with its text.
RACES = [name for name, row in EDIT_PAGES.items() if row.mine and not re.search("on a card|OwnAccount|Guidance", name)]


@pytest.mark.parametrize("name", RACES)
@pytest.mark.parametrize("is_same_field", [False, True])
@pytest.mark.exhaustive
@pytest.mark.slow
def test_two_saves_at_the_same_moment_lose_nothing(name, is_same_field, transactional_db, flow, monkeypatch):
    row = EDIT_PAGES[name]
    address, (field, theirs, mine) = row.address(flow), row.theirs
    changes = [(field, theirs), (field, mine) if is_same_field else row.mine]
    people = [Browser(UserFactory(workspace=flow.workspace, is_admin=True, is_superuser=True)) for _ in changes]
    pages, saved, both_have_read = [person.get(address) for person in people], {}, threading.Barrier(2)
    merge = EditFormMixin._merge

    def merge_when_both_have_read(form):
        """Waits for the other save, which only the row lock keeps from reading stale values too."""
        with suppress(threading.BrokenBarrierError):
            both_have_read.wait(0.3)
        return merge(form)

    def save(page, name, value):
        if page.press("Save", {name: value}).response.redirect_chain:
            saved[name, value] = [value]

    monkeypatch.setattr(EditFormMixin, "_merge", merge_when_both_have_read)
    with in_background(*(partial(save, page, *change) for page, change in zip(pages, changes, strict=True))):
        pass
    stored = people[0].get(address).values("Save")
    assert len(saved) == (1 if is_same_field else 2)
    assert {change: stored[change[0]] for change in saved} == saved
