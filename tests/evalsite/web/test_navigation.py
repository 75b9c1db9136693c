"""The sidebar and the tabs of its sections."""

import re

from django.urls import get_resolver, reverse

from evalsite.web.middleware import WORKSPACE_LOOKUPS
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.sharing import share
from tests.support.factories import EvaluationFactory, FlowFactory, UserFactory
from tests.support.pages import Browser

JOBS = ["Build", "Test", "Release", "Real traffic", "Reviews"]


def links(page, selector):
    return [link["href"] for link in page.html.select(selector)]


def test_the_sidebar_has_seven_entries_with_settings_apart(browser, flow):
    page = browser.open("monitors", flow.pk)
    assert page.texts(".sidebar > a:not(.brand)")[:8] == ["Home", "Notifications", *JOBS, "Settings"]
    assert page.texts(".sidebar [aria-current]") == ["Real traffic"]
    assert page.texts(".section-tabs [aria-current]") == ["Monitors"]


def test_a_page_of_no_flow_keeps_the_last_one_and_the_switcher_keeps_the_tab(browser, flow):
    other = FlowFactory(workspace=flow.workspace, name="Zebra")
    assert reverse("inbox", args=[flow.pk]) in links(browser.open("inbox", other.pk), "#flows a")
    page = browser.open("scorecards")
    assert page.texts("#open-flows .one-line") == ["Zebra"]
    assert reverse("evaluations", args=[other.pk]) in links(page, ".section-tabs a")


def test_a_member_sees_only_the_flows_and_settings_that_they_may(flow, lead):
    member, evaluation = UserFactory(workspace=flow.workspace), EvaluationFactory(flow=flow)
    share(SYSTEM_ACTOR, evaluation, member, Level.READ)
    page = Browser(member).open("evaluation", evaluation.pk)
    assert flow.name not in page.texts(".sidebar")[0]
    assert page.texts(".sidebar > a:not(.brand)") == ["Home", "Notifications", "Test", "Reviews", "Settings"]
    assert links(page, ".sidebar > a")[-1] == reverse("account")
    assert "Members" in Browser(lead).open("account").texts(".section-tabs a")


def test_every_page_of_an_object_opens_in_that_objects_workspace(db):
    routes = (route for ways, *_rest in get_resolver().reverse_dict.values() for route, _arguments in ways)
    things = {found[1] for route in routes if (found := re.match(r"([\w-]+)/%\(pk\)s/", route))}
    only_redirect = {"deliveries", "invitations", "members", "notes", "trace-tokens"}
    assert things - WORKSPACE_LOOKUPS.keys() == only_redirect
    assert not any(Workspace.objects.filter(**{lookup: 0}) for lookup in WORKSPACE_LOOKUPS.values())
