"""The ways to break a built-in agent on purpose: remove one of its parts, or change a number in one."""

import re
from typing import Literal, NamedTuple

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import one_line
from evalsite.flows.config import FlowConfig, Guidance, Procedure
from evalsite.flows.parts import listed_in
from evalsite.knowledge.articles import Article
from evalsite.mutation_tests.numbers import changed_numbers

Section = Literal["procedures", "guidance", "articles"]
TEXT_FIELDS: dict[Section, str] = {"procedures": "steps", "guidance": "text", "articles": "body"}
NUMBERS_PER_PART = 3
# A part is removed by limiting it to this audience. If it were deleted, a check that names it would be an Error.
NOBODY = "Nobody (removed on purpose)"
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
LONGEST_QUOTE = 240


class Part(NamedTuple):
    """A procedure, a guidance item or an article, without its text."""

    section: Section
    position: int
    name: str
    audience: str | None


class Mutation(FrozenModel):
    section: Section
    position: int
    name: str
    # The rest is empty if the part is removed.
    old: str = ""
    new: str = ""
    sentence_before: str = ""
    sentence_after: str = ""
    # Which of the part's changeable numbers it is.
    number: int | None = None

    @property
    def title(self) -> StoredMessage:
        name = one_line(self.name, 90)
        part = {
            "procedures": stored("part.procedure", "The procedure “%(name)s”", name=name),
            "guidance": stored("part.rule", "The rule “%(name)s”", name=name),
            "articles": stored("part.article", "The article “%(name)s”", name=name),
        }[self.section]
        if self.number is None:
            return stored("mutation.removed", "%(part)s is missing", part=part)
        return stored(
            "mutation.number", "%(part)s says %(new)s instead of %(old)s", part=part, old=self.old, new=self.new
        )

    def applied_to(self, config: FlowConfig) -> FlowConfig:
        part, audiences = read_part(config, self.section, self.position), config.audiences
        if self.number is None:
            part, audiences = part.changed(audience=NOBODY), audiences | {NOBODY: {NOBODY: NOBODY}}
        else:
            field = TEXT_FIELDS[self.section]
            part = part.changed(**{field: changed_numbers(getattr(part, field), self.number + 1)[self.number].text})
        parts = listed_in(config, self.section)
        parts[self.position] = part
        content = config.articles.edited(parts) if self.section == "articles" else parts
        return config.model_copy(update={self.section: content, "audiences": audiences})


def parts_of(config: FlowConfig, section: Section) -> list[Part]:
    return [
        Part(section, position, it.text if section == "guidance" else it.name, it.audience)
        for position, it in enumerate(listed_in(config, section))
    ]


def read_part(config: FlowConfig, section: Section, position: int) -> Procedure | Guidance | Article:
    part: Procedure | Guidance | Article = getattr(config, section)[position]
    return part


def text_of(config: FlowConfig, section: Section, position: int) -> str:
    return str(getattr(read_part(config, section, position), TEXT_FIELDS[section]))


def mutations_of(config: FlowConfig, part: Part) -> list[Mutation]:
    """The part's removal, and a change to each of its first numbers."""
    removal = Mutation(section=part.section, position=part.position, name=part.name)
    text = text_of(config, part.section, part.position)
    changes = (
        removal.changed(
            number=number,
            old=it.old,
            new=it.new,
            sentence_before=_sentence_at(text, it.position),
            sentence_after=_sentence_at(it.text, it.position),
        )
        for number, it in enumerate(changed_numbers(text, NUMBERS_PER_PART))
    )
    return [removal, *changes]


def _sentence_at(text: str, position: int) -> str:
    before = SENTENCE_END.split(text[max(position - LONGEST_QUOTE // 2, 0) : position])[-1]
    return one_line(before + SENTENCE_END.split(text[position : position + LONGEST_QUOTE])[0], LONGEST_QUOTE)
