import pytest

from tests.support.chromium import demo_page


@pytest.fixture
def page(tmp_path):
    with demo_page(tmp_path) as page:
        yield page


@pytest.fixture
def click(page):
    return lambda role, name, within=page: within.get_by_role(role, name=name, exact=True).first.click()
