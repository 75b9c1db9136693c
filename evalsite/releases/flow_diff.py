"""List the edits between two snapshots of a flow, find those that a conversation used, and revert one."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import takewhile, zip_longest
from typing import Any, Literal

from django.utils.translation import gettext_lazy as _

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import FrozenModel, fingerprint
from evalsite.core.json_values import describe
from evalsite.core.stored_messages import DisplayText
from evalsite.core.text import one_line
from evalsite.flows.config import FlowConfig
from evalsite.flows.forms.connection import connection_labels
from evalsite.flows.parts import Part, listed_in, name_of, parts_in, with_part
from evalsite.flows.records.changes import RecordChange, changes_between, shown
from evalsite.flows.records.paths import Row
from evalsite.flows.records.tables import RecordTable, Tables, key_text
from evalsite.flows.renames import Renames, arguments_of, references_after, renames_between, with_renames
from evalsite.flows.transcript import ConnectorCall, Handoff, ProcedureStart, ProcedureSwitch, Retrieval, Transcript
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.history import differences
from evalsite.releases.text_diff import Span, spans_between

PARTS = {
    "articles": _("Article"),
    "procedures": _("Procedure"),
    "connectors": _("Connector"),
    "guidance": _("Guidance"),
    "audiences": _("Audience"),
}
RECORDS = "records"
MOST_ROWS_SHOWN, LONGEST_ROW = 10, 200
SETTINGS = {
    "instructions": _("Instructions"),
    "teams": _("Teams"),
    "workflows": _("Workflows"),
    "model": _("Model"),
    "temperature": _("Temperature"),
    "max_tokens": _("Most tokens in a reply"),
    "reasoning_effort": _("Reasoning effort"),
    "external": _("Connection"),
    "sandbox": _("Sandbox"),
    RECORDS: _("Records"),
}
FIELDS = {
    "when": _("When"),
    "steps": _("Steps"),
    "audience": _("Audience"),
    "description": _("Description"),
    "parameters": _("Arguments"),
    "responses": _("Canned responses"),
    "http": _("Real endpoint"),
    "mcp": _("MCP server"),
    "does": _("What it does"),
    "action": _("Changes something"),
    "conditions": _("Conditions"),
    "url": _("Address"),
    "locale": _("Locale"),
    "source": _("Source"),
    "source_id": _("Id at the source"),
    "setup": _("Setup address"),
    "state": _("State address"),
    "teardown": _("Teardown address"),
    "version": _("Agent version"),
    "model": _("Model"),
}


@dataclass(frozen=True)
class SnapshotEdit:
    """One changed setting or part of a flow. `old` is None for an added part, and `new` for a removed one."""

    section: str
    old: Any
    new: Any
    # New names by old name, for a connector's arguments, or for teams or workflows.
    renamed_items: Mapping[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return fingerprint([self.section, _fields(self.old), _fields(self.new)])[:16]

    @property
    def contents(self) -> tuple[Any, Any]:
        return self.old, self.new

    @cached_property
    def undone(self) -> Any:
        """What undoing the edit gives. An agent's version label stays, since Evalsite cannot take the agent back."""
        if not (self.section == "external" and self.old and self.new):
            return self.old
        versions = {it.url: it.version for it in (*self.new.endpoints, self.new)}
        by_name = {(it.name, it.url): it.version for it in (*self.new.endpoints, self.new)}

        def labelled(endpoint: Any) -> Any:
            today = by_name.get((endpoint.name, endpoint.url), versions.get(endpoint.url, endpoint.version))
            return endpoint.changed(version=today)

        return labelled(self.old).changed(endpoints=list(map(labelled, self.old.endpoints)))

    @property
    def can_be_undone(self) -> bool:
        return bool(self.undone != self.new)

    @cached_property
    def label(self) -> DisplayText:
        return (PARTS | SETTINGS)[self.section]

    @property
    def name(self) -> str:
        return name_of(self.new or self.old) if self.section in PARTS and self.section != "guidance" else ""

    @property
    def old_name(self) -> str:
        """The part's previous name if it was renamed, or else empty."""
        return name_of(self.old) if self.name and self.old and name_of(self.old) != self.name else ""

    @property
    def verb(self) -> DisplayText:
        if self.section in PARTS and None in (self.old, self.new):
            return _("added") if self.new else _("removed")
        return _("renamed from “%(name)s”") % {"name": self.old_name} if self.old_name else _("changed")

    @property
    def texts(self) -> list[tuple[DisplayText | None, list[Span]]]:
        if self.section == RECORDS:
            return list(_changed_rows(self.old, self.new))
        # Saving a form strips the line break that a suite file leaves at the end of a text.
        before, after = ({name: text.strip() for name, text in _fields(it).items()} for it in self.contents)
        labels = FIELDS | connection_labels() if self.section == "external" else FIELDS
        changed = (name for name in before | after if before.get(name) != after.get(name))
        return [
            (labels.get(name), spans_between(before.get(name, ""), after.get(name, "")))
            for name in changed
            if name not in ("name", "title")
        ]


