// Pointing at a check or a rating lights up the turns that it rests on.

function light(source) {
  const turns = source?.dataset.cites.split(" ") ?? [];
  for (const bubble of document.querySelectorAll(".bubble[id]")) {
    bubble.classList.toggle("lit", turns.includes(bubble.id.replace("turn-", "")));
  }
}

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    // They stay lit while the reader moves over to the conversation.
    const source = target.closest?.("[data-cites]");
    if (source) light(source);
  });
}
