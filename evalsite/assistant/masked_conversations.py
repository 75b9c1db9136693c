"""A real conversation as a model may read it: masked, and without internal notes."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalsite.core.text import one_line
from evalsite.flows.transcript import Handoff, Message, Transcript, visible_messages

LONGEST_ANSWER = 1500


@dataclass(frozen=True)
class MaskedConversation:
    id: int
    ending: str
    transcript: Transcript
    # The judge's reasons for failing it.
    faults: Sequence[str] = ()
    # What replaced its personal details, and the other numbers that it names, such as an order's.
    stand_ins: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()

    def said_by(self, role: str) -> list[str]:
        return [message.text for message in visible_messages(self.transcript) if message.role == role]

    @property
    def teammate_answer(self) -> str:
        return one_line(" ".join(self.said_by("teammate")), LONGEST_ANSWER)

    @property
    def before_teammate(self) -> Transcript:
        """The part in which the AI agent was answering."""
        roles = [entry.role for entry in self.transcript]
        first = roles.index("agent") if "agent" in roles else 0
        return self.transcript[: roles.index("teammate", first)] if "teammate" in roles[first:] else self.transcript

    @property
    def with_teammate_as_agent(self) -> Transcript:
        """The conversation as it would have gone had the AI agent given the teammate's answers."""
        messages = (it for it in visible_messages(self.transcript) if it.role != "agent")
        return [Message(role="agent" if it.role == "teammate" else it.role, text=it.text) for it in messages]

    @property
    def was_handed_off(self) -> bool:
        return self.ending == "handoff" or any(isinstance(entry, Handoff) for entry in self.transcript)
