"""A QA lead breaks an answer, sees why, undoes it and publishes."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_an_edit_that_breaks_a_simulation_is_found_undone_and_the_rest_published(page, click):
    def check():
        click("button", "Start the check")
        expect(page.locator("#answer:not(.running)")).to_be_visible(timeout=90_000)

    click("link", "Shop assistant")
    page.get_by_role("link", name="Articles").click()
    click("link", "Warranty")
    body = page.locator("textarea[name=body]")
    body.fill("This page is being rewritten. Ask about the warranty later.")
    click("button", "Save")

    click("link", "Check release")
    click("button", "Require a check")
    expect(page.locator("#forecast")).to_contain_text("Cases that this check uses: 36.")
    expect(page.locator("#most-cases")).to_contain_text("the most that this check may use is")
    check()
    broken = page.locator(".changes li", has_text="How long is the")
    expect(broken).to_contain_text("Article Warranty")
    expect(broken).to_contain_text("Broke")
    expect(broken.locator("ins").first).to_contain_text("This page")
    expect(broken).not_to_contain_text("Procedure Refund")
    click("link", "Set as baseline")
    expect(page.get_by_label("Why set it as the baseline anyway?")).to_be_visible()
    click("button", "Cancel")

    # Only an edit's first mention on the page is open.
    broken.locator("summary").click()
    click("button", "Undo this edit", within=broken)
    expect(page.locator("#edits")).not_to_contain_text("Warranty")
    # The demo's draft is seeded with a mistake, which is undone too.
    click("link", "Check of Snapshot 5")
    click("button", "Undo this edit", within=page.locator(".changes .edit", has_text="Procedure Refund").first)
    click("link", "Build")
    page.locator("textarea[name=instructions]").press_sequentially("Be kind. ")
    click("button", "Save")
    click("link", "Check release")
    check()
    expect(page.locator("#answer")).to_contain_text("Nothing broke.")
    click("link", "Set as baseline")
    click("button", "Set as baseline", within=page.locator("#publishing"))
    expect(page.get_by_text("Snapshot 6 is now the baseline.")).to_be_visible()
