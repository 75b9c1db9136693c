"""Reads YAML and JSON within size limits, keeping text as it was typed, and writes YAML."""

import json
import re
import uuid
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from evalsite.core.errors import UserError
from evalsite.core.files.encodings import detect_encoding
from evalsite.core.files.pasted_yaml import possible_causes, without_fence
from evalsite.core.json_values import LITERAL, MAX_DEPTH, Unquoted
from evalsite.core.stored_messages import DisplayText
from evalsite.core.translation import gettext_lazy as _
from evalsite.core.validation_errors import Path, problems_in

MAX_MEGABYTES = 20
MAX_BYTES = MAX_MEGABYTES * 1024 * 1024
# Room for the largest help centre that a sync or an upload gives.
MEGABYTES_WITH_ARTICLES = 150
MAX_VALUES = 500_000
# A table of test records is mostly short values. Those written out under this key have an allowance of their own.
ROWS, MAX_VALUES_IN_ROWS = "rows", 3_000_000
MAX_PROBLEMS_SHOWN = 20
# JSON allows these in a string. YAML refuses them, or takes them for line breaks.
UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")

R = TypeVar("R", bound=BaseModel)


class _Mapping(dict[str, Any]):
    """Remembers each key's line, for error messages."""

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class _ErrorAtLine(UserError):
    def __init__(self, line: int, reason: DisplayText) -> None:
        super().__init__(reason)
        self.line = line


def too_large(megabytes: int = MAX_MEGABYTES) -> UserError:
    return UserError(_("The file is larger than %(limit)s MB.") % {"limit": megabytes})


def refuse_if_too_large(data: bytes, megabytes: int = MAX_MEGABYTES) -> None:
    if len(data) > megabytes * 2**20:
        raise too_large(megabytes)


def decode(data: bytes, megabytes: int = MAX_MEGABYTES) -> str:
    refuse_if_too_large(data, megabytes)
    if (encoding := detect_encoding(data)) is None:
        raise UserError(_("The file is not text. Save it as UTF-8."))
    return data.decode(encoding)


def read_as_model(kind: type[R], text: str) -> R:
    """Parse and validate a document. Raises UserError with the line, path and cause of each problem."""
    text = without_fence(text)
    try:
        return _validated(kind, text)
    except UserError as error:
        # Inside a value, a tab or a no-break space is only text. It is the cause if the error goes away without it.
        for line, cause, mended in possible_causes(text, near=getattr(error, "line", 1)):
            if _error_in(kind, mended) != str(error):
                raise _at_line(line, cause) from None
        raise


def _error_in(kind: type[BaseModel], text: str) -> str:
    try:
        _validated(kind, text)
    except UserError as error:
        return str(error)
    return ""


def _validated(kind: type[R], text: str) -> R:
    document = parse(text)
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        problems = problems_in(error)
    located = [(_line_of(problem.path, document), str(problem)) for problem in problems[:MAX_PROBLEMS_SHOWN]]
    lines = [str(_at_line(line, problem)) if line else problem for line, problem in located]
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append(str(_("Further problems: %(count)s.") % {"count": len(problems) - MAX_PROBLEMS_SHOWN}))
    raise _ErrorAtLine(located[0][0] or 1, "\n".join(lines))


def parse(text: str) -> Any:
    if not text.lstrip().startswith("{"):
        return _parse_yaml(text)
    try:
        return _parse_json(text)
    except json.JSONDecodeError as error:
        # YAML may open with a brace too, but then its first key is rarely quoted.
        if not text.lstrip()[1:].lstrip().startswith('"'):
            return _parse_yaml(text)
        raise _at_line(error.lineno, _("This is not valid JSON: %(cause)s.") % {"cause": error.msg}) from None


def _line_of(path: Path, node: Any) -> int | None:
    line = None
    for step in path:
        if isinstance(node, _Mapping) and step in node:
            line, node = node.lines.get(str(step), line), node[str(step)]
        elif isinstance(node, list) and isinstance(step, int) and step < len(node):
            node = node[step]
            line = min(node.lines.values(), default=line) if isinstance(node, _Mapping) else line
    return line


def _at_line(line: int, cause: DisplayText) -> UserError:
    return _ErrorAtLine(line, _("Line %(line)s: %(cause)s") % {"line": line, "cause": cause})


def _repeated(key: str) -> DisplayText:
    return _("The key “%(key)s” appears twice.") % {"key": ascii(key)[1:-1] if not key.isprintable() else key}


TOO_DEEP = _("The file is nested more than %(limit)s levels deep.") % {"limit": MAX_DEPTH}
TOO_MANY = _("The file holds more than %(limit)s values.") % {"limit": MAX_VALUES}
TOO_MANY_IN_ROWS = _("The file's records hold more than %(limit)s values.") % {"limit": MAX_VALUES_IN_ROWS}
TOO_ALIASED = _("With its aliases written out, the file would be larger than %(limit)s MB.") % {"limit": MAX_MEGABYTES}


