"""Fixtures for journeys through the demo. They share one `evalsite demo` process, whose data is reset after each."""

import sqlite3
from contextlib import closing

import pytest
from django.urls import reverse

from tests.support.chromium import demo_page, running_demo
from tests.support.databases import SQLITE_FILE, migrated_data_folder


def pytest_itemcollected(item):
    """Sends all journeys through the demo to one xdist worker, so that the demo is seeded once."""
    if "demo_database" in item.fixturenames:
        item.add_marker(pytest.mark.xdist_group("demo"))


@pytest.fixture(scope="session")
def demo_database(tmp_path_factory):
    return migrated_data_folder(tmp_path_factory.mktemp("data") / "demo") / SQLITE_FILE


@pytest.fixture(scope="session")
def demo(demo_database):
    with running_demo(demo_database.parents[1]) as demo:
        yield demo


@pytest.fixture
def page(demo, demo_database):
    """A Chromium page on the freshly seeded demo. Anything in the server's log fails the test."""
    with closing(sqlite3.connect(demo_database)) as database, closing(sqlite3.connect(":memory:")) as seeded:
        database.backup(seeded)
        try:
            with demo_page(demo) as page:
                yield page
        finally:
            seeded.backup(database)
            logged = demo.log.read_text()
            demo.log.write_text("")
    assert logged == ""


@pytest.fixture
def keep_only(page, demo, demo_database):
    """Deletes all but one of the shop assistant's evaluations, since verifying a fix plays them all."""

    def delete_others(name):
        query = "SELECT id FROM evaluations_evaluation WHERE flow_id = 1 AND name != ?"
        with closing(sqlite3.connect(demo_database)) as database:
            others = database.execute(query, [name]).fetchall()
        page.get_by_role("link", name="Shop assistant", exact=True).first.wait_for()
        token = page.locator("[name=csrfmiddlewaretoken]").first.input_value()
        for (pk,) in others:
            address = demo.address.rstrip("/") + reverse("delete_evaluation", args=[pk])
            page.request.post(address, form={"csrfmiddlewaretoken": token}, max_redirects=0)

    return delete_others


@pytest.fixture
def click(page):
    """Clicks the first element that has this ARIA role and exactly this name."""
    return lambda role, name, within=page: within.get_by_role(role, name=name, exact=True).first.click()
