"""What an import did."""

from typing import Any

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

    def as_json(self) -> dict[str, Any]:
        skips = [{"where": str(skip.where), "why": str(skip.why)} for skip in self.skips]
        if unnamed := self.skipped - len(skips):
            skips.append(
                {"where": str(_("%(count)s more", count=unnamed)), "why": str(_("There are too many to list."))}
            )
        return self.model_dump(exclude={"skips"}) | {"skipped": skips}
