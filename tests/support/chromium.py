import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def chromium_page():
    """Any error in the browser's console fails the test. That includes what the content security policy blocks."""
    errors = []
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = chromium.new_page(viewport={"width": 1440, "height": 900})
        page.on("pageerror", lambda error: errors.append((page.url, error)))
        page.on("console", lambda message: message.type == "error" and errors.append((page.url, message.text)))
        yield page
        chromium.close()
    assert errors == []


@contextmanager
def running_demo(folder):
    """Gives the address and login that it printed. Any error in the server's log fails the test."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "DJANGO_"))}
    environment["EVALSITE_DATA_DIR"] = str(folder)
    command = [sys.executable, "-m", "evalsite", "demo", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as demo:
        try:
            login = dict(re.findall(r"(\w+): +(\S+)", "".join(demo.stdout.readline() for _ in range(5))))
            urlopen(f"{login['Address']}healthz").close()
            yield login
        finally:
            demo.terminate()
        assert (demo.communicate(timeout=30)[1], demo.returncode) == ("", 0)


@contextmanager
def demo_page(folder):
    with running_demo(folder) as login, chromium_page() as page:
        page.goto(login["Address"])
        page.get_by_label("Username").fill(login["Username"])
        page.get_by_label("Password").fill(login["Password"])
        page.get_by_role("button", name="Sign in").click()
        yield page


@contextmanager
def signed_in_page(spawn, browser):
    """With that browser's session, at a real server on the test's database. It gives the server's address too."""
    site = re.search(r"http\S+(?=/)", spawn("serve", "--port", 0, "--no-worker").stdout.readline())[0]
    with chromium_page() as page:
        page.context.add_cookies([{"name": "sessionid", "value": browser.client.session.session_key, "url": site}])
        yield page, site
