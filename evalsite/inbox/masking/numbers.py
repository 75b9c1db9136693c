"""Finds phone, card, bank and national numbers, and postal codes, but not order numbers, amounts or dates."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from stdnum import iban, luhn
from stdnum.ar import cuit
from stdnum.br import cnpj, cpf
from stdnum.es import dni, nie
from stdnum.mx import curp

from evalsite.inbox.masking.details import Detail, DetailKind, match_key, text_before

if TYPE_CHECKING:
    from phonenumbers import PhoneNumber

LABELS: dict[DetailKind, str] = {
    "phone": r"(?:tele|cell|mobile)?phones?|phonenumber|mobile|cell?|tel|tlf|tfno|telefon[eo]s?|fone|fixo|fijo|landline"
    r"|celular|movil|telemovel|whats(?: ?app)?|wpp|zap|fax|sms|(?:call|reach|text|ring|contact|message) (?:me|him|her)"
    r"|(?:my|meu|mi) (?:new |novo |nuevo )?(?:number|numero|contato|contacto)|lig(?:ar|ue|uem|a)|llam(?:ar|a|e|en"
    r"|ad)(?:me)?",
    "card": r"cards?|cardnumber|cc|visa|mastercard|amex|cartao|tarjeta",
    "iban": r"iban",
    "id": r"cpf|cnpj|rg|cnh|pis|dni|nif|nie|nss|ssn|social security|seguridad social|curp|rfc|rut|cui[lt]|cedula|ine"
    r"|(?:national|tax|taxpayer) ?id|national insurance|nhs|identidade?|contribuinte|pass?a?porte?|documento"
    r"|driv(?:er'?s?|ing) licen[sc]e|licencia|carteira de motorista|cartao de cidadao"
    r"|(?:bank|checking|savings) account|account (?:number|no)|routing|sort code|conta (?:corrente|bancaria)|nib"
    r"|clabe|cbu"
    r"|cuenta bancaria|numero d[ae] (?:conta|cuenta)|chave pix|agencia \S{3,7} (?:e )?conta",
    "postal": r"zip|(?:zip|post|postal) ?code|postal|cep|cp|c\.p",
    "security_code": r"cvv2?|cvc2?|security code|codigo de segur(?:anca|idad)",
}
# How many letters and digits each may have.
LENGTHS: dict[DetailKind, range] = {
    "phone": range(7, 18),
    "card": range(12, 20),
    "iban": range(15, 35),
    "id": range(6, 24),
    "postal": range(4, 10),
    "security_code": range(3, 5),
}
LABEL = re.compile(r"\b(?:" + "|".join(f"(?P<{kind}>{names})" for kind, names in LABELS.items()) + r")\b")
# How many characters may lie between a label and its number. Short numbers are common, so must be closer.
MAX_LABEL_GAP, MAX_SHORT_LABEL_GAP = 45, 16

# Spaces of any width, dashes of any length, and invisible characters.
SEPARATOR = r"(?:[^\S\n]|[.()/\u2010-\u2015\u2212\u200b-\u200d\u2060\u00ad-])"
NUMBER = re.compile(rf"(?<![\w+])(?:\+ ?\(?|\(|[A-Z]{{1,3}}-?)?\d(?:{SEPARATOR}{{0,3}}\d){{2,40}}(?:-?[A-Z]\b)?")
GROUP = re.compile(r"\d+")
DATE = re.compile(r"(?:19|20)\d\d[/.-]\d\d?[/.-]\d\d?(?!\d)|[0-3]?\d[/.-][0-3]?\d[/.-](?:\d\d){1,2}(?![.-]?\d)")
AMOUNT = re.compile(r"(?:\d+|\d{1,3}(?:[., ]\d{3})+)[.,]\d\d?")
ROUND_OR_RANGE = re.compile(r"\d{1,3}(?:[. ]\d{3})*[. ]000|\d{1,3}(?:\.\d{3})+|\d+0 ?[-–/] ?\d+0|(?:(?:19|20)\d\d\W*)+")
# These name a number that is not the customer's own.
OTHER = (
    r"orders?|pedidos?|encomenda|orden|compra|purchase|invoice|fatura|factura|nota fiscal|ticket|protocolo?|chamado"
    r"|case|booking|reserva(?:tion)?|confirmation|tracking|rastreio|rastreamento|seguimiento|guia|envio|transaction"
    r"|transacao|ref|referenc[ei]a?|sku|ean|isbn|serial|serie|imei|modelo?|item|product|produto|producto|articulo"
    r"|flight|voo|vuelo|error|erro|boleto|barras|folio|localizador|voucher|coupon|cupom|cupon|gift card|sizes?"
    r"|tamanhos?|tallas?|amount|balance|total|price|limite?|fee|valor|saldo|preco|precio|importe|monto"
)
OTHER_WORD = re.compile(rf"\b(?:{OTHER})\b")
OTHER_BEFORE = re.compile(
    rf"(?:\b(?:{OTHER})\b(?:\W{{1,3}}(?:no?|num|number|numero|id|code|codigo|is|was|e|es|el|o|of"
    rf"|de)){{0,4}}[\s.:#°*]{{0,6}}"
    r"|(?:[$€£]|\b(?:usd|eur|brl)) ?)$"
)
UNIT_AFTER = re.compile(
    r",\d\d\b(?![.,-]?\d)| ?(?:[€£%]|(?:usd|eur|brl|reais|euros|d[oó]ll?ar(?:es|s)|pesos|pounds|points|pontos"
    r"|puntos)\b)",
    re.IGNORECASE,
)
IBAN = re.compile(rf"(?<!\w)[A-Za-z]{{2}}\d\d(?:{SEPARATOR}{{0,2}}[A-Za-z\d]){{11,32}}")
CARD_SHAPE = re.compile(r"\d{4}(?:\D{1,3}\d{4}){3}|3\d{3}\D\d{6}\D\d{4,5}")
PHONE_REGIONS = ("US", "BR", "ES", "PT", "MX", "GB")
PHONE_EXTENSION = re.compile(r"x\d{1,5}\b")

SHAPES: dict[DetailKind, list[str]] = {
    "id": [
        r"\d{3}\.\d{3}\.\d{3}[-.]\d\d|\d{9}-\d\d",  # CPF
        r"[\dA-Z]{2}\.[\dA-Z]{3}\.[\dA-Z]{3}/[\dA-Z]{4}-\d\d",  # CNPJ
        r"\d{3}-\d\d-\d{4}",  # US Social Security
        r"(?:\d|[XYZ]-?)\d{7}-?[A-Z]",  # DNI and NIE
        r"\d\d?\.\d{3}\.\d{3}-[\dA-Zkx]",  # RG and RUT
        r"[A-Z]{4}\d{6}(?:[HM][A-Z]{5}[\dA-Z]\d|[A-Z\d]{3})",  # CURP and RFC
        r"[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]",  # UK National Insurance
    ],
    "postal": [
        r"\d{5}-\d{3}|\d\d\.\d{3}-\d{3}|\d{4}-\d{3}",
        r"(?:(?<=, [A-Z]{2} )|(?<=, [A-Z]{2}, ))\d{5}(?:-\d{4})?",
        r"[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d",
    ],
}
SHAPED = {kind: re.compile(rf"(?<![\w#-])(?:{'|'.join(shapes)})(?!\w|-\d)") for kind, shapes in SHAPES.items()}
# Any letter case will do where check digits or a label confirm it.
CODE = re.compile(
    r"(?<![\w-])(?:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|(?=[a-z]{0,5}\d)[a-z\d]{6,20})(?![\w-])", re.IGNORECASE
)
CHECKED_IDS = (cpf, cnpj, dni, nie, curp, cuit)


def numbers_in(text: str, question: str) -> Iterator[Detail]:
    """Finds personal numbers by their check digits, shape or label. A short answer's label is in `question`."""
    if not GROUP.search(text):
        return
    asked = text_before(question, len(question), 200) if len(text) < 80 else ""
    yield from _ibans_in(text)
    for kind, pattern in SHAPED.items():
        shaped = (found for found in pattern.finditer(text) if not is_something_else(text, *found.span()))
        yield from (Detail(kind, *found.span()) for found in shaped)
    for found in CODE.finditer(text):
        if not found[0].isdigit() and not is_something_else(text, *found.span()):
            label = _label_of(text, found, asked)
            if label in ("id", "postal") and could_be(label, found[0]):
                yield Detail(label, *found.span())
            elif _has_id_check_digits(found[0]):
                yield Detail("id", *found.span())
    for found in NUMBER.finditer(text):
        yield from _classify(text, found, asked)


