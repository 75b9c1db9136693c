import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture
def page(tmp_path):
    """Signed in to a fresh demo. Any error in the browser's console or the server's log fails the test."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "DJANGO_"))}
    environment["EVALSITE_DATA_DIR"] = str(tmp_path)
    command, errors = [sys.executable, "-m", "evalsite", "demo", "--port", "0"], []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as demo, sync_playwright() as playwright:
        try:
            login = dict(re.findall(r"(\w+): +(\S+)", "".join(demo.stdout.readline() for _ in range(5))))
            chromium = playwright.chromium.launch(
                executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium")
            )
            page = chromium.new_page(viewport={"width": 1440, "height": 900})
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda message: message.type == "error" and errors.append(message.text))
            page.goto(login["Address"])
            page.get_by_label("Username").fill(login["Username"])
            page.get_by_label("Password").fill(login["Password"])
            page.get_by_role("button", name="Sign in").click()
            yield page
            chromium.close()
        finally:
            demo.terminate()
        assert (errors, demo.communicate(timeout=30)[1], demo.returncode) == ([], "", 0)


@pytest.fixture
def click(page):
    return lambda role, name, within=page: within.get_by_role(role, name=name, exact=True).first.click()
