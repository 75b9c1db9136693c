"""A QA lead tests the tests, finds a rule that nothing checks, and approves a simulation that catches it."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_weak_test_is_found_and_a_simulation_for_it_is_approved(page, click):
    page.goto(page.url.rstrip("/") + "/flows/1/test-the-tests/")
    for box in page.get_by_role("checkbox").all():
        box.set_checked(box.locator("..").inner_text().strip() in ("Guidance", "Orders and delivery"))
    click("button", "Test the tests")
    expect(page.locator("h1")).to_have_text("Your tests caught 1 of 4.", timeout=60_000)
    click("button", "Draft a simulation", page.locator("#missed li", has_text="cracked"))
    expect(page.locator("#proof")).to_contain_text("It catches the mistake.")
    click("button", "Approve and save")
    expect(page.locator("#missed li", has_text="cracked")).to_contain_text("A simulation was added")
