"""A QA lead connects an agent from a curl command, and runs a simulation on it."""

import re

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.journeys.test_accessibility import axe_faults

pytestmark = pytest.mark.browser


def test_a_curl_command_leads_to_a_run(page, click):
    click("link", "Order bot")
    click("link", "Build")
    click("button", "Use the demo's command")
    click("button", "Read the command")
    expect(page.locator("#pasted").get_by_role("radio", checked=True)).to_have_count(2)
    page.get_by_role("group", name="Which is the session id?").get_by_label("None of these").check()
    page.get_by_text("The request is changed to match.").wait_for()
    assert "customer-17" in page.locator("#id_request").input_value()
    page.get_by_role("group", name="Which is the session id?").get_by_label("customer-17").check()
    page.get_by_text("What comes back").click()
    page.get_by_label("Path to the reply").fill("answer")

    page.get_by_label("Message", exact=True).fill("Please cancel order B-2001.")
    click("button", "Send a test message")
    page.locator("#understood").get_by_text("its reply was not found").wait_for()
    page.locator("#answer-tree button").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#understood .bubble p")).to_have_text("Your order for the colander is cancelled.")
    expect(page.locator("#answer-tree :focus")).to_contain_text("order The reply")
    expect(page.locator("#seen-reply .state, #seen-served .state")).to_have_text(["Seen", "Seen"])
    page.get_by_label("The end of the turn", exact=True).check()
    for value in ("order", "true"):
        page.locator("#answer-tree button", has_text=value).click()
        expect(page.locator("#answer-tree button", has_text="The end of the turn")).to_have_text([re.compile(value)])
    page.locator("#snippets-traces > summary").click()
    page.locator("#seen-traces").get_by_text("Pydantic AI").click()
    page.evaluate(AXE_SCRIPT)
    assert axe_faults(page) == []

    click("button", "Save the connection")
    page.get_by_text("Saved to the draft.").wait_for()
    assert '"user": "{{session}}"' in page.locator("#id_request").input_value()
    click("link", "Then run a simulation")
    click("link", "Cancelling with served tools")
    click("button", "Run")
    expect(page.get_by_role("row", name="Cancelling with served tools")).to_contain_text("4 of 4")
