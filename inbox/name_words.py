"""Words that tell a name from the text around it, in English, Portuguese and Spanish, written without accents."""

from flows.stop_words import STOP_WORDS


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


PARTICLES = _words("da das de del do dos la van von")
TITLES = _words("mr mrs ms miss dr dra sr sra srta senhor senhora senor senora")
NAME_CUES = TITLES | _words("don dona surname sobrenome apellido")
# Sources put these where they have no name, as in "Visitor 12".
PLACEHOLDERS = _words(
    "customer client user visitor guest lead contact anonymous unknown cliente usuario usuaria visitante contato "
    "contacto anonimo desconhecido desconocido whatsapp"
)
# A name follows these as readily as a noun follows the other common words.
BEFORE_A_NAME = _words("am is m e es sou soy hi hello hey oi ola hola thanks obrigado obrigada gracias")
BEFORE_A_NOUN = (STOP_WORDS - BEFORE_A_NAME) | _words("two three dois duas tres sinto tengo unos unas uns umas sem")

# Names that are also everyday words.
EVERYDAY = STOP_WORDS | _words(
    """
    baker bell best bill black bond book brown case cash chase cook cross day field fox free frank gold good grace grant
    gray green guy hall hill hope house joy king lane little long love major mark may miles money page park price rich
    rose short small snow spring stone street strong summer ward water wells west white winter wood young

    barata barros batalha branca branco brilhante cabral caldeira camara campos cardoso carneiro carvalho castelo chaves
    clara coelho cordeiro correia costa couto cruz dias dores esperanca faria feliz ferro filho flor flores fonte fontes
    forte franco freire gloria graca guerra junior lago leal leite lima linhas lobo luz machado madeira mar marco mata
    matos mel monte neto neves nobre novo passos paz pena pimenta pinho pinto pires ponte porto prado prata prazeres
    preto ramos real rego reis ribeiro rios rocha rosa sales santo santos serra sobrinho socorro sol torres vale valente
    veloso ventura verde vida vitoria

    alba alegre amparo angel bello blanca blanco bravo bueno calle calvo cano casas castillo cielo consuelo cortes
    cuevas delgado dolores domingo dulce estrella fuentes grande guerrero hierro iglesias leon luna manzano mesa
    molina mora moreno nieto nieves palma pastor pilar plaza prieto puente rey reyes rico rojas rojo romero rubio
    sierra soledad toro valle vega vela victoria
    """
)

# What follows "my name is" without being a name, or follows the name without a comma.
NOT_NAMES = _words(
    """
    actually already always appearing backwards being blank booked calling changed changing correct correctly cut
    different displayed duplicated empty entered fine gone here incomplete incorrect incorrectly invalid listed missing
    misspelled misspelt mispelled mistyped never printed registered reversed right same saved showing shown speaking
    spelled spelt still supposed swapped twice typed under written wrong wrongly i bought ordered paid placed received
    order email phone account number id zip address

    agora ainda aparece apareceu aqui certo comprei completo correto diferente errado escrito faltando fiz igual
    incompleto incorreto invalido mesmo moro outro paguei pedi recebi trocado veio vim tudo to ta pedido telefone
    celular cpf cnpj rg cep numero endereco conta

    ahora aun compre correcto distinto equivocado erroneo escribo hice incorrecto llamo mal otro pague recibi todavia
    vivo quisiera correo telefono dni cuenta direccion
    """
)