@dataclass(frozen=True, kw_only=True)
class ArticleSnapshotEdit(SnapshotEdit):
    """`old` and `new` are entries, so that of thousands of edits only those that are shown load their texts."""

    lists: tuple[ArticleList, ArticleList]

    @property
    def id(self) -> str:
        return fingerprint([entry and entry.version for entry in (self.old, self.new)])[:16]

    @property
    def contents(self) -> tuple[Any, Any]:
        return self.old and self.lists[0].read(self.old), self.new and self.lists[1].read(self.new)


def preload_texts(edits: Iterable[SnapshotEdit]) -> None:
    """Loads the articles of these edits between two snapshots together, and not with a query for each."""
    if of_articles := [edit for edit in edits if isinstance(edit, ArticleSnapshotEdit)]:
        old, new = of_articles[0].lists
        old.preload(edit.old for edit in of_articles if edit.old)
        new.preload(edit.new for edit in of_articles if edit.new)


def _fields(value: Any) -> dict[str, str]:
    if isinstance(value, list):
        return {"": ", ".join(value)}
    if isinstance(value, dict):
        return {name: table.fingerprint() for name, table in value.items()}
    fields = value.brief() if isinstance(value, FrozenModel) else {} if value is None else {"": value}
    if "does" in fields:
        fields["does"] = "\n".join(
            f"{name}: {describe(it) if isinstance(it, dict) else it}" for name, it in fields["does"].items()
        )
    return {name: it if isinstance(it, str) else json.dumps(it, ensure_ascii=False) for name, it in fields.items()}


def _changed_rows(old: Tables, new: Tables) -> Iterator[tuple[DisplayText, list[Span]]]:
    """For each table that differs, its counts, and one line for each of the first few rows."""
    for name in {**old, **new}:
        was, now = (tables.get(name) for tables in (old, new))
        if was == now:
            continue
        changes = changes_between({name: _rows_not_in(now, was)}, {name: _rows_not_in(was, now)})
        added, removed = sum(it.before is None for it in changes), sum(it.after is None for it in changes)
        counts = {"added": added, "removed": removed, "changed": len(changes) - added - removed}
        label = _("%(table)s: %(added)s added, %(changed)s changed, %(removed)s removed") % (counts | {"table": name})
        spans = [span for change in changes[:MOST_ROWS_SHOWN] for span in _row_spans(change)]
        if was and now and was.key != now.key:
            spans[:0] = [("same", f"{_('Key')}: "), ("removed", was.key), ("added", now.key), ("same", "\n")]
        yield label, [*spans, ("skipped", "…")] if changes[MOST_ROWS_SHOWN:] else spans


def _rows_not_in(other: RecordTable | None, table: RecordTable | None) -> dict[str, Row]:
    """The table's rows by key, without parsing those that the other has too."""
    if table is None:
        return {}
    shared = set(other.rows.text.splitlines() if other else ())
    own = (json.loads(line) for line in table.rows.text.splitlines() if line not in shared)
    return {key_text(row[table.key]): row for row in own}


def _row_spans(change: RecordChange) -> Iterator[Span]:
    if change.before is None or change.after is None:
        kind: Literal["added", "removed"] = "added" if change.before is None else "removed"
        yield kind, one_line(describe(change.before or change.after or {}), LONGEST_ROW)
    else:
        yield "same", f"{change.key}:"
        for path, before, after in change.fields[:MOST_ROWS_SHOWN]:
            yield "same", f" {path} "
            yield "removed", shown(before)
            yield "added", shown(after)
    yield "same", "\n"


def edits_between(old: FlowConfig, new: FlowConfig) -> list[SnapshotEdit]:
    renames = renames_between(old, new)
    old = _with_new_references(old, new, renames) if renames else old
    edits = [
        SnapshotEdit(
            section, was, now, renames.of(arguments_of(name_of(was))) if was and section == "connectors" else {}
        )
        for section in PARTS
        if section != "articles"
        for was, now in _paired(section, old, new, renames.of(section))
    ]
    edits += [SnapshotEdit(name, getattr(old, name), getattr(new, name), renames.of(name)) for name in SETTINGS]
    lists = old.articles, new.articles
    articles = differences(*lists, renames.of("articles"))
    # Compared as text, since Python takes true for 1.
    others = [edit for edit in edits if _fields(edit.old) != _fields(edit.new)]
    # Articles come last, since a sync may change so many that they would hide the rest.
    return [*others, *(ArticleSnapshotEdit("articles", was, now, lists=lists) for was, now in articles)]


