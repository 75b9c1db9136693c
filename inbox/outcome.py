"""What an import did."""

from records.base import Record
from records.phrases import Phrase
from records.phrases import phrase as _


class Skip(Record):
    where: Phrase
    why: Phrase


class Outcome(Record):
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    # The first of those that were skipped.
    skips: list[Skip] = []

    @property
    def summary(self) -> Phrase:
        return _(
            "New: %(created)s. Updated: %(updated)s. Unchanged: %(unchanged)s. Skipped: %(skipped)s.",
            **self.model_dump(exclude={"skips"}),
        )
