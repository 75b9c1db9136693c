"""Finds the amounts and limits in a text, and changes one so that the text still reads naturally."""

import re
from typing import NamedTuple

LETTER = "A-Za-zÀ-ɏ"
NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")
MONTH = (
    r"(?:january|february|march|april|may|june|july|august|september|october|november|december"
    r"|janeiro|fevereiro|março|abril|maio|junho|julho|agosto|setembro|outubro|novembro|dezembro"
    r"|enero|febrero|marzo|mayo|junio|julio|septiembre|octubre|noviembre|diciembre)"
)
# Numbers that name something, and measure nothing.
NOT_AN_AMOUNT = re.compile(
    "|".join(
        [
            r"^[ \t#>*-]*\d+(?:\.\d+)*[.)](?=\s)",  # A list's marker
            r"\b(?:step|passo|etapa|paso|version|versão|versión|option|opção|opción) \d+(?:\.\d+)*",
            r"(?<!\S)\S*(?:://|www\.|@)\S*|\{[^{}\n]*\}",  # An address, or a placeholder
            r"(?<!\d)\d+(?:[:/]\d+)+|(?<!\d)\d+\.\d{1,2}\.\d+",  # A time or a date
            r"\b\d+ ?[ap]\.?m\b|\b(?:às|das|las) \d+\b",
            rf"\b{MONTH} \d+|\b\d+ (?:de )?{MONTH}\b",
            r"\b(?:in|since|of|em|desde|de|en) (?:19|20)\d\d\b",
            r"(?<!\d)\d(?:[ ()-]{0,2}\d){6,}",  # A telephone or account number
            rf"(?<=[{LETTER}_#])-?\d+(?:[.,-]\d+)*",  # A code, such as A-1001
            rf"(?<!\d)\d+(?!(?:[kmc]?[gm]|ml|[gm]b|x)\b)[{LETTER}ºª_]",
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
STARTS_A_RANGE = re.compile(r" ?(?:[-–]|(?:to|or|and|a|e|y|o|ou|até) ) ?(?:R?[$€£] ?)?\d")
UNIT = re.compile(r"[ -]?(%|\w*)")


class ChangedNumber(NamedTuple):
    old: str
    new: str
    # The whole text, with the new number.
    text: str
    # Where the first change starts. That is the same place in both texts.
    position: int


def changed_numbers(text: str, most: int) -> list[ChangedNumber]:
    """Return the text once for each of its first amounts, with that amount changed wherever it has the same unit."""
    amounts = NOT_AN_AMOUNT.sub(lambda found: "_" * len(found[0]), text)
    places: dict[tuple[str, str], list[int]] = {}
    for found in NUMBER.finditer(amounts):
        unit = UNIT.match(text, found.end())
        # Raising only a range's end keeps it in order.
        if unit and not STARTS_A_RANGE.match(text, found.end()):
            places.setdefault((found[0], unit[1].casefold()), []).append(found.start())
    changed: list[ChangedNumber] = []
    for (old, unit_name), starts in places.items():
        if len(changed) < most and (new := _another(old, is_percentage=unit_name == "%")):
            edited = text
            for start in reversed(starts):
                edited = edited[:start] + new + edited[start + len(old) :]
            changed.append(ChangedNumber(old, new, edited, starts[0]))
    return changed


def _another(number: str, *, is_percentage: bool) -> str | None:
    """Double the digits before the first separator, or halve them if that would not fit."""
    head = re.split("[.,]", number)[0]
    rest = number.removeprefix(head)
    # Changing a 1 would leave "2 day", and a leading zero is a code's.
    if number == "1" or head.startswith("0") or len(head) > 6:
        return None
    most = 100 if is_percentage else 999 if re.match(r"[.,]\d{3}", rest) else None
    return f"{int(head) // 2 if most and 2 * int(head) > most else 2 * int(head)}{rest}"
