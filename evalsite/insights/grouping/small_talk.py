"""Recognises greetings, thanks, introductions and contact details, mainly in English, Portuguese and Spanish."""

import re

from evalsite.core.text import without_accents
from evalsite.knowledge.search.terms import STOP_WORDS


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


GREETINGS = _words("""
hi hii hiya hello helo hey heya howdy greetings dear morning afternoon evening yo sir madam
oi oie ola opa alo bom boa prezado prezada prezados prezadas saudacoes
hola buenas buenos buen estimado estimada estimados estimadas
bonjour bonsoir salut hallo guten ciao buongiorno salve hej merhaba namaste 你好 您好 こんにちは привет здравствуите
""")
IN_GREETINGS = _words("good there team guys folks everyone dia dias tarde tardes noite noches pessoal gente")
FAREWELLS = _words("""
thanks thank thx ty tia cheers regards sincerely bye goodbye appreciate appreciated grateful wishes
obrigado obrigada obg brigado valeu agradeco grato grata abraco abracos abs atenciosamente att cumprimentos tchau
gracias agradezco agradeceria saludos saludo atentamente cordialmente adios chao chau
merci cordialement danke grusse grazie bedankt 谢谢 ありがとう спасибо
""")
# Words that announce or soften a request, and say nothing of its subject.
COURTESIES = _words("""
please pls plz kindly sorry apologies apologise apologize excuse bother bothering hope hoping wondering wondered help
helping assist assistance advise advice question questions query problem issue urgent urgently asap anyone anybody
someone somebody forward concern best great nice lovely wonderful ok okay yes yeah sure iphone ipad android
favor desculpa desculpe desculpem licenca incomodo incomodar espero ajuda ajudar ajudem duvida duvidas pergunta
problema urgente alguem aguardo gentileza tudo sim otimo
disculpa disculpe disculpen perdon molestia molestar ayuda ayudar ayudarme ayudan ayudenme duda consulta pregunta
alguien quedo tal vale
""")
# These are small talk only beside one of the above: “support” alone may be a request.
BESIDE = _words("""
good day night week weekend today again everyone everybody guys folks friend friends team support customer service
well fine doing going having finds find message email happy lot lots advance kind warm warmest really quick little
small simple one thing something ask asking time look looking hearing hear reply response answer soon possible able
let know tell trouble troubling take care sent yours whom mate patience attention reading taking effort much re ve
am ma think maybe perhaps anyway things got bit hand right away quickly greatly truly
dia tarde noite semana pessoal gente equipe suporte atendimento todos bem certo beleza esteja estejam vai vao desde
atencao retorno resposta rapida rapidinho pequena tirar fazer poderia poderiam fico ai aqui enviado senhor senhores
otima tenha tenham antecipadamente lhe vcs vc td
dias tardes noches equipo soporte bien todo estas esten encuentre encuentren muchas mil antemano atento atenta
pendiente respuesta atencion pronta podria podrian puedes hacer senor senores cordial cordiales les ahi alli lindo
tag morgen abend zusammen vielen beaucoup mille
""")
# What labels an order number or a contact detail.
LABELS = _words("""
order number account customer reference ref ticket case id email e mail address phone tel mobile name
pedido numero n conta cliente referencia protocolo telefone celular cpf nome orden cuenta correo telefono nombre
""")
ASKING = _words("where when why how what onde quando cade donde cuando como not nao")
NAMED = re.compile(
    r"(?:my name is|my name.s|this is|it.s|it is|i am|i.m|meu nome [eé]|me chamo|aqui [eé](?: [oa])?"
    r"|(?:eu )?sou(?: [oa])?|mi nombre es|me llamo|soy|(?:le |les )?habla) (.+?)(?: here)?|(.+?) (?:here|aqui|aquí)",
    re.IGNORECASE,
)
WORD = re.compile(r"[^\W_]+")
# E-mail addresses, links, and codes with four digits or more.
IDENTIFIER = re.compile(
    r"(?<!\S)(?:[^\s@]+@\S+|https?://\S+|(?=(?:[^\s\d]*\d){4})[#+(]?[A-Za-z\d()#./-]*\d\w?)", re.ASCII
)
# As in “where is it my order number is 12345”.
LABELLED_ENDING = re.compile(
    rf"\b(?:my|meu|minha|mi) (?:(?:{'|'.join(sorted(LABELS))}|de|do|da) ){{1,3}}(?:is|é|es) {IDENTIFIER.pattern}\W*$",
    re.IGNORECASE,
)
LONGEST_NAME = 4
MARKERS = GREETINGS | FAREWELLS | COURTESIES
EMPTY_WORDS = MARKERS | BESIDE | STOP_WORDS


def plain(word: str) -> str:
    return without_accents(word).casefold()


def is_name(text: str) -> bool:
    """Whether it is written as a name or a job title is: a few words, each with a capital."""
    found = [word for word in WORD.findall(text) if word not in ("de", "da", "do", "dos", "del", "of", "from", "at")]
    return 0 < len(found) <= LONGEST_NAME and all(word[0].isupper() and not word.isupper() for word in found)


def without_small_talk(clause: str) -> str:
    """The clause without identifiers, and without a greeting or thanks at its ends. Empty if nothing else is left."""
    clause, identifiers = IDENTIFIER.subn("", LABELLED_ENDING.sub("", clause))
    found = list(WORD.finditer(clause))
    keys = [plain(word[0]) for word in found]
    if identifiers or any(map(str.isdigit, keys)):
        is_labelled = all(key in EMPTY_WORDS or key in LABELS or key.isdigit() for key in keys)
        if is_labelled and ASKING.isdisjoint(keys) and "?" not in clause:
            return ""
    if _is_small_talk(keys):
        return ""
    start, end = _end_of_greeting(keys), len(keys)
    for at in range(end - 1, start, -1):
        if keys[at] in FAREWELLS and (EMPTY_WORDS.issuperset(keys[at:end]) or is_name(clause[found[at].end() :])):
            end = at - (keys[at - 1] in ("many", "kind", "best", "muito", "muchas"))
    rest = clause[found[start].start() if start else 0 : found[end].start() if end < len(keys) else None].strip()
    named = NAMED.fullmatch(rest.rstrip(".,;:!- "))
    if named and is_name(named[1] or named[2]):
        return ""
    return "" if (start or keys[0] in FAREWELLS) and is_name(rest) else rest


def _is_small_talk(keys: list[str]) -> bool:
    if not EMPTY_WORDS.issuperset(keys):
        return False
    # “I can't get in” has only common words too.
    return not MARKERS.isdisjoint(keys) or (len(keys) <= 3 and STOP_WORDS.issuperset(keys))


def _end_of_greeting(keys: list[str]) -> int:
    """How many words at the start are a greeting, as in “hi there team”."""
    count = 0
    while count < len(keys) - 1 and (keys[count] in GREETINGS or keys[count] in IN_GREETINGS):
        count += 1
    return 0 if GREETINGS.isdisjoint(keys[:count]) else count
