"""Updates and reads a flow's topics on a server, for `--server`."""

import time
from collections.abc import Callable

from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.text import printable, storable
from evalsite.operations.remote import FIRST_POLL, SLOWEST_POLL, RemoteBackend
from evalsite.operations.topic_schemas import TopicList, TopicsState, TopicsText


class RemoteTopics(RemoteBackend):
    def __init__(self, server: str, workspace: str | None, flow: str, warn: Callable[[str], object]) -> None:
        super().__init__(server, workspace, warn)
        self.scope["flow"] = storable(flow)

    def update(self) -> TopicsState:
        """Has the server's workers update the topics, and waits until they have."""
        state, pause, has_warned = self._post(TopicsState, "topics/update"), FIRST_POLL, False
        while state.is_running:
            if state.is_unattended and not has_warned:
                has_warned = True
                self.warn(_("No worker has taken the update. It goes on when the server has one."))
            time.sleep(pause)
            pause, state = min(pause * 1.3, SLOWEST_POLL), self._get(TopicsState, "topics/state")
        if state.error:
            raise UserError(printable(state.error))
        return state

    def listed(self) -> TopicList:
        return self._get(TopicList, "topics")

    def text(self) -> str:
        return self._get(TopicsText, "topics/report").text
