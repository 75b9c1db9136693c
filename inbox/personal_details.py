"""Finding personal details in text. Order numbers, amounts and dates are none."""

import re
from collections.abc import Iterator
from typing import Literal

Kind = Literal["phone", "card", "id", "postal"]

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
CAPITALISED = r"[A-ZÀ-Þ][^\W\d_]+"
INTRODUCTION = re.compile(
    r"(?i:my name is|my name['’]s|meu nome [eé]|me chamo|mi nombre es|me llamo) "
    rf"([^\W\d_]+(?: (?:(?:d[aeo]s?|del|van|von) )?{CAPITALISED}){{0,4}})"
)

LABELS: dict[Kind, str] = {
    "phone": r"phone|telephone|mobile|cell|tel|telefone|tel[eé]fono|celular|m[oó]vil|whats ?app|call me",
    "card": r"card|cart[aã]o|tarjeta",
    "id": r"cpf|cnpj|rg|dni|nif|nie|ssn|social security|curp|rut|c[eé]dula|national id|pass?a?porte?",
    "postal": r"zip|zip ?code|post ?code|postal|cep|cp",
}
LABEL = re.compile(
    r"(?<![^\W_])(?:" + "|".join(f"(?P<{kind}>{names})" for kind, names in LABELS.items()) + r")(?![^\W_])",
    re.IGNORECASE,
)
NUMBER = re.compile(r"(?<![\w$€£#-])[A-Z]{0,2}\d(?:[ .()/-]{0,2}\d){4,22}(?!\w)")
DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.-]\d\d?[/.-](\d\d){1,2}")
# How far after its label a number may stand.
REACH = 25

SHAPES: dict[Kind, list[str]] = {
    "card": [r"\d{4}([ .-]\d{4}){3}", r"3\d{3}[ -]\d{6}[ -]\d{4,5}"],
    "id": [
        r"\d{3}\.\d{3}\.\d{3}[-.]\d\d|\d{9}-\d\d",  # CPF
        r"[\dA-Z]{2}\.[\dA-Z]{3}\.[\dA-Z]{3}/[\dA-Z]{4}-\d\d",  # CNPJ
        r"\d{3}-\d\d-\d{4}",  # US Social Security
        r"(\d|[XYZ]-?)\d{7}-?[A-Z]",  # DNI and NIE
        r"\d\d?\.\d{3}\.\d{3}-[\dKXkx]",  # RG and RUT
        r"[A-Z]{4}\d{6}[HM][A-Z]{5}[\dA-Z]\d",  # CURP
    ],
    "phone": [
        r"\+\d([ .()-]{0,2}\d){7,14}",
        r"\(\d{2,4}\) ?(9 )?\d{3,5}[ .-]?\d{4}",
        r"\d{3}[ .-]\d{3}[ .-]\d{4}|\d{3} \d{3} \d{3}|\d{3}( \d\d){3}",
        r"\d\d[ -](9 ?)?\d{4}[ -]?\d{4}|9\d{4}[ -]\d{4}|(55)?[1-9]{2}9\d{8}",
        r"0\d{2,4} \d{3,4} ?\d{3,4}",
    ],
    "postal": [
        r"\d{5}-\d{3,4}|\d\d\.\d{3}-\d{3}|\d{4}-\d{3}",
        r"(?<=, [A-Z]{2} )\d{5}|(?<=, [A-Z]{2}, )\d{5}",
        r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d",
    ],
}
SHAPED = {kind: re.compile(rf"(?<![\w#-])(?:{'|'.join(shapes)})(?!\w|-\d)") for kind, shapes in SHAPES.items()}
BARE = re.compile(r"(?<![\w#-])[0-9]{11,19}(?!\w)")


def numbers_in(text: str, question: str = "") -> Iterator[tuple[Kind, str]]:
    """By their check digits, their shape, or the label before them. A short answer's label is in the `question`."""
    for digits in BARE.findall(text):
        if _is_cpf_or_cnpj(digits):
            yield "id", digits
        elif len(digits) >= 13 and _passes_luhn(digits):
            yield "card", digits
    for kind, pattern in SHAPED.items():
        yield from ((kind, found[0]) for found in pattern.finditer(text))
    labels = [(label, text[label.end() : label.end() + 4 * REACH]) for label in LABEL.finditer(text)]
    labels += [(label, text) for label in LABEL.finditer(question)] if len(text) < 2 * REACH else []
    for label, rest in labels:
        if (number := NUMBER.search(rest)) and number.start() <= REACH and not DATE.match(number[0]):
            yield kind_of(label), number[0]


def kind_of(label: re.Match[str]) -> Kind:
    return next(kind for kind in LABELS if label[kind])


def _passes_luhn(digits: str) -> bool:
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return sum(value - 9 if value > 9 else value for value in doubled) % 10 == 0


def _is_cpf_or_cnpj(digits: str) -> bool:
    """Both end in two check digits, modulo 11. A CNPJ's weights start again after 9."""
    cycle = {11: 10, 14: 8}.get(len(digits))

    def check_digit(start: str) -> str:
        total = sum(int(digit) * (2 + place % (cycle or 1)) for place, digit in enumerate(reversed(start)))
        return str(0 if total % 11 < 2 else 11 - total % 11)

    return bool(cycle) and digits[-2:] == check_digit(digits[:-2]) + check_digit(digits[:-1])
