"""Tracks what an import leaves out, such as unread columns and keys, so that the user can be told."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import DisplayText
from evalsite.core.text import one_line, storable
from evalsite.core.translation import gettext_lazy as _

MOST_NAMES, LONGEST_NAME = 100, 80

Kind = Literal["sheets", "columns", "keys", "values", "content", "fields", "earlier_values", "scale"]
CONTENT = {
    "instructions": _("system prompts"),
    "reasoning": _("the model’s reasoning"),
    "other_model_calls": _("the model calls of guardrails and sub-agents"),
    "other_traces": _("traces with no span from an agent or a model"),
    "attachments": _("the contents of attachments"),
    "inner_notes": _("internal notes inside a message"),
    "hidden_html": _("text that the HTML hides"),
}


class Omission(NamedTuple):
    kind: Kind
    # For "content", a key of CONTENT.
    name: str


class LeftOut(FrozenModel):
    names: dict[Kind, list[str]] = {}

    def plus(self, omissions: Iterable[Omission]) -> "LeftOut":
        """Returns a copy with these omissions added. A list past its limit ends with "…"."""
        names = {kind: list(listed) for kind, listed in self.names.items()}
        for kind, name in dict.fromkeys(omissions):
            listed, shown = names.setdefault(kind, []), one_line(storable(name), LONGEST_NAME)
            if shown not in listed and len(listed) <= MOST_NAMES:
                listed.append(shown if len(listed) < MOST_NAMES else "…")
        return LeftOut(names=names)

    def sentences(self) -> list[DisplayText]:
        return [_sentence(kind, listed) for kind, listed in self.names.items()]


def _sentence(kind: Kind, listed: list[str]) -> DisplayText:
    names = ", ".join(str(CONTENT[name]) if kind == "content" else name for name in listed)
    return {
        "sheets": _("Only one sheet is read. These are not: %(names)s.") % {"names": names},
        "columns": _("These columns are ignored: %(headings)s.") % {"headings": names},
        "keys": _("These keys are ignored: %(names)s.") % {"names": names},
        "values": _("Unknown values are ignored under: %(names)s.") % {"names": names},
        "fields": _("These fields are too long or too many, and are left out: %(names)s.") % {"names": names},
        "earlier_values": _("Only a conversation’s last value is kept under: %(names)s.") % {"names": names},
        "scale": _("The scale of the ratings under %(names)s is unclear, so they do not count. Import with a scale.")
        % {"names": names},
        "content": _("Not imported: %(names)s.") % {"names": names},
    }[kind]


class TrackedObject:
    """A JSON object that keeps track of which of its keys have not been read."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.unread: dict[str, Any] = dict(value) if isinstance(value, dict) else {}
        self.path = path
        self.children: list[TrackedObject] = []

    def take(self, *names: str) -> Any:
        """Returns the first non-empty value under these names, and marks its key as read."""
        for name in names:
            if (value := self.unread.get(name)) is not None and value != "":
                return self.unread.pop(name)
        return None

    def discard(self, *names: str) -> None:
        """Counts these keys as read."""
        for name in names:
            self.unread.pop(name, None)

    def inside(self, *names: str) -> "TrackedObject":
        """The first object under these names, or an empty one."""
        name = next((name for name in names if isinstance(self.unread.get(name), dict)), None)
        return TrackedObject(None) if name is None else self.child(self.unread.pop(name), name)

    def child(self, value: Any, name: str) -> "TrackedObject":
        self.children.append(child := TrackedObject(value, f"{self.path}{name}."))
        return child

    def omissions(self) -> list[Omission]:
        filled = (name for name, value in self.unread.items() if value not in (None, "", [], {}))
        own = [Omission("keys", self.path + name) for name in filled]
        return own + [omission for child in self.children for omission in child.omissions()]
