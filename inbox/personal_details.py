"""Finding personal details in text. Order numbers, amounts and dates are none."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

Kind = Literal["phone", "card", "id", "postal"]

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")

LABELS: dict[Kind, str] = {
    "phone": r"(?:tele|cell|mobile)?phones?|phonenumber|mobile|cell?|tel|tel[eé]fon[eo]s?|fone|fixo|fijo|landline"
    r"|celular|m[oó]vil|telem[oó]vel|whats(?: ?app)?|zap|call me",
    "card": r"card|cardnumber|cart[aã]o|tarjeta",
    "id": r"cpf|cnpj|rg|dni|nif|nie|ssn|social security|curp|rut|c[eé]dula|(?:national|tax) ?id|identidade?"
    r"|pass?a?porte?",
    "postal": r"zip|(?:zip|post|postal) ?code|postal|cep|cp",
}
# How many letters and digits each may have.
LENGTHS: dict[Kind, range] = {"phone": range(7, 18), "card": range(12, 20), "id": range(7, 21), "postal": range(5, 10)}
LABEL = re.compile(
    r"(?<![^\W_])(?:" + "|".join(f"(?P<{kind}>{names})" for kind, names in LABELS.items()) + r")(?![^\W_])",
    re.IGNORECASE,
)
NUMBER = re.compile(r"(?<![\w$€£#-])[A-Z]{0,2}\d(?:[ .()/-]{0,2}\d){4,22}(?!\w)")
DATE = re.compile(r"\d{4}-\d\d-\d\d(?!\d)|\d\d?[/.-]\d\d?[/.-](\d\d){1,2}(?![.-]?\d)")
AMOUNT = re.compile(r"(\d+|\d{1,3}([., ]\d{3})+)[.,]\d\d?")
# These name a number that is not the customer's own.
OTHER = (
    r"orders?|pedidos?|encomenda|orden|compra|purchase|invoice|fatura|factura|nota fiscal|ticket|protocolo?|chamado"
    r"|booking|reserva(?:tion)?|tracking|rastreio|seguimiento|transaction|ref|refer[eê]nc[ei]a?|sku|serial|imei|model"
    r"|amount|balance|total|price|limite?|fee|valor|saldo|pre[cç]o|precio|importe|monto"
)
OTHER_KEY = re.compile(rf"\b({OTHER}|at|date|time|count)\b")
OTHER_BEFORE = re.compile(
    rf"(\b({OTHER})\b(\W+(n[oº°]?|number|n[uú]mero|id|is|was|[eé]|es|of|de))*[\s.:#]*|([$€£]|\b(usd|eur|brl)) ?)$",
    re.IGNORECASE,
)
CURRENCY_AFTER = re.compile(
    r",\d\d\b(?![.,-]?\d)| ?([€£]|(usd|eur|brl|reais|euros|d[oó]ll?ar(es|s)|pesos)\b)", re.IGNORECASE
)
# Under a key such as "phone", these keys hold the detail itself.
INNER_KEYS = {"number", "numero", "num", "value", "valor", "code", "raw", "formatted", "e", "full", "national"}
INNER_KEYS |= {"international", "home", "work", "primary", "main", "full number", "national number"}

SECURITY_LABEL = re.compile(r"\b(?:cvv2?|cvc2?|security code|c[oó]digo de segur(?:an[cç]a|idad))\b", re.IGNORECASE)
SECURITY_DIGITS = re.compile(r"(?<![\w$€£#.,-])\d{3,4}(?![\w/]|[.,-]\d)")
SECURITY_CODE = re.compile(
    rf"({SECURITY_LABEL.pattern}\W{{1,4}}(?:(?:is|[eé]|es|code|number|n[uú]mero)\W{{1,3}}){{0,2}})"
    rf"({SECURITY_DIGITS.pattern})",
    re.IGNORECASE,
)

CITIES = (
    r"madrid|barcelona|val[eè]ncia|sevilla|zaragoza|m[aá]laga|murcia|palma|las palmas|bilbao|alicante|c[oó]rdoba|vigo"
    r"|valladolid|gij[oó]n|granada|[al]a? coru[nñ]a|vitoria|oviedo|pamplona|santander|salamanca|toledo|san sebasti[aá]n"
    r"|cdmx|ciudad de m[eé]xico|guadalajara|monterrey|puebla"
)
STREETS = r"calle|c/|avenida|avda|av|plaza|paseo|carrer|camino|carretera|ronda|colonia"
# Five bare digits are a postal code before a large city, or before any town at the end of an address.
BEFORE_A_TOWN = re.compile(
    rf"(?<![\w#-])(\d{{5}}),? (?i:{CITIES})\b|\b(?i:{STREETS})(?!\w)[^\n]{{1,60}}?[ ,](\d{{5}}),? [A-ZÀ-Þ]"
)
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
    for found in BEFORE_A_TOWN.finditer(text):
        place = 1 if found[1] else 2
        if not _is_something_else(text, *found.span(place)):
            yield "postal", found[place]
    labels = [(label, text[label.end() : label.end() + 4 * REACH]) for label in LABEL.finditer(text)]
    labels += [(label, text) for label in LABEL.finditer(question)] if len(text) < 2 * REACH else []
    for label, rest in labels:
        near = (number for number in NUMBER.finditer(rest) if number.start() <= REACH)
        number = next((number for number in near if not _is_something_else(rest, *number.span())), None)
        if number and could_be(_kind_of(label), number[0]):
            yield _kind_of(label), number[0]


def could_be(kind: Kind, text: str) -> bool:
    length = len(re.sub(r"\D" if kind in ("phone", "card") else r"[\W_]", "", text))
    is_number = len(text) < 30 and bool(re.search(r"\d", text))
    return is_number and length in LENGTHS[kind] and not AMOUNT.fullmatch(text) and not DATE.match(text)


@lru_cache(maxsize=4096)
def key_words(key: str) -> str:
    """The same for `postalCode`, `postal_code` and `PostalCode2`."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key[:100]))).lower()


def kind_of_key(path: str) -> Kind | None:
    """What the value at the end of these keys, joined by dots, is said to be."""
    outer, _dot, last = path.rpartition(".")
    words = key_words(outer.rpartition(".")[2] if key_words(last) in INNER_KEYS else last)
    label = LABEL.search(words)
    return _kind_of(label) if label and not OTHER_KEY.search(words, label.end()) else None


def _kind_of(label: re.Match[str]) -> Kind:
    return next(kind for kind in LABELS if label[kind])


def _is_something_else(text: str, start: int, end: int) -> bool:
    """An amount, a date or an order's number."""
    number = text[start:end]
    is_named = OTHER_BEFORE.search(text[max(start - 40, 0) : start]) or CURRENCY_AFTER.match(text, end)
    return bool(is_named or AMOUNT.fullmatch(number) or DATE.match(number))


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
