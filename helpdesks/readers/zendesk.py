"""Zendesk's incremental export of tickets. Its cursor lasts from one pass to the next."""

import re
import time
from base64 import b64encode
from dataclasses import dataclass, field

from helpdesks.api import Api, BadRequest, TokenRefused
from helpdesks.source import Cursor, Listed, Page, Unexpected, list_in
from inbox.importers.fields import Fields, first, inside, objects, string
from inbox.recorded import MAX_PARTS
from records.phrases import phrase as _

PAGE_SIZE = 100
# The export refuses a start within the last minute.
YOUNGEST_START = 120
ACCESS_SECONDS = 1800


@dataclass
class Zendesk:
    api: Api
    authorization: str = field(default="", repr=False)
    # Those that came with the page. A requester who wrote nothing is not among the comments' users.
    users: list[Fields] = field(default_factory=list)

    def page(self, cursor: Cursor) -> Page:
        start = min(cursor.since, int(time.time()) - YOUNGEST_START)
        place: Fields = {"cursor": cursor.after} if cursor.after else {"start_time": start}
        answer = self._get("/api/v2/incremental/tickets/cursor.json", place | {"per_page": PAGE_SIZE})
        tickets, self.users = list_in(answer, "tickets"), objects(answer.get("users"))
        kept = (ticket for ticket in tickets if ticket.get("status") != "deleted")
        listed = [Listed.of(ticket, first(ticket, "generated_timestamp", "updated_at")) for ticket in kept]
        # An empty last page has no cursor.
        after = string(answer.get("after_cursor")) or cursor.after
        return Page(listed, after, is_last=answer.get("end_of_stream") is True)

    def payload(self, listed: Listed) -> Fields:
        comments: list[Fields] = []
        users = [user for user in self.users if user.get("id") == listed.record.get("requester_id")]
        query: Fields = {"page[size]": PAGE_SIZE}
        # The importer refuses a ticket with more.
        while len(comments) <= 3 * MAX_PARTS:
            answer = self._get(f"/api/v2/tickets/{listed.id}/comments.json", query)
            comments += list_in(answer, "comments")
            users += objects(answer.get("users"))
            if not (meta := inside(answer, "meta")).get("has_more"):
                break
            if (after := string(meta.get("after_cursor"))) in ("", query.get("page[after]")):
                raise Unexpected
            query["page[after]"] = after
        return {"ticket": listed.record, "comments": comments, "users": users}

    def _get(self, path: str, query: Fields) -> Fields:
        query = query | {"include": "users"}
        if self.authorization:
            try:
                return self.api.ask(path, {"Authorization": self.authorization}, query)
            except TokenRefused:
                # An OAuth client's access runs out.
                pass
        self.authorization = self._sign_in()
        return self.api.ask(path, {"Authorization": self.authorization}, query)

    def _sign_in(self) -> str:
        login, secret = self.api.source.login, self.api.token
        if "@" in login:
            return f"Basic {b64encode(f'{login}/token:{secret}'.encode()).decode()}"
        grant = {"grant_type": "client_credentials", "scope": "read", "expires_in": ACCESS_SECONDS}
        try:
            answer = self.api.ask("/oauth/tokens", {}, body=grant | {"client_id": login, "client_secret": secret})
        except (BadRequest, TokenRefused):
            raise TokenRefused(
                _("Zendesk refused the OAuth client. Check its identifier and secret, and that it is confidential.")
            ) from None
        if not re.fullmatch(r"[!-~]+", access := string(answer.get("access_token"))):
            raise Unexpected
        return f"Bearer {access}"
