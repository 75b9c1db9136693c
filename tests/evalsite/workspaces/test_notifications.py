"""The notifications of new access, and those whose subject is gone."""

import pytest
from django.apps import apps
from django.urls import get_resolver

from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.actions import save_group
from evalsite.workspaces.notification_links import LINKED_MODELS
from evalsite.workspaces.sharing import share
from evaluations.actions.edit_evaluation import delete_evaluation
from tests.support.factories import EvaluationFactory, GroupFactory, UserFactory
from tests.support.running import run_now


def test_joining_a_group_tells_only_of_what_could_not_be_opened_before(flow, lead):
    group = GroupFactory(workspace=flow.workspace)
    new, reader = UserFactory.create_batch(2, workspace=flow.workspace)
    for holder in (group, reader):
        share(SYSTEM_ACTOR, flow, holder, Level.READ)
    for _twice in range(2):
        save_group(lead, group, [new, reader, lead])
    [told] = new.notifications.all()
    assert (f"can now open “{flow.name}”" in str(told), told.link) == (True, flow.get_absolute_url())
    assert (reader.notifications.count(), lead.notifications.count()) == (0, 0)


@pytest.mark.django_db(transaction=True)
def test_a_notification_of_something_deleted_says_so_and_is_no_link(flow, lead, browser, model):
    kept, deleted = (run_now(EvaluationFactory(flow=flow), lead) for _each in range(2))
    delete_evaluation(lead, deleted.evaluation)
    page = browser.open("notifications")
    assert [link["href"] for link in page.html.select("main .list a")] == [kept.get_absolute_url()]
    assert page.text.count("Deleted since") == 1
    assert all(name in get_resolver().reverse_dict and apps.get_model(it) for name, it in LINKED_MODELS.items())