def other_numbers_in(text: str, question: str) -> Iterator[str]:
    """Numbers that are said to be an order's, a product's or an amount."""
    asked = text_before(question, len(question), 200) if len(text) < 80 else ""
    is_an_answer = OTHER_WORD.search(asked) and not LABEL.search(asked)
    for found in NUMBER.finditer(text):
        if is_an_answer or OTHER_BEFORE.search(text_before(text, found.start(), 40)):
            yield found[0]


def could_be(kind: DetailKind, text: str) -> bool:
    if len(text) > 45 or not GROUP.search(text) or AMOUNT.fullmatch(text):
        return False
    length = len(re.sub(r"\D", "", text) if kind in ("phone", "card") else match_key(text))
    return length in LENGTHS.get(kind, ()) and not DATE.match(text)


def is_something_else(text: str, start: int, end: int) -> bool:
    """Whether the number is an amount, a date or an order's number."""
    number = text[start:end]
    is_named = OTHER_BEFORE.search(text_before(text, start, 40)) or UNIT_AFTER.match(text, end)
    return bool(is_named or AMOUNT.fullmatch(number) or DATE.match(number))


def is_toll_free(number: str) -> bool:
    import phonenumbers

    return any(phonenumbers.number_type(it) == phonenumbers.PhoneNumberType.TOLL_FREE for it in _as_phones(number))


