// Scrolls the Operator's thread to its newest message, unless the user has scrolled away or is typing.
// It also copies a proposed article.
const HEADER_PX = 70;
const NEAR_THE_END_PX = 40;
const on = (type, listener) => document.addEventListener(type, listener);
const lastPost = () => [...document.querySelectorAll("#operator-posts > .post")].at(-1);
const scroller = () => document.querySelector("#panel:has(#operator)") ?? document.scrollingElement;

// scrollIntoView would also move the page beside the panel.
function showLastPost() {
  const distance = lastPost().getBoundingClientRect().top - HEADER_PX;
  if (distance > 0) scroller().scrollBy(0, distance);
}

let newest = lastPost()?.id;
let wasAtTheEnd = false;

on("htmx:beforeSwap", ({ detail }) => {
  const { scrollTop, clientHeight, scrollHeight } = scroller();
  wasAtTheEnd = Boolean(detail.target.closest("#operator")) && scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX;
});

on("htmx:afterSettle", ({ detail: { target, requestConfig } }) => {
  const isOpened = target.id === "panel";
  const hasLostItsButton = requestConfig?.verb === "post" && document.activeElement === document.body;
  // On a phone, focus would bring up the keyboard over the thread.
  if ((isOpened || hasLostItsButton) && matchMedia("(pointer: fine)").matches) {
    document.getElementById("operator-text")?.focus({ preventScroll: true });
  }
  if (!lastPost()) return;
  const isTyping = document.activeElement.matches(".post :is(input, select, textarea)");
  if (isOpened || (!isTyping && (wasAtTheEnd || lastPost().id !== newest))) showLastPost();
  newest = lastPost().id;
});

if (newest && !location.hash) showLastPost();

on("click", async ({ target }) => {
  if (!target.matches("[data-copy-article]")) return;
  const [title, body] = target.form.querySelectorAll("input[type=text], textarea");
  // A site on plain HTTP has no clipboard, so there the text is only selected.
  body.select();
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(`${title.value}\n\n${body.value}`);
  target.textContent = target.dataset.copyArticle;
});
