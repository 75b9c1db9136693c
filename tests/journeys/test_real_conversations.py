"""From a file of real conversations to a passing replay, and the review queue by keyboard, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

EXPORT = """\
Conversa;Quem;Mensagem;Data
T1;Cliente;My name is Marta Quiroga. I want a refund for order A-1002.;03/04/2025 10:00
T1;Tina;Marta, shall I refund $129 for the blender?;03/04/2025 10:01
"""


def test_a_bad_reply_becomes_a_replay_that_fails_until_the_flow_is_fixed(page, click, tmp_path):
    (tmp_path / "export.csv").write_text(EXPORT, "utf-8-sig")
    click("link", "Shop assistant")
    click("link", "Real traffic")
    click("link", "Inbox")
    click("link", "Import")
    page.get_by_label("File").set_input_files(tmp_path / "export.csv")
    click("button", "Upload and preview")

    expect(page.get_by_role("alert").filter(has_text="day/month")).to_be_visible()
    page.get_by_label("Dates").select_option("dmy")
    expect(page.locator(".bubble.teammate")).to_contain_text("shall I refund")
    page.get_by_label("Tina").select_option("The AI agent")
    expect(page.locator(".bubble.agent")).to_contain_text("shall I refund")
    click("button", "Import")
    click("link", "Open the inbox")

    page.get_by_role("searchbox").fill("quiroga")
    click("button", "Search")
    expect(page.locator(".pane-list .cover")).to_have_count(1)
    page.locator(".pane-list .cover").click()
    click("button", "More actions for this reply")
    click("link", "Add this reply to an evaluation")
    expect(page.locator("#preview .bubble").first).to_contain_text("My name is Alex Varela.")
    page.get_by_label("What should the reply have done?").fill("Says it is too late for a refund")
    click("button", "Save and run it")
    expect(page.locator("#case .badge").first).to_contain_text("Failed")
    expect(page.locator("#old-reply")).to_contain_text("Alex, shall I refund")
    result = page.url

    page.locator("#new-reply").get_by_text("Started the procedure").click()
    click("link", "Open “Refund” in the draft")
    steps = page.get_by_label("Steps")
    steps.fill(steps.input_value().replace("over 60", "over 30"))
    click("button", "Save")
    expect(page.locator(".toast.success")).to_be_visible()
    page.goto(result)
    click("button", "Run this one on the draft")
    expect(page.locator("#case .badge").first).to_contain_text("Passed")
    expect(page.locator("#new-reply")).to_contain_text("too late for a refund")


def test_the_review_queue_works_by_keyboard(page, click):
    click("link", "Shop assistant")
    click("link", "Real traffic")
    click("link", "Monitors")
    click("link", "Every conversation")
    expect(page.locator("#trend .chart a.low")).to_have_count(7)
    review = page.get_by_role("link", name=re.compile(r"^Review \d+$"))
    waiting = int(review.inner_text().split()[1])
    review.click()
    first, judges_choice = page.url, page.locator(".answers input:checked").first

    expect(judges_choice).to_be_focused()
    page.keyboard.type("132")
    expect(page.locator("#save-review")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"{waiting - 1} in the queue")).to_be_visible()
    expect(judges_choice).to_be_focused()
    with page.expect_navigation():
        page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"{waiting - 2} in the queue")).to_be_visible()

    page.goto(first)
    expect(page.locator(".answers label:has(:checked)")).to_contain_text(["Yes", "Poor", "Fair"])
