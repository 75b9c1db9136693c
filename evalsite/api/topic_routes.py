"""The API's routes for a flow's topics."""

from ninja import Query, Router
from pydantic import Field

from evalsite.api.conversation_schemas import FilterQuery
from evalsite.api.errors import with_errors
from evalsite.api.parameters import ApiRequest, Scope
from evalsite.insights.actions.topics import request_update
from evalsite.operations.topic_schemas import TopicList, TopicsState, TopicsText
from evalsite.operations.topics import LocalTopics

topics_api = Router(tags=["Topics"])


class TopicOptions(Scope):
    flow: str = Field(description="Its name.")

    def topics(self, request: ApiRequest) -> LocalTopics:
        return LocalTopics(request.auth, self.workspace, self.flow)


@topics_api.get("/topics", response=with_errors({200: TopicList}))
def list_topics(request: ApiRequest, options: Query[TopicOptions], filters: Query[FilterQuery]) -> TopicList:
    """The topics as they are now, as `evalsite topics --json` prints them. Filters narrow the conversations."""
    return options.topics(request).listed(filters.as_filter())


@topics_api.get("/topics/report", response=with_errors({200: TopicsText}))
def report_on_topics(request: ApiRequest, options: Query[TopicOptions]) -> TopicsText:
    """The topics as they are now, as `evalsite topics` prints them."""
    return TopicsText(text=options.topics(request).text())


@topics_api.post("/topics/update", response=with_errors({200: TopicsState}))
def update_topics(request: ApiRequest, options: Query[TopicOptions]) -> TopicsState:
    """Asks a worker to bring the topics up to date, and returns at once."""
    topics = options.topics(request)
    request_update(request.auth, topics.flow)
    return topics.state()


@topics_api.get("/topics/state", response=with_errors({200: TopicsState}))
def read_topics_state(request: ApiRequest, options: Query[TopicOptions]) -> TopicsState:
    """The latest update. Poll it until `is_running` is false."""
    return options.topics(request).state()
