"""The columns of a table of simulations, and their headings in English, Portuguese and Spanish."""

import re
from collections.abc import Sequence

from inbox.importers.vocabulary import key
from records.phrases import phrase as _

# An export always has the first seven, and the others where they hold something.
LABELS = {
    "title": _("Title"),
    "message": _("Message"),
    "follow_up": _("Follow-up instructions"),
    "reply_check": _("Check: reply"),
    "procedure": _("Check: procedure started"),
    "connector": _("Check: connector called"),
    "handoff": _("Check: handoff"),
    "contains": _("Check: reply contains"),
    "never": _("Check: reply never"),
    "details": _("Details from an export"),
}
USUAL = list(LABELS)[:7]
CHECK_COLUMNS = ("reply_check", "procedure", "connector", "contains", "never")
# A table may have several of these, as in message, message_2.
REPEATABLE = ("message", *CHECK_COLUMNS)

# The likeliest first.
_HEADINGS = {
    "title": """title, titulo, test name, test case, test title, simulation, simulacao, simulacion, scenario, cenario,
        escenario, caso de teste, caso de prueba, nome do teste, nombre de la prueba, name, nome, nombre""",
    "message": """message, mensagem, mensaje, customer message, user message, first message, opening message,
        mensagem do cliente, mensagem inicial, primeira mensagem, mensaje del cliente, mensaje inicial, primer mensaje,
        says, customer says, question, pergunta, pregunta, customer question, pergunta do cliente, pregunta del cliente,
        utterance, user input, input, entrada, query, consulta, prompt, instruction, frase, text, texto, messages,
        mensagens, mensajes, questions, perguntas, preguntas, utterances""",
    "follow_up": """follow up, follow up instructions, customer instructions, acompanhamento, seguimento, seguimiento,
        continuacao, continuacion, instrucoes de acompanhamento, instrucciones de seguimiento, instructions, instrucoes,
        instrucciones""",
    "reply_check": """reply check, check, expected, expected reply, expected answer, expected response, expected output,
        expected result, expected behaviour, expected behavior, verificacao, verificacao da resposta, resposta esperada,
        resultado esperado, comportamento esperado, esperado, verificacion, verificacion de la respuesta, comprobacion,
        respuesta esperada, comportamiento esperado""",
    "procedure": """procedure, procedimento, procedimiento, expected procedure, procedimento esperado,
        procedimiento esperado""",
    "connector": """connector, conector, data connector, expected connector, conector esperado, tool, expected tool,
        ferramenta, herramienta""",
    "handoff": """handoff, handover, expected handoff, escalation, escalate, transfer, transferencia, transbordo,
        encaminhamento, escalonamento, derivacion, traspaso, escalado, escalamiento""",
    "contains": "contains, reply contains, must contain, contem, deve conter, contiene, debe contener",
    "never": "never, reply never, must not, must never, nunca, nao deve, no debe",
    "details": "evalsite details",
}
HEADINGS = {column: [key(word.strip()) for word in listed.split(",")] for column, listed in _HEADINGS.items()}
KNOWN = {word for listed in HEADINGS.values() for word in listed}


def heading_for(column: str, number: int = 1) -> str:
    name = "evalsite_details" if column == "details" else column
    return name if number == 1 else f"{name}_{number}"


def is_heading(cell: str) -> bool:
    return _word(cell) in KNOWN


def is_message_heading(cell: str) -> bool:
    return _word(cell) in HEADINGS["message"]


def meanings_of(headings: Sequence[str]) -> list[str]:
    """For each heading its column, or "" where it is ignored."""
    found, meanings = [_word(heading) for heading in headings], [""] * len(headings)
    for column, listed in HEADINGS.items():
        # Beside "message", "text" is something else.
        best = next((word for word in listed if word in found), None)
        places = [place for place, word in enumerate(found) if word == best]
        for place in places if column in REPEATABLE else places[:1]:
            meanings[place] = column
    return meanings


def _word(heading: str) -> str:
    """Without a number or a remark in brackets, as in "Message 2 (optional)"."""
    return key(re.sub(r"\(.*\)", "", heading[:100])).rstrip("0123456789")
