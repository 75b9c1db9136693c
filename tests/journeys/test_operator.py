"""The demo's practice model takes the Operator from a request to an applied fix, with the real server and worker."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_draft_approve_run_explain_verify_and_apply(page, click, keep_only):
    keep_only("Orders and delivery")
    panel = page.locator("#panel")
    click("link", "Shop assistant")
    click("link", "Operator")
    page.get_by_label("Ask the Operator").fill("Write four tests of the refund window")
    page.keyboard.press("Enter")

    draft = panel.locator(".draft-card")
    expect(draft.get_by_role("heading")).to_have_text("4 proposed simulations not saved")
    draft.get_by_role("checkbox", name="Refund on day 30").uncheck()
    draft.get_by_label("Name").fill("Prazo de reembolso")
    # A half-typed question must survive every update of the thread below.
    page.get_by_label("Ask the Operator").fill("Half a thought")
    click("button", "Approve and save")
    expect(draft).to_contain_text("Saved 3 simulations in Prazo de reembolso")

    click("button", "Run it")
    run = panel.locator(".run-card").first
    expect(run.get_by_role("heading")).to_have_text("1 of 3 passed.")
    expect(run.get_by_role("row", name="Refund on day 35")).to_contain_text("✕ Never calls issue_refund")

    cause = panel.locator(".explanation-card .cause")
    expect(cause.get_by_role("heading")).to_have_text("The procedure “Refund” 2 cases")
    expect(cause.locator("blockquote")).to_have_text("days_since_delivery is over 60")
    click("button", "Propose a fix")

    fix = panel.locator(".fix-card")
    expect(fix.locator("del, ins")).to_have_text(["60", "30"])
    click("button", "Verify it")
    expect(fix).to_contain_text("Fixes 2, breaks 0.")
    part = fix.get_by_role("link", name="The procedure “Refund”")
    assert "is over 60" in page.request.get(part.evaluate("link => link.href")).text()
    expect(fix.get_by_role("button", name="Apply")).to_be_in_viewport()
    click("button", "Apply")
    expect(fix).to_contain_text("Applied to the draft.")
    expect(page.get_by_label("Ask the Operator")).to_have_value("Half a thought")

    # The draft has the fix, and the thread is still there on the next page.
    part.click()
    expect(page.get_by_label("Steps")).to_have_value(re.compile("is over 30,"))
    click("link", "Operator")
    expect(panel.get_by_role("button", name="Run it")).to_be_in_viewport()
