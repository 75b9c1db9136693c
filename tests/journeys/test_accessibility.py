"""Every kind of page says what it is for, is clean under axe-core, and is readable on a phone in each language."""

from functools import partial
from pathlib import Path

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from tests.support.chromium import signed_in_page
from tests.support.every_page import linked_pages, page_templates, templates_of, unlinked_pages
from tests.support.full_workspace import fill_a_workspace, use_the_other_features
from tests.support.pages import Browser, HtmlPage

pytestmark = pytest.mark.browser

TEXT = "Devolução fora do prazo"
# Portuguese, which has the longest labels, comes first.
LANGUAGES = ["pt-br", "es", "en"]
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 740}
LAYOUT_FAULTS = (Path(__file__).parents[1] / "support" / "phone_layout.js").read_text()
# The other rules give the same result at any width and in any colours.
VISUAL_RULES = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "link-name", "button-name"]
# Animations are cancelled first, because Django admin fades from light to dark.
RUN_AXE = """async (options) => {
    document.getAnimations().forEach((animation) => animation.cancel());
    return (await axe.run({resultTypes: ["violations"], selectors: false, ...options})).violations;
}"""
# Much quicker than opening the page, since styles and scripts stay loaded. The events make the scripts prepare it.
SHOW = """(html) => {
    const parsed = new DOMParser().parseFromString(html, "text/html");
    [document.title, document.documentElement.lang] = [parsed.title, parsed.documentElement.lang];
    document.body.replaceChildren(...parsed.body.childNodes);
    scrollTo(0, 0);
    document.dispatchEvent(new CustomEvent("htmx:afterSwap", {detail: {target: document.body}}));
    dispatchEvent(new Event("pageshow"));
}"""
BROKEN_PAGE = """<html lang="en"><title>Broken</title><main><h1>Broken</h1><img src="/static/icon.svg">
<div class="scrolls"><table><tr><td class="tight">A cell that is much too wide to fit on the screen of a phone
<td class="pinned">Run</table></div>
<table><tr><td class="tight">A cell that leaves very little room for the next<td class="text">Conversations</table>
<p class="tight">A line that is much too long to fit on the screen of a phone, whatever the font</p>"""


def axe_faults(page, **options):
    return [f"{fault['id']}: {fault['nodes'][0]['html'][:200]}" for fault in page.evaluate(RUN_AXE, options)]


def faults_of(page, versions):
    """Runs axe-core on the first version, wide and light and then narrow and dark. Checks the layout of them all."""
    first, *others = versions
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(DESKTOP)
    page.evaluate(SHOW, first)
    faults = axe_faults(page)
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    faults += axe_faults(page, runOnly=VISUAL_RULES) + page.evaluate(LAYOUT_FAULTS)
    for html in others:
        page.evaluate(SHOW, html)
        faults += page.evaluate(LAYOUT_FAULTS)
    return list(dict.fromkeys(faults))


def test_every_page_has_a_purpose_is_accessible_and_fits_a_phone(load, model, live_server, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    admin = fill_a_workspace(load, model, TEXT)
    use_the_other_features(admin, model, TEXT)
    admin.language = LANGUAGES[0]
    admin.save()
    browser = Browser(admin)
    crawled = linked_pages(browser)
    requests = [(address, partial(browser.client.get, address)) for address in crawled]
    requests += unlinked_pages(browser, admin)
    # Django admin has styles of its own, so its pages are really opened, and come last.
    requests.sort(key=lambda it: it[0].startswith("/admin/"))
    versions, rendered, report = [[] for _request in requests], set(), []
    for admin.language in LANGUAGES:
        admin.save(update_fields=["language"])
        for (name, request), found in zip(requests, versions, strict=True):
            response = crawled.pop(name, None) or request()
            found.append(response.content.decode())
            assert f'<html lang="{admin.language}"' in found[-1], name
            rendered |= templates_of(response)
            if not name.startswith("/admin/") and not any(HtmlPage(browser, response).texts("main .purpose")):
                report.append(f"{name} does not say what it is for.")
    report += [f"No page with {name} was visited." for name in page_templates() - rendered]

    with signed_in_page(live_server, browser) as (page, site):
        page.add_init_script(AXE_SCRIPT)
        page.goto(site + "/notifications/")
        kinds = {fault.partition(":")[0] for fault in faults_of(page, [BROKEN_PAGE])}
        assert kinds >= {"image-alt", "Covered", "Cut mid-word", "Clipped", "Scrolls sideways"}
        assert "The page scrolls sideways." in kinds
        for (name, _request), found in zip(requests, versions, strict=True):
            if name.startswith("/admin/"):
                page.goto(site + name)
            report += [f"{name} {fault}" for fault in faults_of(page, found)]
    assert not report, "\n".join(dict.fromkeys(report))
