"""One QA lead's visit to the demo, in Chromium, against the real server and worker."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_qa_lead_finds_a_failure_fixes_the_flow_and_adds_a_simulation(page, click):
    panel, heading = page.locator("#panel"), page.get_by_role("heading", level=1)

    # Why did it fail?
    click("link", "Refund requests", within=page.get_by_role("row", name="Refund requests Run 2"))
    expect(heading).to_have_text("10 of 12 passed. 2 failed.")
    click("link", "Refund on day 34", within=page.locator("table.cases"))
    expect(panel.locator(".checks li").first).to_contain_text("Never calls issue_refund")
    expect(page).to_have_url(re.compile(r"/cases/4/"))
    panel.locator("summary", has_text="Started the procedure").click()
    click("link", "Open “Refund” in the draft")

    # The side panel comes and goes without losing the edit.
    steps = page.get_by_label("Steps")
    steps.fill(steps.input_value().replace("over 60", "over 30"))
    page.locator("#open-evaluations").click()
    expect(panel.get_by_text("Your latest edits are not saved")).to_be_visible()
    click("button", "Close")
    expect(panel).to_be_empty()
    expect(steps).to_have_value(re.compile("over 30,"))
    click("button", "Save")

    # The table fills in by itself, and leaves an open menu alone.
    page.locator("#open-evaluations").click()
    row = panel.get_by_role("row", name="Refund requests")
    click("button", "Run", row)
    expect(row).to_contain_text("Evaluating")
    click("button", "More actions for Orders and delivery")
    expect(page.locator(".toast", has_text="Refund requests: 12 of 12 passed.")).to_be_visible()
    expect(page.locator(".menu:popover-open")).to_be_visible()
    page.keyboard.press("Escape")
    expect(row).to_contain_text("Completed")
    expect(row).to_contain_text("12 of 12")
    expect(panel.locator("[hx-trigger*=every]")).to_have_count(0)
    expect(page.get_by_role("button", name="More actions for Orders and delivery")).to_be_focused()

    # A new simulation, built from rows and pickers.
    click("link", "New evaluation")
    page.get_by_label("Name", exact=True).fill("Trocas")
    click("button", "Create")
    page.get_by_label("Message", exact=True).fill("Can I swap order A-1001 for a replacement?")
    page.get_by_label("Follow-up instructions").fill("Accept a new one.")
    click("button", "+ Add a check")
    check = page.locator(".form-row").last
    check.get_by_label("Check", exact=True).select_option("Connector called")
    expect(check.get_by_label("What the agent's replies do")).to_be_hidden()
    check.get_by_label("Connector", exact=True).select_option("send_replacement")
    click("button", "+ Add an argument", check)
    check.get_by_label("Name").fill("order_id")
    check.get_by_label("Value").fill("A-1001")
    click("button", "+ Add an action")
    page.get_by_label("Action", exact=True).select_option("send_replacement")
    click("button", "Save and run it")
    expect(heading).to_have_text("1 of 1 passed.")
    expect(panel.locator(".checks")).to_contain_text("Calls send_replacement with order_id = A-1001")

    # Sharing it, then deleting it after a confirmation.
    click("button", "More actions for Run 1")
    click("link", "Simulations and runs")
    click("link", "Share")
    page.get_by_label("Member or group").select_option("reader")
    click("button", "Add")
    expect(page.get_by_label("reader", exact=True)).to_have_value("read")
    click("button", "Done")
    click("button", "More actions for Trocas")
    click("button", "Delete")
    click("button", "Delete", page.locator("#confirm"))
    expect(page.locator(".toast", has_text="“Trocas” is deleted.")).to_be_visible()
