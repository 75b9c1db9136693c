"""Markup and formulas stay text, on every page that a link leads to and in every export."""

import csv
import io
import re

import openpyxl
import pytest
from django.urls import resolve

from tests.support.chromium import chromium_page
from tests.support.full_workspace import fill_a_workspace
from tests.support.pages import Browser, every_page

pytestmark = pytest.mark.browser

MARKUP = "=1+1'\"></textarea></title><i data-injected>{{ 7 }}%(s)s</i>"
SHOW_IT = {"flow", "part", "simulation", "case", "run", "conversation", "upload", "review", "scorecard", "monitor"}
SHOW_IT |= {"usage", "members", "audit_log", "notifications", "try_it", "snapshot", "share_flow", "new_replay"}
SHOW_IT |= {"assigned", "reviews", "judge_accuracy", "blind_review", "judge_trial"}


def formulas_in(response):
    if "csv" in response["Content-Type"]:
        cells = [cell for row in csv.reader(io.StringIO(response.content.decode("utf-8-sig"))) for cell in row]
        return cells, [cell for cell in cells if cell.startswith("=")]
    cells = [cell for row in openpyxl.load_workbook(io.BytesIO(response.content)).active for cell in row]
    return [str(cell.value) for cell in cells], [cell.value for cell in cells if cell.data_type == "f"]


def test_markup_and_formulas_stay_text(load, model, spawn):
    browser = Browser(fill_a_workspace(load, model, MARKUP))
    responses = every_page(browser)
    assert {address for address, it in responses.items() if it.status_code not in (200, 302)} == set()
    exports = [it for it in responses.values() if "Content-Disposition" in it]
    assert len(exports) >= 8
    for cells, formulas in map(formulas_in, exports):
        assert (any(MARKUP in cell for cell in cells), formulas) == (True, [])

    pages = {address: it for address, it in responses.items() if it.status_code == 200 and it not in exports}
    assert [address for address, it in pages.items() if b"<i data-injected" in it.content] == []
    # The product's scripts could still turn text into markup, so one page of each kind is opened in Chromium too.
    pages = [address for address in pages if not re.match(r"/admin/(?!scorecards/scorecard/)", address)]
    kinds = {re.sub(r"/(\d+|[0-9a-f]{8,})/", "/", address.partition("?")[0]): address for address in pages}
    site, shown = re.search(r"http\S+(?=/)", spawn("serve", "--port", 0, "--no-worker").stdout.readline())[0], set()
    with chromium_page() as page:
        page.context.add_cookies([{"name": "sessionid", "value": browser.client.session.session_key, "url": site}])
        for address in kinds.values():
            page.goto(site + address)
            assert page.locator("[data-injected]").count() == 0, address
            if "&lt;i data-injected&gt;" in page.locator("main, #content").first.inner_html():
                shown.add(resolve(address.partition("?")[0]).url_name)
    assert SHOW_IT - shown == set()