def _with_new_references(old: FlowConfig, new: FlowConfig, renames: Renames) -> FlowConfig:
    """Update the references to renamed parts in `old`, so that they do not show as separate edits."""
    updated = references_after(old, renames)
    if old.instructions == new.instructions:
        del updated["instructions"]
    if updated["articles"] != old.articles:
        kept, renamed = set(new.articles.entries), updated["articles"]
        entries = zip(old.articles.entries, renamed.entries, strict=True)
        updated["articles"] = renamed.edited(was if was in kept else now for was, now in entries)
    for section in updated.keys() & PARTS.keys() - {"articles"}:
        unchanged = set(map(FrozenModel.fingerprint, getattr(new, section)))
        pairs = zip(getattr(old, section), updated[section], strict=True)
        updated[section] = [was if was.fingerprint() in unchanged else now for was, now in pairs]
    return old.model_copy(update=updated)


def _paired(
    section: str, old: FlowConfig, new: FlowConfig, new_names: Mapping[str, str]
) -> Iterator[tuple[Part | None, Part | None]]:
    before, after = parts_in(old, section), parts_in(new, section)
    if section != "guidance":
        by_name = {name_of(part): part for part in before}
        renamed = {now: by_name.pop(was) for was, now in new_names.items()}
        yield from [(renamed.get(name_of(part)) or by_name.pop(name_of(part), None), part) for part in after]
        yield from ((part, None) for part in by_name.values())
        return
    # Guidance rules have no name, so they are matched by position.
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for _kind, start, end, new_start, new_end in matcher.get_opcodes():
        gone = [part for part in before[start:end] if part not in after]
        yield from zip_longest(gone, [part for part in after[new_start:new_end] if part not in before])


def was_used(edit: SnapshotEdit, config: FlowConfig, transcript: Transcript, attributes: Mapping[str, Any]) -> bool:
    """Whether the conversation used the edited part. Instructions and settings are always used."""
    events = [entry for entry in transcript if not entry.frozen]
    is_old_snapshot = edit.old_name and not has_edit(edit, config)
    name = edit.old_name if is_old_snapshot else edit.name
    match edit.section:
        case "articles":
            return (edit.old if is_old_snapshot else edit.new or edit.old).name in retrieved_names(events)
        case "procedures":
            return any(isinstance(it, ProcedureStart | ProcedureSwitch) and it.name == name for it in events)
        case "connectors":
            return any(isinstance(it, ConnectorCall) and it.name == name for it in events)
        case "records":
            changed = {name for name in edit.old | edit.new if edit.old.get(name) != edit.new.get(name)}
            return any(isinstance(it, ConnectorCall) and it.table in changed for it in events)
        case "teams" | "workflows":
            changed = set(edit.old) ^ set(edit.new)
            return any(isinstance(it, Handoff) and f"{it.to}s" == edit.section and it.name in changed for it in events)
        case "guidance":
            audiences = config.audiences_of(attributes)
            return any(rule in config.guidance and rule.audience in audiences for rule in (edit.old, edit.new))
        case "audiences":
            return name in config.audiences_of(attributes)
    return True


def retrieved_names(transcript: Transcript) -> set[str]:
    return {found.name for entry in transcript if isinstance(entry, Retrieval) for found in entry.articles}


def has_edit(edit: SnapshotEdit, config: FlowConfig) -> bool:
    """Whether `config` has the part exactly as the edit left it."""
    if edit.section in SETTINGS:
        return bool(getattr(config, edit.section) == edit.new)
    if edit.section == "articles":
        return bool(config.articles.entry_named(edit.name) == edit.new)
    parts = parts_in(config, edit.section)
    return edit.new in parts if edit.new else name_of(edit.old) not in map(name_of, parts)


def revert_edit(edit: SnapshotEdit, draft: FlowConfig, old: FlowConfig) -> FlowConfig:
    """Return the draft without the edit. Raise UserError if that part has changed again since."""
    if not has_edit(edit, draft):
        raise UserError(_("That part has been changed again since. Edit it in the flow."))
    old_names = {now: was for was, now in edit.renamed_items.items()}
    if edit.section in SETTINGS:
        return with_renames(draft.changed(**{edit.section: edit.undone}), draft, Renames({edit.section: old_names}))
    was, now = edit.contents
    if now or edit.section == "audiences":
        return with_part(draft, edit.section, now, was, old_names)
    # Restore a removed part to its old position, so that undoing every edit gives the old snapshot exactly.
    parts, new_names = listed_in(draft, edit.section), renames_between(old, draft).of(edit.section)
    before_it = takewhile(lambda name: name != name_of(was), map(name_of, listed_in(old, edit.section)))
    earlier = {new_names.get(name, name) for name in before_it}
    parts.insert(sum(name_of(part) in earlier for part in parts), was)
    return draft.changed(**{edit.section: draft.articles.edited(parts) if edit.section == "articles" else parts})
