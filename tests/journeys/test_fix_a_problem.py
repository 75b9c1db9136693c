"""From Home to the demo's rising problem, to tests that fail, to a proved and applied fix, in Chromium."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_from_home_to_failing_tests_to_the_applied_fix(page, click, keep_only):
    keep_only("Orders and delivery")
    panel = page.locator("#panel")
    click("link", "Charged twice")
    expect(page.locator("#causes h3")).to_contain_text("Missing content")

    click("button", "Make tests")
    expect(panel.locator(".drafted > li")).to_have_count(6)
    click("button", "Approve and save")
    expect(page.locator("#tests li")).to_have_count(6)
    expect(page.locator("#figures a[href$='#tests']")).to_have_text("6")
    click("button", "Run it")
    expect(panel.locator(".run-card h3").first).to_have_text("0 of 6 passed.")

    click("button", "Propose a fix")
    fix = panel.locator(".fix-card")
    expect(fix.locator("ins")).to_contain_text("the duplicate payment is only a hold")
    click("button", "Verify it")
    expect(fix).to_contain_text("Fixes 6, breaks 0.")
    expect(fix).to_contain_text("It played all 9 simulations of: Charged twice, Orders and delivery.")
    click("button", "Apply")
    expect(fix).to_contain_text("Applied to the draft.")
    expect(page.locator("#before-after")).to_contain_text("The comparison starts when you set it as the baseline")
