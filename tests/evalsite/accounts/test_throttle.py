"""The limits on failed sign-ins and reset e-mails."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from django.contrib.auth import get_user
from django.db.models import F
from django.test import Client

from evalsite.accounts.models import ThrottledAttempt
from tests.support.factories import PASSWORD, UserFactory
from tests.support.pages import Browser

pytestmark = pytest.mark.sqlite

WRONG, THROTTLED = "correct username", "Too many failed"


def sign_in(username, password, address="127.0.0.1"):
    browser = Browser()
    browser.client = Client(REMOTE_ADDR=address)
    return browser.post("/sign-in/", {"username": username, "password": password})


def test_five_failures_throttle_that_account_for_five_minutes(lead):
    for _ in range(5):
        assert WRONG in sign_in(lead.username.upper(), "wrong").text
    assert THROTTLED in sign_in(lead.username, PASSWORD, address="192.0.2.1").text
    typed = {"username": lead.username, "password": PASSWORD}
    assert THROTTLED in Browser().post("/sign-in/", typed, Host="testserver:81").text
    assert sign_in(UserFactory().username, PASSWORD).path == "/"

    ThrottledAttempt.objects.update(expires_at=F("expires_at") - timedelta(minutes=4))
    assert THROTTLED in sign_in(lead.username, PASSWORD).text
    ThrottledAttempt.objects.update(expires_at=F("expires_at") - timedelta(minutes=1))
    assert (sign_in(lead.username, PASSWORD).path, ThrottledAttempt.objects.count()) == ("/", 0)


def test_a_success_does_not_count_and_does_not_clear_the_failures(lead):
    for _ in range(4):
        sign_in(lead.username, "wrong")
    assert [sign_in(lead.username, PASSWORD).path for _ in range(2)] == ["/", "/"]
    assert WRONG in sign_in(lead.username, "wrong").text
    assert THROTTLED in sign_in(lead.username, PASSWORD).text


def test_thirty_failures_throttle_that_network(lead):
    for number in range(30):
        sign_in(f"nobody{number}", "wrong", address=f"2001:db8::{number}")
    assert THROTTLED in sign_in(lead.username, PASSWORD, address="2001:db8::ffff").text
    assert sign_in(lead.username, PASSWORD, address="2001:db8:1::1").path == "/"


def test_admins_own_sign_in_page_is_no_way_around_the_throttle(lead):
    visitor = Browser()
    visitor.post("/admin/login/", {"username": lead.username, "password": PASSWORD})
    assert visitor.open("home").path == "/sign-in/"


def test_an_address_gets_three_reset_links_an_hour(db, mailbox):
    form = Browser().open("ask_for_reset")
    UserFactory(email="nova@example.com")
    answers = {form.press("Send me a link", {"email": "nova@example.com"}).text for _ in range(4)}
    assert (len(mailbox), len(answers)) == (3, 1)


def test_two_servers_share_one_count_even_for_simultaneous_attempts(spawn):
    servers = [spawn("serve", "--port", 0, "--no-worker") for _ in range(2)]
    sites = [re.search(r"http\S+", server.stdout.readline())[0] for server in servers]

    def attempt(number):
        address = f"{sites[number % 2]}sign-in/"
        with requests.Session() as session:
            token = session.get(address, timeout=30).cookies["csrftoken"]
            typed = {"username": "nova", "password": "wrong", "csrfmiddlewaretoken": token}
            return re.search(f"{WRONG}|{THROTTLED}", session.post(address, typed, timeout=30).text)[0]

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(attempt, range(8)))
    answers += map(attempt, range(7))
    assert (answers.count(WRONG), answers[-2:]) == (5, [THROTTLED, THROTTLED])


def test_any_case_or_the_address_signs_in_unless_it_fits_two_accounts(db):
    for name, email in {"ângela": "A@example.com", "bo": "bo@example.com", "Bo": "bo@example.com"}.items():
        UserFactory(username=name, email=email)

    def signed_in_as(typed):
        (browser := Browser()).post("/sign-in/", {"username": typed, "password": PASSWORD})
        return get_user(browser.client).get_username()

    meant = {"Ângela": "ângela", "a@Example.com": "ângela", "bo": "bo", "Bo": "Bo", "BO": "", "bo@example.com": ""}
    assert {typed: signed_in_as(typed) for typed in meant} == meant
    for typed in ["ângela", "a@example.com"] * 2 + ["ÂNGELA"]:
        assert WRONG in sign_in(typed, "wrong").text
    assert THROTTLED in sign_in("a@example.com", PASSWORD).text
