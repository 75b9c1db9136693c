import shutil

import pytest

from tests.support.chromium import demo_page, running_demo


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """Making the demo takes longer than a journey, so each starts from a copy."""
    folder = tmp_path_factory.mktemp("demo")
    with running_demo(folder):
        pass
    return folder


@pytest.fixture
def page(tmp_path, demo_folder):
    with demo_page(shutil.copytree(demo_folder, tmp_path / "data")) as page:
        yield page


@pytest.fixture
def click(page):
    return lambda role, name, within=page: within.get_by_role(role, name=name, exact=True).first.click()
