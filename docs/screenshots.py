"""Takes the manual's pictures from a fresh demo."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.chromium import demo_page, running_demo

IMAGES = Path(__file__).parent / "images"


def main() -> None:
    with TemporaryDirectory() as folder, running_demo(folder) as demo, demo_page(demo) as page:

        def follow(*links: str) -> None:
            for name in links:
                page.get_by_role("link", name=name, exact=True).first.click()

        def take(name: str, once_it_shows: str, height: int = 900) -> None:
            page.locator(once_it_shows).first.wait_for()
            page.mouse.move(0, 0)
            page.evaluate("scrollTo(0, 0); document.getElementById('toasts')?.replaceChildren()")
            page.screenshot(path=IMAGES / f"{name}.png", clip={"x": 0, "y": 0, "width": 1440, "height": height})

        follow("Refund requests")
        page.locator("a.cover", has_text="Refund on day 34").click()
        take("run", "#case")
        follow("See the comparison")
        take("comparison", ".changes", 760)
        follow("Test", "Changes to orders")
        page.locator("a.cover", has_text="Cancels one order").click()
        take("actions", "#case", 760)
        follow("Real traffic", "Inbox")
        page.locator(".pane-list .cover").nth(1).click()
        take("inbox", "#pane .bubble", 700)

        follow("Build")
        page.locator("main").get_by_role("link", name="Articles").first.click()
        follow("Article health")
        take("article-health", "mark", 620)
        follow("Home", "Order bot", "Build")
        for button in ("Use the demo's command", "Read the command"):
            page.get_by_role("button", name=button).click()
        page.locator("#pasted").wait_for()
        page.get_by_label("Message", exact=True).fill("Please cancel order B-2001.")
        page.get_by_role("button", name="Send a test message").click()
        take("connecting", "#understood .bubble")

        follow("Admin", "Runs", "Run 2")
        take("admin", "#cases-group", 760)
        follow("← Back to Evalsite")

        page.locator("#open-workspaces").click()
        follow("+ New workspace")
        page.get_by_label("Name of the workspace").fill("Support")
        page.locator("[name=volume]").fill("500")
        page.locator("main .primary").click()
        take("first-steps", "#first-steps", 560)


if __name__ == "__main__":
    main()