def _parse_json(text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise UserError(_repeated(key))
            mapping[key] = value
        return mapping

    try:
        document = json.loads(
            text, object_pairs_hook=unique, parse_int=Unquoted, parse_float=Unquoted, parse_constant=Unquoted
        )
    except RecursionError:
        raise UserError(TOO_DEEP) from None
    level, rows_level, values, values_in_rows = [document], list[Any](), 0, 0
    for _depth in range(MAX_DEPTH + 1):
        tables = [node[ROWS] for node in level if isinstance(node, dict) and ROWS in node]
        level, rows_level = _children(level, besides=ROWS), _children(rows_level) + tables
        values, values_in_rows = values + len(level), values_in_rows + len(rows_level)
        if values > MAX_VALUES or values_in_rows > MAX_VALUES_IN_ROWS:
            raise UserError(TOO_MANY if values > MAX_VALUES else TOO_MANY_IN_ROWS)
    if level or rows_level:
        raise UserError(TOO_DEEP)
    return document


def _children(nodes: list[Any], besides: str | None = None) -> list[Any]:
    children = [item for node in nodes if isinstance(node, list) for item in node]
    return children + [item for node in nodes if isinstance(node, dict) for key, item in node.items() if key != besides]


@dataclass
class _Anchor:
    value: Any
    values: int
    characters: int
    height: int


class _YamlReader:
    """Builds values from the parser's events, so that a file past a limit is refused before it is all loaded."""

    def __init__(self, text: str) -> None:
        self.events = yaml.parse(text, Loader=yaml.CBaseLoader)
        self.anchors: dict[str, _Anchor] = {}
        self.values = self.characters = self.deepest = self.values_in_rows = 0
        self.is_in_rows, self.most_characters = False, max(MAX_BYTES, len(text))

    def document(self) -> Any:
        roots = (self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent))
        filled = [root for root in roots if root is not None]
        if len(filled) != 1:
            raise UserError(_("The file holds several documents. Keep one.") if filled else _("The file is empty."))
        return filled[0]

    def node(self, event: Any, depth: int) -> Any:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            name = event.anchor or ""
            if (anchor := self.anchors.get(name)) is None:
                raise _at_line(line, _("The alias *%(name)s refers to nothing before it.") % {"name": name})
            self.count_against_limits(line, anchor.values, anchor.characters, depth + anchor.height, TOO_ALIASED)
            return anchor.value
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise _at_line(line, _("YAML tags are not read. Put text that starts with ! in quotes."))
        values, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = depth
        self.values_in_rows += self.is_in_rows
        self.count_against_limits(line, 1, len(getattr(event, "value", "")), depth, TOO_MANY)
        value = self.scalar(event) if isinstance(event, yaml.ScalarEvent) else self.collection(event, depth + 1)
        if event.anchor:
            size = (self.values - values, self.characters - characters, self.deepest - depth)
            self.anchors[event.anchor] = _Anchor(value, *size)
        self.deepest = max(self.deepest, deepest)
        return value

    def count_against_limits(self, line: int, values: int, characters: int, depth: int, cause: DisplayText) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise _at_line(line, TOO_DEEP)
        if self.values_in_rows > MAX_VALUES_IN_ROWS:
            raise _at_line(line, TOO_MANY_IN_ROWS)
        if self.values - self.values_in_rows > MAX_VALUES or self.characters > self.most_characters:
            raise _at_line(line, cause)

    def scalar(self, event: yaml.ScalarEvent) -> str | None:
        if event.style or event.tag:
            return event.value
        return None if event.value in ("", "null", "~") else Unquoted(event.value)

    def collection(self, start: Any, depth: int) -> Any:
        children = takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), self.events)
        if isinstance(start, yaml.SequenceStartEvent):
            return [self.node(event, depth) for event in children]
        mapping = _Mapping()
        for event in children:
            self.add_pair(mapping, event, depth)
        return mapping

    def add_pair(self, mapping: _Mapping, event: Any, depth: int) -> None:
        line = event.start_mark.line + 1
        key, was_in_rows = self.node(event, depth), self.is_in_rows
        self.is_in_rows = was_in_rows or key == ROWS
        value, self.is_in_rows = self.node(next(self.events), depth), was_in_rows
        if not isinstance(key, str):
            raise _at_line(line, _("A key must be text. Put text that holds braces or brackets in quotes."))
        if key in mapping.lines:
            raise _at_line(line, _repeated(key))
        merged = value if isinstance(value, list) else [value]
        if key == "<<" and isinstance(key, Unquoted) and all(isinstance(source, dict) for source in merged):
            for source in merged:
                mapping.update({name: item for name, item in source.items() if name not in mapping})
        else:
            mapping[str(key)], mapping.lines[str(key)] = value, line


def _parse_yaml(text: str) -> Any:
    try:
        return _YamlReader(text).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        # The parser reads ahead, so it may meet its own limit before ours.
        if "nesting depth" in (error.problem or ""):
            raise _at_line(line, TOO_DEEP) from None
        raise _at_line(line, _("This is not valid YAML: %(cause)s.") % {"cause": error.problem or ""}) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise _at_line(line, _("This holds a control character. Remove it, or save the file as UTF-8.")) from None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Only double quotes carry Unicode's other line breaks through unchanged.
        exotic = any(line_break in text for line_break in "\x85\u2028\u2029")
        style = '"' if exotic or LITERAL.fullmatch(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _Dumper.represent_text)


class OneItemPerLine(list[Any]):
    """A key's value that `to_yaml` writes with each item as a line of JSON. For many rows that is far faster."""


def to_yaml(data: Any) -> str:
    mark, lists = uuid.uuid4().hex, []

    def represent_as_mark(dumper: _Dumper, items: OneItemPerLine) -> yaml.Node:
        lists.append(items)
        return dumper.represent_text(f"x{mark}") if items else dumper.represent_list([])

    def written_out(found: re.Match[str]) -> str:
        lines = "".join(f"\n{found[1]}- {json.dumps(item, ensure_ascii=False)}" for item in next(filled))
        return found[1] + found[2] + UNSAFE_IN_YAML.sub(lambda it: f"\\u{ord(it[0]):04x}", lines)

    class Dumper(_Dumper):
        """Its representer collects this call's lists."""

    Dumper.add_representer(OneItemPerLine, represent_as_mark)
    text = yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120)
    filled = filter(None, lists)
    return re.sub(rf"^( *)(\w+:) x{mark}$", written_out, text, flags=re.MULTILINE)
