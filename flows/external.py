"""An agent that runs elsewhere and speaks OpenAI's chat format. What it does is real, so no call is repeated."""

import json
import time
import uuid
from asyncio import Event
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from yarl import URL

from flows.config import External
from flows.transcript import Handoff, Message, Reasoning, Transcript, since, spoken
from flows.turns import Origin, TurnFailed, require_whole
from gateway.chat import Completion, Json, OnWait, read_completion, read_error
from gateway.errors import CallFailed, SetupFault
from gateway.outbound import Answer, post_json
from records.phrases import phrase as _


class ExternalAgent:
    def __init__(
        self,
        external: External,
        key: str,
        private_hosts: Collection[str],
        attributes: Mapping[str, Any],
        reached: Event,
    ) -> None:
        self.external = external
        self.key = key
        self.private_hosts = private_hosts
        self.attributes = attributes
        # Set once any conversation of the run has had a reply. From then on, a refusal is about one message.
        self.reached = reached
        self.session = f"evalsite-{uuid.uuid4().hex}"

    async def answer(self, transcript: Transcript, on_wait: OnWait) -> None:
        began = time.monotonic()
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        try:
            answer = await post_json(self._endpoint(), self._body(transcript), headers, self.private_hosts)
        except CallFailed as failure:
            raise TurnFailed(Origin.AGENT, failure.reason) from None
        completion, timing = self._read(answer), since(began)
        if completion.reasoning:
            transcript.append(Reasoning(text=completion.reasoning, **timing))
        if text := completion.text or completion.refusal:
            transcript.append(Message(role="agent", text=text, **timing))
        require_whole(completion)
        if handoff := next((call for call in completion.calls if call.name == self.external.handoff_tool), None):
            transcript.append(Handoff(to="team", text=handoff.raw_arguments, **timing))
        elif completion.calls:
            # Going on would hide what may be a handoff under another name.
            reason = _(
                "The agent asked Evalsite to run its tool %(name)s. "
                "If that means a handoff, enter it as the flow's handoff tool.",
                name=completion.calls[0].name,
            )
            raise TurnFailed(Origin.AGENT, reason)

    def _endpoint(self) -> str:
        url = URL(self.external.url)
        path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        return str(url.with_path(path, keep_query=True))

    def _body(self, transcript: Transcript) -> Json:
        messages = [
            {"role": "user" if message.role == "customer" else "assistant", "content": message.text}
            for message in spoken(transcript)
        ]
        if self.attributes:
            attributes = json.dumps(dict(self.attributes), ensure_ascii=False)
            messages.insert(0, {"role": "system", "content": f"This customer: {attributes}"})
        return {"model": self.external.model or "default", "messages": messages, "user": self.session}

    def _read(self, answer: Answer) -> Completion:
        is_untried = not self.reached.is_set()
        if answer.status == 401 or (answer.status == 403 and is_untried):
            raise SetupFault(_("The external agent refused the key. Enter its key in the flow's connection."))
        if is_untried and (answer.status in (404, 405) or 300 <= answer.status < 400):
            raise SetupFault(
                _("The external agent answered %(status)s. Check its address and model name.", status=answer.status)
            )
        if answer.status == 200:
            self.reached.set()
            with suppress(ValueError):
                return read_completion(answer.body)
        reason = _(
            "The external agent answered %(status)s, with no reply. %(message)s",
            status=answer.status,
            message=read_error(answer.body, self.key)[1],
        )
        raise TurnFailed(Origin.AGENT, reason)
