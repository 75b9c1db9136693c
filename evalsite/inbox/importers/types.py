"""The importers' limits, inputs and outputs, and the outcome of an import."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from evalsite.core.dates import DateOrder
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.translation import gettext as _
from evalsite.inbox.importers.formats.otlp.turns import Trace
from evalsite.inbox.importers.omissions import LeftOut, Omission
from evalsite.inbox.importers.ratings import Scale
from evalsite.inbox.recorded import RecordedConversation, Source, Speaker

MAX_MEGABYTES = 200
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_NESTING = 100

RoleMeaning = Literal[Speaker, "activity"]
Visibility = Literal["note", "public"]
Column = Literal[
    "conversation_id",
    "role",
    "text",
    "time",
    "ending",
    "author",
    "private",
    "customer_name",
    "message_type",
    "order",
    "question",
    "answer",
    "message_id",
    "reply_to",
    "rating",
    "rating_comment",
    "tags",
    "channel",
    "language",
    "agent_version",
]
COLUMN_LABELS: dict[Column, StoredMessage] = {
    "conversation_id": stored("column.conversation", "Conversation id"),
    "role": stored("column.role", "Who wrote it"),
    "text": stored("column.text", "Text"),
    "time": stored("column.time", "Time"),
    "ending": stored("column.ending", "Ending"),
    "author": stored("column.author", "Author's name"),
    "private": stored("column.visibility", "Internal or public"),
    "customer_name": stored("column.customer", "Customer's name"),
    "message_type": stored("column.type", "Message type"),
    "order": stored("column.turn", "Turn number"),
    "question": stored("column.question", "Customer's question"),
    "answer": stored("column.answer", "Agent's answer"),
    "message_id": stored("column.message", "Message id"),
    "reply_to": stored("column.reply_to", "In reply to"),
    "rating": stored("column.rating", "Customer's rating"),
    "rating_comment": stored("column.rating_comment", "Comment on the rating"),
    "tags": stored("column.tags", "Tags"),
    "channel": stored("column.channel", "Channel"),
    "language": stored("column.language", "Language"),
    "agent_version": stored("column.agent_version", "Agent version"),
}


class ImportAnswers(FrozenModel):
    """The user's choices on how to read a file. Whatever is unset is detected from the file."""

    # A heading for each column. An empty one means that the table has no such column.
    columns: dict[Column, str] = {}
    # By the word in the role column.
    roles: dict[str, RoleMeaning | None] = {}
    # By the value in a column that marks internal notes. Here and in `roles`, None is a question still to be answered.
    visibility: dict[str, Visibility | None] = {}
    date_order: DateOrder | None = None
    # The scale of ratings that are bare numbers.
    rating_scale: Scale | None = None
    # The headings of a table's other columns that are not to be kept as fields.
    ignored_columns: list[str] = []
    # Overwrite stored conversations with the file's, instead of merging them.
    replace: bool = False


@dataclass(frozen=True)
class ParsedConversation:
    id: str
    # Its place in the file, such as "line 12".
    where: StoredMessage
    recorded: RecordedConversation
    omissions: Sequence[Omission] = ()
    # It is one question and its answer, from a JSON record.
    is_one_turn: bool = False
    # If it was read from spans: its traces, which are stored and joined with those that came before.
    traces: Sequence[Trace] = ()
    # Whether a call that it lacks was really not made. None leaves that to the file as a whole.
    has_events: bool | None = None
    # It has no messages, only labels for a conversation that is stored already.
    is_labels_only: bool = False


@dataclass(frozen=True)
class SkippedItem:
    where: StoredMessage
    why: StoredMessage


ImportItem = ParsedConversation | SkippedItem


class ImportQuestion(UserError):
    """The file cannot be read until the user answers this."""

    def __init__(
        self,
        about: Literal["columns", "date_order", "roles", "visibility"],
        reason: StoredMessage,
        missing: Sequence[Column] = (),
        values: Sequence[str] = (),
    ) -> None:
        super().__init__(reason)
        # `values` has the role words, or the marks of notes, that it asks about.
        self.about, self.missing, self.values = about, missing, values


@dataclass(frozen=True)
class ImportPreview:
    """How the start of a file is read. Only the start is parsed, so it is quick for a file of any size."""

    source: Source | None
    found: list[ImportItem]
    question: ImportQuestion | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    # Each role word, and each unclear mark of a note, with what it is taken to mean. None where the user must say.
    roles: dict[str, RoleMeaning | None] = field(default_factory=dict)
    visibility: dict[str, Visibility | None] = field(default_factory=dict)
    # Whether some ratings are bare numbers, and the scale that they are read on.
    has_bare_ratings: bool = False
    rating_scale: Scale | None = None
    # The fields below apply only to tables.
    headings: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    columns: dict[Column, str] = field(default_factory=dict)
    # The other columns that can be fields, each with whether it is kept.
    field_columns: list[tuple[str, bool]] = field(default_factory=list)
    is_labels_only: bool = False
    # The time zone given to times that have none.
    zone: str = ""


class ImportOutcome(FrozenModel):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    # Only the first skipped records are listed.
    skips: list[SkippedItem] = []
    left_out: LeftOut = LeftOut()

    @property
    def counts(self) -> dict[str, int]:
        return self.model_dump(exclude={"skips", "left_out"})

    @property
    def summary(self) -> StoredMessage:
        return stored(
            "import.summary",
            "New: %(created)s. Updated: %(updated)s. Unchanged: %(unchanged)s. Skipped: %(skipped)s.",
            **self.counts,
        )

    def as_json(self) -> dict[str, Any]:
        skips = [{"where": str(skip.where), "why": str(skip.why)} for skip in self.skips]
        if unnamed := self.skipped - len(skips):
            skips.append({"where": _("%(count)s more") % {"count": unnamed}, "why": _("There are too many to list.")})
        left_out = {"left_out": self.left_out.names} if self.left_out.names else {}
        return {**self.counts, "skipped": skips, **left_out}
