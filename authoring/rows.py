"""A simulation as the cells of one row, and back.

What the plain columns cannot hold travels as the whole simulation in a cell of details. The plain cells are laid over
that, so that a row which nobody touched comes back the same, and an edit to a cell wins.
"""

import json
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from authoring.columns import CHECK_COLUMNS, LABELS, USUAL, heading_for
from flows.config import FlowConfig
from inbox.importers.vocabulary import key
from records.phrases import Refusal
from records.phrases import phrase as _
from records.problems import problems_in
from records.spreadsheets import LONGEST_CELL, as_read
from records.text import name_key, one_line
from records.values import parse_json
from simulations.scenario import Check, Scenario

# By column, its filled cells from left to right.
Cells = Mapping[str, Sequence[str]]

DETAILS_FORMAT = 1
KIND_OF = {"reply_check": "reply", "never": "reply"}
_HANDOFFS = {
    "none": "none, no, no handoff, never, false, 0, n, nao, nenhum, nenhuma, nunca, falso, ninguno, ninguna",
    "team": """team, teammate, human, person, yes, y, true, 1, x, sim, s, equipe, equipa, time, humano, atendente,
        verdadeiro, si, equipo, persona, verdadero""",
    "workflow": "workflow, fluxo, fluxo de trabalho, flujo, flujo de trabajo",
    "any": "any, not checked, qualquer, indiferente, cualquiera",
}
HANDOFFS = {key(word) or word.strip(): kind for kind, listed in _HANDOFFS.items() for word in listed.split(",")}
# In JSON these can be spelled so that no spreadsheet, and no guard against formulas, changes them.
FRAGILE = re.compile("[\ufeff\ufffe\uffff]|;(?=['=+\\-@])")


def table_of(scenarios: Sequence[Scenario]) -> Iterator[list[str]]:
    """The headings, then a row for each."""
    rows = [_cells_and_details(scenario) for scenario in scenarios]
    most = {column: max((len(row.get(column, ())) for row in rows), default=0) for column in LABELS}
    places = [(column, 0) for column in USUAL]
    places += [(column, place) for column in LABELS for place in range(column in USUAL, most[column])]
    yield [heading_for(column, place + 1) for column, place in places]
    for row in rows:
        yield ["".join(row.get(column, ())[place : place + 1]) for column, place in places]


def fits_a_workbook(row: Sequence[str]) -> bool:
    # An underscore may be written as an escape of seven characters.
    return all(len(cell.encode("utf-16-le")) // 2 + 6 * cell.count("_x") <= LONGEST_CELL for cell in row)


def scenario_of(cells: Cells, config: FlowConfig) -> Scenario:
    """Raises a Refusal that names the cause."""
    base = _details(cells["details"][0]) if cells.get("details") else None
    fields: dict[str, Any] = base.brief() if base else {}
    before = _cells(base) if base else {}
    for column in ("title", "follow_up", "handoff"):
        if column in cells and list(cells[column]) != before.get(column, []):
            text = "".join(cells[column])
            fields |= _handoff(text, config) if column == "handoff" else {column: text}
    if "message" in cells and list(cells["message"]) != before.get("message"):
        fields["says"] = list(cells["message"])
    fields["checks"] = list(_checks(cells, base.checks if base else []))
    try:
        return Scenario.model_validate(fields)
    except ValidationError as error:
        problem = problems_in(error)[0]
        place = "message" if problem.path[:1] == ("says",) else problem.path[-1] if problem.path else None
        raise Refusal(_("%(place)s: %(cause)s", place=place, cause=problem.cause) if place else problem.cause) from None


def _cells(scenario: Scenario) -> dict[str, list[str]]:
    handoff = ": ".join(filter(None, [scenario.handoff, scenario.handoff_to]))
    texts = {"title": [scenario.title], "message": scenario.says, "follow_up": [scenario.follow_up]}
    texts |= {"handoff": [handoff], **{column: [] for column in CHECK_COLUMNS}}
    for check in scenario.checks:
        if column := _column_of(check):
            texts[column].append(_cell_of(check))
    return {column: [cell for cell in map(as_read, listed) if cell] for column, listed in texts.items()}


def _cells_and_details(scenario: Scenario) -> Cells:
    cells = _cells(scenario)
    try:
        if scenario_of(cells, FlowConfig()) == scenario:
            return cells
    except Refusal:
        pass  # As with a replay, whose customer speaks only in its history.
    details = json.dumps({"format": DETAILS_FORMAT, **scenario.brief()}, ensure_ascii=False)
    return cells | {"details": [FRAGILE.sub(lambda found: f"\\u{ord(found[0]):04x}", details)]}


def _details(text: str) -> Scenario:
    try:
        written = parse_json(text)
        if isinstance(written, dict) and written.pop("format", None) == DETAILS_FORMAT:
            return Scenario.model_validate(written)
    except ValueError:
        pass
    raise Refusal(_("Its details are not as an export wrote them. Export it again, or empty that cell."))


def _column_of(check: Check) -> str | None:
    if check.switch or (check.never and not check.reply) or not _cell_of(check):
        return None
    return "never" if check.never else "reply_check" if check.reply else check.kind


def _cell_of(check: Check) -> str:
    return as_read(getattr(check, check.kind))


def _checks(cells: Cells, known: Sequence[Check]) -> Iterator[Check | dict[str, Any]]:
    """The known checks that are still in their column, in their order, and then the new ones."""
    left = {column: deque(cells[column]) for column in CHECK_COLUMNS if column in cells}
    for check in known:
        if (column := _column_of(check)) not in left:
            yield check
        elif _cell_of(check) in left[column]:
            left[column].remove(_cell_of(check))
            yield check
    for column, texts in left.items():
        yield from ({KIND_OF.get(column, column): text, "never": column == "never"} for text in texts)


def _handoff(text: str, config: FlowConfig) -> dict[str, str | None]:
    word, _colon, name = (part.strip() for part in text.partition(":"))
    kind = HANDOFFS.get(key(word) or word.lower())
    if not text or kind:
        return {"handoff": kind, "handoff_to": name or None}
    for kind, names in (("team", config.teams), ("workflow", config.workflows)):
        if found := next((name for name in names if name_key(name) == name_key(text)), None):
            return {"handoff": kind, "handoff_to": found}
    raise Refusal(
        _(
            "The handoff “%(text)s” is not known. Write none, team, workflow or any, "
            "or the name of one of the flow's teams or workflows.",
            text=one_line(text, 60),
        )
    )
