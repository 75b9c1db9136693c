import pytest

from tests.assistant.talking import Chat


@pytest.fixture
def chat(flow, lead, model):
    return Chat(lead, flow)
