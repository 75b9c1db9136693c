"""Takes the manual's pictures from a fresh demo. It follows the tutorial's first part, and fails if a step does."""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page

from tests.support.chromium import demo_page, running_demo

IMAGES = Path(__file__).parent / "images"
WIDTH = 1440


def follow(page: Page, *links: str) -> None:
    for name in links:
        page.get_by_role("link", name=name, exact=True).first.click()


def press(page: Page, *buttons: str) -> None:
    for name in buttons:
        page.get_by_role("button", name=name, exact=True).first.click()


def open_tab(page: Page, name: str) -> None:
    """Opens a tab of the agent, whose link ends in a count."""
    follow(page, "Build")
    page.locator("main").get_by_role("link", name=name).first.click()


def take(page: Page, name: str, once_it_shows: str, height: int = 900) -> None:
    page.locator(once_it_shows).first.wait_for()
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.mouse.move(0, 0)
    page.evaluate("scrollTo(0, 0); document.getElementById('toasts')?.replaceChildren()")
    picture = Image.open(BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    # A palette halves the file's size.
    picture.quantize(method=Image.Quantize.MEDIANCUT).save(IMAGES / f"{name}.png", optimize=True)


def testing(page: Page) -> None:
    take(page, "home", "text=Recent runs", 640)
    follow(page, "Shop assistant", "Test", "Refund requests")
    page.locator("a.cover", has_text="Refund on day 34").click()
    take(page, "run", "#case")
    follow(page, "See the comparison")
    take(page, "comparison", ".changes", 760)
    follow(page, "Test", "Changes to orders")
    page.locator("a.cover", has_text="Cancels one order").click()
    take(page, "actions", "#case", 760)
    follow(page, "Test", "Refund requests", "Refund requests", "Cracked skillet")
    take(page, "simulation", "text=Fixed messages", 1200)
    follow(page, "Test", "Experiments")
    page.get_by_role("link", name="Experiment 1").click()
    take(page, "experiment", "#figures")


def building(page: Page) -> None:
    follow(page, "Home", "Shop assistant")
    open_tab(page, "Procedures")
    take(page, "build", "text=Add a procedure", 600)
    open_tab(page, "Articles")
    follow(page, "Article health")
    take(page, "article-health", "mark", 620)
    follow(page, "Home", "Order bot", "Build")
    press(page, "Use the demo's command", "Read the command")
    page.locator("#pasted").wait_for()
    page.get_by_label("Message", exact=True).fill("Please cancel order B-2001.")
    press(page, "Send a test message")
    take(page, "connecting", "#understood .bubble")
    press(page, "Save")


def traffic(page: Page) -> None:
    follow(page, "Home", "Shop assistant", "Real traffic")
    take(page, "topics", "text=Groups of topics")
    follow(page, "Charged twice")
    take(page, "topic", "text=Why it fails")
    follow(page, "Inbox")
    page.locator(".pane-list .cover").nth(1).click()
    take(page, "inbox", "#pane .bubble", 760)
    follow(page, "Monitors", "Every conversation")
    take(page, "monitor", "text=What is behind the dip")
    follow(page, "Reviews", "Efficiency")
    take(page, "reviews", ".disagreements")


def administering(page: Page) -> None:
    follow(page, "Settings")
    take(page, "usage", "text=Spent on models", 760)
    follow(page, "Health")
    take(page, "health", "text=Oldest waiting run", 560)


def releasing(page: Page) -> None:
    follow(page, "Home", "Shop assistant", "Release")
    press(page, "Start the check")
    page.locator("#answer:not(.running)").wait_for(timeout=300_000)
    take(page, "release", ".changes", 760)


def tutorial(page: Page) -> None:
    page.locator("#open-workspaces").click()
    follow(page, "+ New workspace")
    page.get_by_label("Name of the workspace").fill("Support")
    page.locator("[name=volume]").fill("500")
    press(page, "Create")
    take(page, "first-steps", "#first-steps", 620)

    follow(page, "Add your agent")
    page.get_by_label("Name", exact=True).fill("Bike shop")
    press(page, "Create")
    page.get_by_role("textbox", name="Instructions").fill("You answer the customers of a bicycle shop.")
    press(page, "Save")
    open_tab(page, "Articles")
    follow(page, "Write an article")
    page.get_by_label("Title").fill("Returns")
    page.get_by_label("Text").fill("You can return a bike within 14 days of delivery.")
    press(page, "Save")

    follow(page, "Test", "New evaluation")
    page.get_by_label("Name", exact=True).fill("Returns")
    press(page, "Create")
    page.get_by_label("Message", exact=True).fill("How many days do I have to return a bike?")
    press(page, "+ Add a check")
    check = page.locator(".form-row").last
    check.get_by_label("Check", exact=True).select_option("Reply contains")
    check.get_by_role("textbox").fill("30 days")
    press(page, "Save and run it")
    page.get_by_role("heading", name="0 of 1 passed").wait_for(timeout=120_000)
    take(page, "tutorial", "#case >> text=14 days", 640)

    open_tab(page, "Articles")
    follow(page, "Returns")
    page.get_by_label("Text").fill("You can return a bike within 30 days of delivery.")
    press(page, "Save")
    follow(page, "Test")
    press(page, "Run")
    page.get_by_text("1 of 1").first.wait_for(timeout=120_000)
    follow(page, "Release", "Set as baseline")
    page.locator("#publishing").get_by_role("button", name="Set as baseline").click()
    page.get_by_text("is now the baseline").wait_for()


def main() -> None:
    with TemporaryDirectory() as folder, running_demo(folder) as demo, demo_page(demo) as page:
        for take_pictures in (testing, building, traffic, administering, releasing, tutorial):
            take_pictures(page)


if __name__ == "__main__":
    main()
