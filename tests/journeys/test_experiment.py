"""A QA lead reads the demo's experiment, sees where the cheaper model fails, uses it, and sets up another."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_an_experiment_is_read_used_and_run_again(page, click):
    page.goto(page.url.rstrip("/") + "/flows/1/experiments/")
    click("link", "Experiment 1")
    expect(page.locator("h1")).to_contain_text("B costs 80% less")
    click("link", "Expensive refund goes to Billing")
    expect(page.locator("#side-A")).to_contain_text("needs our billing team")
    expect(page.locator("#side-B")).to_contain_text("Shall I refund")
    click("link", "Back to the experiment")
    click("button", "Use this one")
    expect(page.get_by_text("The draft now has the changes of variant B.")).to_be_visible()

    click("link", "Run again")
    page.get_by_label("Evaluation", exact=True).select_option(label="Orders and delivery")
    page.get_by_role("button", name="Remove").last.click()
    page.get_by_label("Model", exact=True).last.fill("misspelt")
    expect(page.locator("#experiment-forecast")).to_contain_text("Cases: 6 ")
    click("button", "Start the experiment")
    expect(page.locator("#experiment")).to_contain_text("Variant B stopped", timeout=30_000)
    expect(page.locator("#figures tbody tr").first).to_contain_text("3 of 3", timeout=30_000)
