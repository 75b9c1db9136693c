"""The first admin, invitations, members and groups."""

import re
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from evalsite.accounts import first_admin
from evalsite.accounts.models import Invitation
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.models import User, Workspace
from evalsite.workspaces.sharing import share
from tests.support.factories import FlowFactory, UserFactory
from tests.support.pages import Browser
from usage.ledger import allowance_of

ACCOUNT = {"username": "nova", "password1": "a long walk home", "password2": "a long walk home"}


@pytest.fixture
def invite(browser, flow):
    def invite(**values):
        return browser.open("members", flow.workspace_id).press("Invite", values).html.find(id="new-link")["value"]

    return invite


def test_the_first_admins_link_works_once(db):
    path = first_admin.new_path()
    assert Browser().get(path.replace("first-admin/", "first-admin/x")).status == 404
    form, late = Browser().get(path), Browser().get(path)
    assert "required" in form.press("Create the account", ACCOUNT).text
    assert not User.objects.exists()

    workspace = {"name": "Loja", "time_zone": "America/Sao_Paulo", "volume": "20.000"}
    assert "You are this server's admin" in form.press("Create the account", ACCOUNT | workspace).text
    assert (User.objects.get().is_superuser, allowance_of(Workspace.objects.get()).limit) == (True, 1750)
    assert late.press("Create the account", ACCOUNT | workspace | {"username": "second"}).status == 404


def test_an_invitation_lets_one_person_in(invite, flow):
    link = invite(is_admin="True")
    form, late = Browser().get(link), Browser().get(link)
    assert "Welcome to" in form.press("Join", ACCOUNT).text
    assert flow.workspace.memberships.get(user__username="nova").is_admin
    assert late.press("Join", ACCOUNT | {"username": "second"}).status == 404


def test_an_invitation_is_mailed_with_the_public_address(invite, flow, mailbox, settings):
    settings.PUBLIC_URL = "http://testserver:8080"
    flow.workspace.name = "São João"
    flow.workspace.save()
    invite(email="nova@example.com")
    (mail,) = mailbox
    assert (mail["To"], mail["Subject"]) == ("nova@example.com", "Join “São João” in Evalsite")
    user = UserFactory()
    Browser(user).get(re.search(r"http://testserver:8080(\S+)", mail.get_content())[1]).press("Join")
    assert not flow.workspace.memberships.get(user=user).is_admin


def test_an_invitation_stops_working(invite, browser, flow, lead):
    withdrawn = invite()
    browser.open("members", flow.workspace_id).press("Withdraw")
    expired = invite()
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert [Browser().get(link).status for link in (withdrawn, expired)] == [404, 404]
    of_a_former_admin = invite()
    lead.memberships.update(is_admin=False)
    assert Browser().get(of_a_former_admin).status == 404


def test_the_last_admin_cannot_be_removed_or_demoted(browser, flow, lead):
    page = browser.open("members", flow.workspace_id)
    assert all("needs an admin" in page.press(label).text for label in ("Make a member", "Remove"))
    assert lead.memberships.get().is_admin


def test_a_removed_member_loses_what_was_shared_even_on_coming_back(browser, flow, invite):
    member = UserFactory(workspace=flow.workspace)
    browser.open("new_group", flow.workspace_id).press("Save", {"title": "QA", "members": member.pk})
    for holder in (member, flow.workspace.groups.get(user=member)):
        share(SYSTEM_ACTOR, flow, holder, Level.READ)
    theirs = Browser(member)
    assert theirs.open("flow", flow.pk).status == 200
    browser.post(reverse("remove_member", args=[member.memberships.get().pk]))
    theirs.get(invite()).press("Join")
    assert (member.memberships.count(), theirs.open("flow", flow.pk).status) == (1, 404)


def test_a_page_of_another_workspace_switches_to_it(browser, flow, lead):
    other = FlowFactory(name="Second flow")
    other.workspace.memberships.create(user=lead, is_admin=True)
    browser.open("flow", other.pk)
    home = browser.open("home")
    assert ("Second flow" in home.text, "Shop" in home.text) == (True, False)
    assert "Second flow" not in home.follow(flow.workspace.name).text


def test_nobody_in_the_workspace_uses_up_a_colleagues_invitation(invite, flow, browser):
    member = UserFactory(workspace=flow.workspace)
    for_nova, for_anyone = invite(email="nova@example.com", is_admin="True"), invite()
    for insider in (browser, Browser(member), Browser(UserFactory(is_superuser=True))):
        assert all("still unused" in insider.post(link).text for link in (for_nova, for_anyone))
    assert (flow.workspace.invitations.count(), member.memberships.get().is_admin) == (2, False)
    assert "Welcome to" in Browser().get(for_nova).press("Join", ACCOUNT).text
    Browser(member).get(invite(is_admin="True")).press("Join")
    assert member.memberships.get().is_admin
