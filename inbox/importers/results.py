"""What an importer is told, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from inbox.recorded import Recorded, Source, Speaker
from records.base import Record
from records.dates import DateOrder
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _

MAX_MEGABYTES = 200
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
MAX_NESTING = 100

Column = Literal["conversation_id", "role", "text", "time", "ending", "author", "private", "customer_name"]
COLUMN_LABELS: dict[Column, Phrase] = {
    "conversation_id": _("Conversation id"),
    "role": _("Who wrote it"),
    "text": _("Text"),
    "time": _("Time"),
    "ending": _("Ending"),
    "author": _("Author's name"),
    "private": _("Internal or public"),
    "customer_name": _("Customer's name"),
}


class Answers(Record):
    """What the user has said about a table. What they have not said is worked out from it."""

    # A heading for each column. An empty one means that the table has no such column.
    columns: dict[Column, str] = {}
    # By the word in the role column.
    roles: dict[str, Speaker] = {}
    date_order: DateOrder | None = None
    # For any format: a conversation that the inbox has is taken as the file has it, and not added to.
    replace: bool = False


@dataclass(frozen=True)
class Arrival:
    id: str
    # Its place in the file, such as "line 12".
    where: Phrase
    recorded: Recorded


@dataclass(frozen=True)
class Skipped:
    where: Phrase
    why: Phrase


class Question(Refusal):
    """The file cannot be read until the user answers this."""

    def __init__(self, about: Literal["columns", "date_order"], reason: Phrase, missing: Sequence[Column] = ()) -> None:
        super().__init__(reason)
        self.about, self.missing = about, missing


@dataclass(frozen=True)
class Preview:
    """From the start of a file, so that it is quick whatever the file's size."""

    source: Source | None
    found: list[Arrival | Skipped]
    question: Question | None = None
    # The rest is for tables.
    headings: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    columns: dict[Column, str] = field(default_factory=dict)
    # The headings of columns that are not read.
    ignored: list[str] = field(default_factory=list)
    # That of times which name none.
    zone: str = ""
    # Each word in the role column, with what it is taken to mean.
    roles: dict[str, Speaker] = field(default_factory=dict)
