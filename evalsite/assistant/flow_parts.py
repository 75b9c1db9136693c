"""A flow as labelled parts of text for the Operator's prompts, without URLs or keys; and an edit to one part."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import FrozenModel, fingerprint
from evalsite.core.json_values import as_text, describe
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import name_key, one_line, words
from evalsite.flows.config import FlowConfig, Guidance
from evalsite.flows.connectors import Connector
from evalsite.flows.parts import find_part, id_of, name_of, parts_in, with_part
from evalsite.flows.transcript import ConnectorCall, ProcedureStart, ProcedureSwitch, Retrieval, TranscriptEntry
from evalsite.knowledge.articles import Article, ArticleEntry
from evalsite.knowledge.search import Passage, search_terms
from evalsite.llm.chat import Json
from evalsite.releases.text_diff import Span, spans_between

Section = Literal["instructions", "guidance", "articles", "procedures", "connectors"]
# By section: the word for one of its parts, and its text fields. Added text goes at the end of the last field.
LISTS: dict[Section, tuple[str, tuple[str, ...]]] = {
    "guidance": ("guidance", ("text",)),
    "procedures": ("procedure", ("when", "steps")),
    "connectors": ("connector", ("description",)),
    "articles": ("article", ("body",)),
}
MOST_PARTS = 100
EXAMPLES = 5


class PartReference(FrozenModel):
    section: Section
    part_id: str = ""
    name: str = ""

    @property
    def title(self) -> StoredMessage:
        name = one_line(self.name, 70)
        return {
            "instructions": stored("part.instructions", "The instructions"),
            "guidance": stored("part.rule", "The rule “%(name)s”", name=name),
            "articles": stored("part.article", "The article “%(name)s”", name=name),
            "procedures": stored("part.procedure", "The procedure “%(name)s”", name=name),
            "connectors": stored("part.connector", "The connector %(name)s", name=name),
        }[self.section]


@dataclass(frozen=True)
class FlowPart:
    # The part's name in prompts and in the model's answers.
    label: str
    reference: PartReference
    texts: dict[str, str]
    # A hash of the whole part, to tell whether anyone has changed it.
    fingerprint: str
    facts: Json = field(default_factory=dict)

    def row(self, limit: int) -> Json:
        texts = {name: text[:limit] for name, text in self.texts.items()}
        return {"part": self.label} | {name: value for name, value in (texts | self.facts).items() if value}

    def holds(self, quote: str) -> bool:
        return any(one_line(quote) in one_line(text) for text in self.texts.values())


def flow_parts_of(config: FlowConfig) -> list[FlowPart]:
    text = config.instructions
    whole = FlowPart("instructions", PartReference(section="instructions"), {"instructions": text}, fingerprint(text))
    flow_parts = [] if config.external else [whole]
    for section, (word, fields) in LISTS.items():
        for number, part in enumerate(parts_in(config, section), 1):
            facts: Json = {"only_for": getattr(part, "audience", None)}
            if isinstance(part, Connector):
                facts["returns"] = [
                    one_line(": ".join(filter(None, [describe(known.when), known.error or as_text(known.result)])), 300)
                    for known in part.responses[:EXAMPLES]
                ]
                facts |= {"changes_something": part.is_action, "with_records": part.does and part.does.brief()}
            reference = PartReference(section=section, part_id=id_of(part), name=name_of(part))
            label = f"{word} {number if section == 'guidance' else reference.name}"
            flow_parts.append(
                FlowPart(label, reference, {it: getattr(part, it) for it in fields}, part.fingerprint(), facts)
            )
    return flow_parts


def find_flow_part(config: FlowConfig, reference: PartReference) -> FlowPart | None:
    named = [entry for entry in config.articles.entries if entry.name == reference.name]
    return next((it for it in flow_parts_of(_with_only(named, config)) if it.reference == reference), None)


def _with_only(articles: Iterable[ArticleEntry], config: FlowConfig) -> FlowConfig:
    return config.model_copy(update={"articles": config.articles.edited(articles)})


def labels_used(transcript: Iterable[TranscriptEntry]) -> list[str]:
    """The procedures, connectors and articles that a conversation really used."""
    labels: list[str] = []
    for entry in transcript:
        if isinstance(entry, ProcedureStart | ProcedureSwitch):
            labels.append(f"procedure {entry.name}")
        elif isinstance(entry, ConnectorCall):
            labels.append(f"connector {entry.name}")
        elif isinstance(entry, Retrieval):
            labels += [f"article {found.name}" for found in entry.articles]
    return list(dict.fromkeys(labels))


def outline(
    config: FlowConfig, topic: str, passages: Iterable[Passage], budget: int, first: Collection[str] = ()
) -> list[tuple[FlowPart, Json]]:
    """Picks the parts nearest to the topic that fit in `budget` characters. They keep the flow's order, for caching.

    `passages` are those that a search for the topic found.
    """
    found: dict[Article, list[str]] = {}
    for passage in passages:
        found.setdefault(passage.article, []).append(passage.text)
    matching = {article.name: "\n".join(texts) for article, texts in found.items()}
    # Of a large help centre, only the articles that could be picked are read.
    listed = enumerate(config.articles.entries)
    near = [it for at, it in listed if at < MOST_PARTS or it.name in matching or f"article {it.name}" in first]
    flow_parts, wanted = flow_parts_of(_with_only(near, config)), _stems(topic)

    def nearness(flow_part: FlowPart) -> tuple[bool, int]:
        if flow_part.reference.section == "articles":
            return flow_part.label in first, len(wanted) if flow_part.reference.name in matching else -1
        return flow_part.label in first, len(wanted & _stems(" ".join([flow_part.label, *flow_part.texts.values()])))

    rows: dict[str, Json] = {}
    limit = budget // 2
    for flow_part in sorted(flow_parts, key=nearness, reverse=True):
        row = flow_part.row(limit)
        if len(flow_part.texts.get("body", "")) > limit and flow_part.reference.name in matching:
            row["body"] = matching[flow_part.reference.name][:limit]
        if (size := len(as_text(row))) <= budget and len(rows) < MOST_PARTS:
            budget -= size
            rows[flow_part.label] = row
    return [(flow_part, rows[flow_part.label]) for flow_part in flow_parts if flow_part.label in rows]


def _stems(text: str) -> set[str]:
    return {min(stems) for word in set(words(text)) if (stems := search_terms(word))}


class FlowEdit(FrozenModel):
    part: PartReference
    # The part's fingerprint when the change was written. Empty for a new rule or article.
    based_on: str = ""
    field: str = ""
    old: str = ""
    new: str

    @classmethod
    def to(cls, flow_part: FlowPart, old: str, new: str) -> "FlowEdit":
        """Replaces `old`, which must be in the part exactly once. Without it, `new` is added at the end."""
        field, text = list(flow_part.texts.items())[-1]
        edited = f"{text.rstrip()}\n{new}".strip()
        if old:
            # Models change the whitespace of text that they copy.
            pattern = re.compile(r"\s+".join(map(re.escape, old.split())))
            places = [(name, found) for name, it in flow_part.texts.items() for found in pattern.finditer(it)]
            if len(places) != 1:
                raise UserError(
                    stored(
                        "fix.text_not_unique", "The text to replace must be in that part exactly once, word for word."
                    )
                )
            field, found = places[0]
            text = flow_part.texts[field]
            edited = text[: found.start()] + new + text[found.end() :]
        if edited.split() == text.split():
            raise UserError(stored("fix.no_change", "That changes nothing."))
        return cls(part=flow_part.reference, based_on=flow_part.fingerprint, field=field, old=text, new=edited)

    def applied_to(self, config: FlowConfig) -> FlowConfig:
        section = self.part.section
        if config.external:
            raise UserError(
                stored(
                    "fix.external_agent",
                    "This agent runs elsewhere, so Evalsite can neither change it nor try a change on it.",
                )
            )
        if not self.based_on:
            return self._added_to(config)
        flow_part = find_flow_part(config, self.part)
        if flow_part is None or flow_part.fingerprint != self.based_on:
            reason = stored(
                "fix.part_changed",
                "%(part)s has changed since this fix was written. Ask for a new one.",
                part=self.part.title,
            )
            raise UserError(reason)
        if part := None if section == "instructions" else find_part(config, section, self.part.part_id):
            return with_part(config, section, part, part.changed(**{self.field: self.new}))
        return config.changed(instructions=self.new)

    def _added_to(self, config: FlowConfig) -> FlowConfig:
        is_rule = self.part.section == "guidance"
        taken = [rule.text for rule in config.guidance] if is_rule else [it.name for it in config.articles.entries]
        if name_key(self.part.name) in map(name_key, taken):
            raise UserError(stored("fix.part_exists", "%(part)s is in the draft already.", part=self.part.title))
        part = Guidance(text=self.new) if is_rule else Article(title=self.part.name, body=self.new)
        return with_part(config, self.part.section, None, part)

    def is_in(self, config: FlowConfig) -> bool:
        """Whether `config` has this edit. An article or procedure that was edited further still counts."""
        if self.part.section == "guidance":
            return any(rule.text == self.new.strip() for rule in config.guidance)
        if not self.based_on:
            return config.articles.entry_named(self.part.name) is not None
        flow_part = find_flow_part(config, self.part)
        return flow_part is not None and flow_part.texts[self.field] != self.old

    @property
    def diff(self) -> list[Span]:
        return spans_between(self.old, self.new)