def _classify(text: str, found: re.Match[str], asked: str) -> Iterator[Detail]:
    number, (start, end) = found[0], found.span()
    is_other = is_something_else(text, start, end)
    label = None if is_other else _label_of(text, found, asked)
    if not number.startswith("+") and (cards := list(_cards_in(found, is_other))):
        yield from cards
    elif is_other or (text[end : end + 1].isalnum() and not PHONE_EXTENSION.match(text, end)):
        return
    elif label != "phone" and _has_id_check_digits(number):
        yield Detail("id", start, end, is_certain=bool(label))
    elif label and could_be(label, number) and (label == "id" or not number[0].isalpha()):
        yield Detail(label, start, end)
    elif _is_phone(text, found, asked):
        yield Detail("phone", start, end, is_certain=not number.isdigit())
    else:
        # Two numbers may stand side by side, with no more than a slash or a space between them.
        for half in re.finditer(r"(?:(?! / | - |\. )[^/])+", number) if len(number) > 16 else ():
            if half[0] != number and _as_phones(half[0]) and not half[0].isdigit():
                yield Detail("phone", start + half.start(), start + half.end())


def _label_of(text: str, found: re.Match[str], asked: str) -> DetailKind | None:
    """The nearest label before it that fits its length, or else one in the question."""
    before = text_before(text, found.start(), MAX_LABEL_GAP + 20)
    for label in reversed(list(LABEL.finditer(before))):
        kind, between = kind_of_label(label), before[label.end() :]
        is_near = len(between) <= (MAX_SHORT_LABEL_GAP if kind in ("postal", "security_code") else MAX_LABEL_GAP)
        is_taken = kind not in ("phone", "card") and GROUP.search(between)
        if is_near and not is_taken and could_be(kind, found[0]):
            return kind
    kinds = map(kind_of_label, LABEL.finditer(asked))
    return next((kind for kind in kinds if could_be(kind, found[0])), None)


def kind_of_label(label: re.Match[str]) -> DetailKind:
    return next(kind for kind in LABELS if label[kind])


def _cards_in(number: re.Match[str], is_said_to_be_other: bool) -> Iterator[Detail]:
    """Finds card numbers in a run of digits, which may also hold an expiry date or a second card."""
    text = number.string
    groups = list(GROUP.finditer(text, *number.span()))
    is_dictated = len(groups) <= 19 and all(len(group[0]) == 1 for group in groups)
    while groups:
        first = groups[0]
        is_grouped = len(first[0]) == 4 or len(first[0]) > 12 or (is_dictated and first.start() == number.start())
        most_groups = min(len(groups), 19 if is_dictated else 5) if is_grouped else 0
        for last in reversed(range(most_groups)):
            written = text[first.start() : groups[last].end()]
            digits = match_key(written)
            is_valid = 13 <= len(digits) <= 19 and digits[0] in "23456" and digits.isascii() and luhn.is_valid(digits)
            is_shaped = bool(CARD_SHAPE.fullmatch(written))
            if (is_valid and is_shaped) if is_said_to_be_other else (is_shaped or is_valid):
                yield Detail("card", first.start(), groups[last].end())
                del groups[:last]
                break
        del groups[0]


def _ibans_in(text: str) -> Iterator[Detail]:
    position = 0
    while found := IBAN.search(text, position):
        # The match may run on into the words that follow.
        ends = [found.start() + piece.end() for piece in re.finditer(r"[^\W_]+", found[0])]
        end = next((end for end in reversed(ends) if iban.is_valid(match_key(text[found.start() : end]), False)), None)
        if end is None and "iban" in text_before(text, found.start(), 30):
            end = found.start() + len(re.sub(r"\D+$", "", found[0]))
        if end and could_be("iban", text[found.start() : end]):
            yield Detail("iban", found.start(), end)
        position = end or found.start() + 4


def _has_id_check_digits(number: str) -> bool:
    return len(number) > 8 and " " not in number and any(module.is_valid(number) for module in CHECKED_IDS)


def _is_phone(text: str, found: re.Match[str], asked: str) -> bool:
    number = found[0]
    length = len(match_key(number))
    if not 7 <= length <= 15 or re.search(r"[A-Z]", number) or text[found.start() - 1 : found.start()] in ("#", "-"):
        return False
    if number.startswith(("+", "(")):
        return True
    if ROUND_OR_RANGE.fullmatch(number) or ("/" in number and length < 9):
        return False
    # Nothing but a phone number is written in groups with spaces.
    if re.search(r"\s", number):
        return length <= 13 and max(map(len, GROUP.findall(number))) > 1 and " - " not in number
    if re.fullmatch(r"[0-8]\d{4}-\d{4}", number):  # A ZIP code
        return False
    if not number.isdigit() and (length >= 9 or len(GROUP.findall(number)) == 4):
        return length <= 12 or bool(_as_phones(number))
    return length >= 9 and not OTHER_WORD.search(asked + text_before(text, found.start())) and bool(_as_phones(number))


def _as_phones(number: str) -> list["PhoneNumber"]:
    """Parses the number for each of PHONE_REGIONS, and returns the valid results."""
    import phonenumbers

    parsed = []
    for region in PHONE_REGIONS:
        with suppress(phonenumbers.NumberParseException):
            parsed.append(phonenumbers.parse(number, region))
    return list(filter(phonenumbers.is_valid_number, parsed))
