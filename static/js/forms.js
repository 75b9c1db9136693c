// Forms: rows that are added in place, fields that apply to some choices only, and care for unsaved work.

const on = (type, listener) => document.addEventListener(type, listener);

function showFieldsThatApply() {
  for (const field of document.querySelectorAll("[data-shown-when]")) {
    const [name, values] = field.dataset.shownWhen.split("=");
    field.hidden = !values.split(" ").includes(field.closest("form").elements[name].value);
  }
}

function changed(element) {
  element.closest("form[data-guarded]")?.setAttribute("data-unsaved", "");
  showFieldsThatApply();
}

let rowsAdded = 0;

function addRow(button) {
  const template = button.previousElementSibling;
  // The time keeps this prefix apart from those of rows that came back in a refused form.
  const prefix = `${Date.now().toString(36)}${rowsAdded++}`;
  template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("NEW_ROW", prefix));
  template.previousElementSibling.querySelector("input:not([type=hidden]), select, textarea").focus();
}

function moveRow(row, direction) {
  const neighbour = direction === "up" ? row.previousElementSibling : row.nextElementSibling;
  // Moving the neighbour leaves the focus on the button that was pressed.
  if (neighbour?.matches("[data-row]")) row[direction === "up" ? "after" : "before"](neighbour);
}

on("click", ({ target }) => {
  if (target.closest("[data-discards]")) target.closest("form").removeAttribute("data-unsaved");
  const button = target.closest("[data-add-row], [data-remove-row], [data-move-row]");
  if (!button) return;
  const rows = button.closest(".rows");
  if ("addRow" in button.dataset) {
    addRow(button);
  } else if (button.dataset.moveRow) {
    moveRow(button.closest("[data-row]"), button.dataset.moveRow);
  } else {
    button.closest("[data-row]").remove();
    rows.lastElementChild.focus();
  }
  changed(rows);
});

on("input", ({ target }) => changed(target));

on("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.target.matches("[data-enter-sends] textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

// A double click must not start two runs or save two copies.
const DOUBLE_CLICK_MS = 2000;
const sentAt = new WeakMap();

on("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (Date.now() - sentAt.get(form) < DOUBLE_CLICK_MS) return event.preventDefault();
  sentAt.set(form, Date.now());
  form.removeAttribute("data-unsaved");
});

addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-unsaved]")) event.preventDefault();
});

// A browser restores a form's choices after its scripts have run.
addEventListener("pageshow", showFieldsThatApply);
showFieldsThatApply();
(document.querySelector(":is(input, select, textarea)[aria-invalid]") ?? document.querySelector(".refused"))?.focus();
