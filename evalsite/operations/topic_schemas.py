"""What `evalsite topics` and the API say about a flow's topics."""

from pydantic import BaseModel, Field


class ListedTopic(BaseModel):
    id: int
    name: str
    group: str
    conversations: list[str] = Field(description="Their ids in their source.")
    rising: bool
    failed: int
    handed_off: int
    simulations: int
    article: str | None


class TopicList(BaseModel):
    topics: list[ListedTopic] = Field(description="Those with the most failures come first.")
    unplaced: list[str] = Field(description="The ids of the conversations that have no topic.")


class TopicsText(BaseModel):
    text: str


class TopicsState(BaseModel):
    is_running: bool
    is_unattended: bool = Field(description="The update is waiting because no worker is running.")
    percent: int
    error: str | None = Field(description="Why the latest update stopped.")
    notice: str | None
