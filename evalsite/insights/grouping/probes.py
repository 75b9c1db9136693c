"""Questions that show how an embedding model measures distance and marks language. A language model wrote them."""

# Each row is one question in English, Portuguese and Spanish. No two rows are about the same thing.
PROBES = [
    ("When will my parcel arrive?", "Quando a minha encomenda vai chegar?", "¿Cuándo llegará mi paquete?"),
    ("I forgot my password.", "Esqueci a minha senha.", "Olvidé mi contraseña."),
    ("Can I bring a dog on the flight?", "Posso levar um cachorro no voo?", "¿Puedo llevar un perro en el vuelo?"),
    ("The internet keeps dropping.", "A internet fica caindo.", "El internet se corta a cada rato."),
    ("I want to end my subscription.", "Quero encerrar a minha assinatura.", "Quiero terminar mi suscripción."),
    ("Do you have this shirt in blue?", "Vocês têm esta camisa em azul?", "¿Tienen esta camisa en azul?"),
    ("Why is my bill so high?", "Por que a minha conta está tão alta?", "¿Por qué mi factura es tan alta?"),
    ("I need to move my appointment.", "Preciso remarcar a minha consulta.", "Necesito cambiar mi cita."),
    ("The screen came cracked.", "A tela veio trincada.", "La pantalla llegó rota."),
    ("What time does the shop open?", "A que horas a loja abre?", "¿A qué hora abre la tienda?"),
    ("How do I export a report?", "Como faço para exportar um relatório?", "¿Cómo exporto un informe?"),
    ("The driver was rude to me.", "O motorista foi grosseiro comigo.", "El conductor fue grosero conmigo."),
    ("Is breakfast included?", "O café da manhã está incluído?", "¿El desayuno está incluido?"),
    ("My insurance claim was denied.", "O seguro negou o meu pedido.", "El seguro rechazó mi reclamo."),
    ("I would like to apply for a loan.", "Gostaria de pedir um empréstimo.", "Me gustaría pedir un préstamo."),
    ("The app closes by itself.", "O aplicativo fecha sozinho.", "La aplicación se cierra sola."),
    ("Does the cake contain nuts?", "O bolo contém nozes?", "¿El pastel contiene nueces?"),
    ("Stop sending me adverts.", "Parem de me mandar propaganda.", "Dejen de enviarme publicidad."),
    ("Where can I download my certificate?", "Onde baixo o meu certificado?", "¿Dónde descargo mi certificado?"),
    ("There is no power in my street.", "Está sem luz na minha rua.", "No hay luz en mi calle."),
]
