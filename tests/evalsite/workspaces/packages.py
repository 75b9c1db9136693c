"""The packages that keep their rows of the access tables beside their own tests."""

from tests.editing import access as editing
from tests.evalsite.api import access as api
from tests.evalsite.article_health import access as article_health
from tests.evalsite.article_sources import access as article_sources
from tests.evalsite.assistant import access as assistant
from tests.evalsite.authoring import access as authoring
from tests.evalsite.experiments import access as experiments
from tests.evalsite.exports import access as exports
from tests.evalsite.flows import access as flows
from tests.evalsite.flows import indexing_access as indexing
from tests.evalsite.inbox.helpdesks import access as helpdesks
from tests.evalsite.insights import access as insights
from tests.evalsite.mutation_tests import access as mutation_tests
from tests.evalsite.notifications import access as announcements
from tests.evalsite.releases import access as releases
from tests.evalsite.reviews import access as reviews
from tests.evalsite.search_tests import access as search_tests
from tests.evalsite.topic_fixes import access as topic_fixes
from tests.evalsite.traces import access as traces

PACKAGES = [
    authoring,
    article_sources,
    search_tests,
    mutation_tests,
    experiments,
    article_health,
    releases,
    reviews,
    assistant,
    announcements,
    helpdesks,
    api,
    editing,
    flows,
    indexing,
    traces,
    insights,
    topic_fixes,
    exports,
]
