"""Fixtures that every test can use."""

import gc
import json
import os
import subprocess
import sys

import hypothesis
import pytest
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection
from django.test import TransactionTestCase

from evalsite.llm.config import ProviderConfig
from tests.support import databases
from tests.support.database_choice import databases_for
from tests.support.factories import FlowFactory, UserFactory
from tests.support.model_server import ScriptedModel
from tests.support.pages import Browser
from tests.support.running import command

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    # Shrinking a failure that needs the database takes minutes.
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# Building queries and pages makes many short-lived objects, which the default collects far too often.
gc.set_threshold(200_000)


def pytest_addoption(parser):
    parser.addoption("--as-in-ci", action="store_true", help="run only the tests that CI runs on this database")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--as-in-ci"):
        config.hook.pytest_deselected(items=[item for item in items if connection.vendor not in databases_for(item)])
        items[:] = [item for item in items if connection.vendor in databases_for(item)]
    # The faults mostly wait, so they start first, while other tests are left to keep the cores busy.
    items.sort(key=lambda item: not item.get_closest_marker("faults"))


def run_on_a_large_stack(item, run=pytest.Function.runtest):
    """Runs a test below one huge frame, which makes Python allocate room for all the frames above it at once.

    Python 3.11 otherwise maps and unmaps memory whenever calls cross 16 KB of stack, which is 6% of a page's CPU time.
    """
    run(item)


run_on_a_large_stack.__code__ = run_on_a_large_stack.__code__.replace(co_stacksize=2**16)
pytest.Function.runtest = run_on_a_large_stack


def pytest_collection_finish():
    """Spares the garbage collector from scanning the imported modules and collected tests again."""
    gc.freeze()


def pytest_unconfigure():
    """Spares Python a last scan of everything that the tests made."""
    gc.freeze()


TransactionTestCase._fixture_teardown = lambda test_case: databases.empty_the_tables()
# Django would reconnect after each of these tests, and PostgreSQL would read every table's definition again.
TransactionTestCase._should_reload_connections = lambda test_case: connection.vendor == "sqlite"


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_modify_db_settings, django_db_blocker):
    """Replaces pytest-django's fixture, which would run every migration in every process."""
    name, usual_name = connection.creation._get_test_db_name(), connection.settings_dict["NAME"]
    copy_template = (
        databases.copy_sqlite_template if connection.vendor == "sqlite" else databases.copy_postgresql_template
    )
    copy_template(name)
    connection.settings_dict["NAME"] = name
    with django_db_blocker.unblock():
        # Permissions and usage segments come from today's code, which may be newer than the template.
        emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias)
    yield
    with django_db_blocker.unblock():
        connection.creation.destroy_test_db(usual_name, verbosity=0)


@pytest.fixture
def model(settings, monkeypatch):
    """The scripted model, as the server's provider. Any request that OpenAI would refuse fails the test."""
    monkeypatch.setattr("evalsite.llm.client.RETRY_PAUSES", (0.01, 0.01, 0.01))
    with ScriptedModel() as server:
        settings.MODEL_PROVIDER = ProviderConfig(server.base_url, "sk-test-key")
        yield server
    assert server.faults == []


@pytest.fixture
def flow(db):
    return FlowFactory()


@pytest.fixture
def no_purge(monkeypatch):
    """What is deleted stays hidden in the database, as something large does until a worker has purged it."""
    monkeypatch.setattr("evalsite.jobs.deletions._purge_if_small", lambda deletion: None)


@pytest.fixture
def lead(flow):
    """An admin of the flow's workspace."""
    return UserFactory(workspace=flow.workspace, is_admin=True)


@pytest.fixture
def browser(lead):
    return Browser(lead)


@pytest.fixture
def spawn(transactional_db, tmp_path, settings):
    """Starts `evalsite` as a process of its own, on the test's database."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "EVALSITE_", "DJANGO_"))
    }
    environment |= {f"EVALSITE_{role.upper()}_MODEL": role for role in ("agent", "customer", "judge", "writer")}
    environment |= {"EVALSITE_DATA_DIR": str(tmp_path), "EVALSITE_SECRET_KEY": settings.SECRET_KEY}
    environment["EVALSITE_EMBEDDING_MODEL"] = settings.EMBEDDING_MODEL
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite":
        (tmp_path / "evalsite.sqlite3").symlink_to(name)
    else:
        environment["DATABASE_URL"] = databases.postgresql_url(name)
    started = []

    def start(*arguments, **variables):
        command = [sys.executable, "-m", "evalsite", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=environment | variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.communicate(timeout=30)


@pytest.fixture
def load(tmp_path):
    """Runs `evalsite load` on a file with this text, these bytes, or this data as JSON."""

    def load(content, *options):
        content = json.dumps(content) if isinstance(content, dict) else content
        (tmp_path / "suite.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return command("load", tmp_path / "suite.yaml", *options)

    return load
