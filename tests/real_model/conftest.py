import pytest

from evalsite import settings as from_environment
from evalsite.management.commands.demo import ROLE_SETTINGS


@pytest.fixture
def real_model(settings):
    assert from_environment.MODEL_PROVIDER, "Set OPENAI_BASE_URL or OPENAI_API_KEY, and EVALSITE_MODEL."
    for name in ("MODEL_PROVIDER", *ROLE_SETTINGS, "CONCURRENCY", "TURN_TIMEOUT"):
        setattr(settings, name, getattr(from_environment, name))
