import os
import re
import subprocess
import sys

import pytest

from tests.support.chromium import chromium_page


@pytest.fixture
def page(tmp_path):
    """Signed in to a fresh demo. Any error in the server's log fails the test."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "DJANGO_"))}
    environment["EVALSITE_DATA_DIR"] = str(tmp_path)
    command = [sys.executable, "-m", "evalsite", "demo", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as demo, chromium_page() as page:
        try:
            login = dict(re.findall(r"(\w+): +(\S+)", "".join(demo.stdout.readline() for _ in range(5))))
            page.goto(login["Address"])
            page.get_by_label("Username").fill(login["Username"])
            page.get_by_label("Password").fill(login["Password"])
            page.get_by_role("button", name="Sign in").click()
            yield page
            # Its polls would fail once the server has gone.
            page.close()
        finally:
            demo.terminate()
        assert (demo.communicate(timeout=30)[1], demo.returncode) == ("", 0)


@pytest.fixture
def click(page):
    return lambda role, name, within=page: within.get_by_role(role, name=name, exact=True).first.click()
