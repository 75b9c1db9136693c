import pytest

from tests.support.topics import TopicFactory


@pytest.fixture
def topic(flow):
    return TopicFactory(flow=flow, name="Double charge")
