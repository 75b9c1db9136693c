// Form behaviour: repeatable rows, conditional fields, the quota forecast and the warning about unsaved changes.

const on = (type, listener) => document.addEventListener(type, listener);

function showFieldsThatApply() {
  for (const field of document.querySelectorAll("[data-shown-when]")) {
    const holds = (condition) => {
      const [name, values] = condition.split("=");
      const control = field.closest("form").elements[name];
      // Forms that share a template need not all have the control.
      return control && values.split(" ").includes(control.type === "checkbox" && !control.checked ? "" : control.value);
    };
    const applies = field.dataset.shownWhen.split("|").some((conditions) => conditions.split("&").every(holds));
    // A field with an error stays in sight, so that it can be corrected.
    field.hidden = !applies && !field.querySelector(".errorlist");
  }
}

function showShares() {
  const percent = new Intl.NumberFormat(document.documentElement.lang, { style: "percent" });
  const weightOf = (input) => (input.closest(".field").hidden ? 0 : Math.max(Number(input.value.replace(",", ".") || 1) || 0, 0));
  const inputs = [...document.querySelectorAll("[data-weight]")];
  const total = inputs.reduce((sum, input) => sum + weightOf(input), 0);
  for (const input of inputs) {
    const output = input.closest("[data-row]").querySelector("[data-share]");
    output.value = weightOf(input) ? output.dataset.share.replace("#", percent.format(weightOf(input) / total)) : output.dataset.none;
  }
}

function showForecast() {
  for (const forecast of document.querySelectorAll("[data-forecast]")) {
    const name = forecast.dataset.forecast;
    const field = forecast.closest("form")?.elements[name] ?? document.getElementById(name);
    if (!field) continue;
    const cases = (Number(field.value) || 0) * forecast.dataset.each;
    forecast.querySelector("[data-cases]").textContent = cases;
    forecast.querySelector("[data-too-many]").hidden = cases <= forecast.dataset.remaining;
  }
}

function refresh() {
  showForecast();
  showFieldsThatApply();
  showShares();
  for (const button of document.querySelectorAll("[data-sets]")) {
    button.ariaPressed = button.form.elements[button.dataset.sets].value === button.value;
  }
}

function changed(element) {
  // The scorecard's preview is now out of date.
  document.getElementById("scorecard-preview")?.replaceChildren();
  if (!element.closest("[data-not-saved]")) element.closest("form[data-guarded]")?.setAttribute("data-unsaved", "");
  refresh();
}

function fillFields(source) {
  for (const [name, value] of Object.entries(JSON.parse(source.dataset.fills))) source.form.elements[name].value = value;
  changed(source);
}

on("change", ({ target }) => {
  if (target.selectedOptions?.[0]?.matches("[data-fills]")) fillFields(target.selectedOptions[0]);
  for (const stale of target.form?.querySelectorAll("[data-clears-with]") ?? []) {
    if (stale.dataset.clearsWith === target.name) stale.replaceChildren();
  }
});

let rowsAdded = 0;

function addRow(button) {
  const [template, adders, name] = [button.previousElementSibling, button.closest(".adders"), button.closest(".rows").dataset.rows];
  // The timestamp keeps the prefix distinct from those of rows in a form that came back with errors.
  const prefix = `${Date.now().toString(36)}${rowsAdded++}`;
  adders.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll(`${name}-NEW_ROW`, `${name}-${prefix}`));
  adders.previousElementSibling.querySelector("input:not([type=hidden], [type=checkbox]), select, textarea").focus();
}

function moveRow(row, direction) {
  const neighbour = direction === "up" ? row.previousElementSibling : row.nextElementSibling;
  // Moving the neighbour leaves the focus on the button that was pressed.
  if (neighbour?.matches("[data-row]")) row[direction === "up" ? "after" : "before"](neighbour);
}

on("click", ({ target }) => {
  if (target.closest("[data-discards]")) target.closest("form").removeAttribute("data-unsaved");
  if (target.matches("[data-sets]")) {
    target.form.elements[target.dataset.sets].value = target.value;
    changed(target);
  }
  if (target.matches("button[data-fills]")) fillFields(target);
  const button = target.closest("[data-add-row], [data-remove-row], [data-move-row]");
  if (!button) return;
  const rows = button.closest(".rows");
  if ("addRow" in button.dataset) {
    addRow(button);
  } else if (button.dataset.moveRow) {
    moveRow(button.closest("[data-row]"), button.dataset.moveRow);
  } else {
    button.closest("[data-row]").remove();
    rows.lastElementChild.querySelector("button").focus();
  }
  changed(rows);
});

on("input", ({ target }) => {
  changed(target);
  if (!target.matches("[data-filters] select")) return;
  // The next page then opens with the keyboard's focus where it was.
  if (target.id) target.form.action = `${target.form.action.split("#")[0]}#${target.id}`;
  target.form.requestSubmit();
});

on("change", ({ target }) => {
  const all = target.form?.elements["tick-all"];
  if (!all) return;
  const boxes = [...target.form.elements].filter((box) => box.name === all.dataset.ticks);
  if (target === all) for (const box of boxes) box.checked = all.checked;
  all.checked = boxes.every((box) => box.checked);
  all.indeterminate = !all.checked && boxes.some((box) => box.checked);
});

// Refuse an oversized file before uploading it.
on("change", ({ target }) => {
  if (!target.matches("[data-most-bytes]")) return;
  const bytes = [...target.files].reduce((sum, file) => sum + file.size, 0);
  target.setCustomValidity(bytes > target.dataset.mostBytes ? target.dataset.tooLarge : "");
  if (target.validity.customError) target.reportValidity();
});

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
  // Not form.method, which a field named "method" replaces.
  if (event.defaultPrevented || !form.matches("[method=post]")) return;
  if (Date.now() - sentAt.get(form) < DOUBLE_CLICK_MS) return event.preventDefault();
  sentAt.set(form, Date.now());
  form.removeAttribute("data-unsaved");
});

addEventListener("beforeunload", (event) => {
  if (document.querySelector("[data-unsaved]")) event.preventDefault();
});

// A new workspace starts in the time zone of whoever makes it.
for (const picker of document.querySelectorAll("[data-local-zone]:not(:has([selected]))")) {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  if (picker.querySelector(`[value="${timeZone}"]`)) picker.value = timeZone;
}

// A browser restores a form's choices after its scripts have run.
addEventListener("pageshow", refresh);
refresh();

function unfoldErrors(root) {
  for (const section of root.querySelectorAll("details:has(.errorlist, .refused)")) section.open = true;
}

unfoldErrors(document);
on("htmx:load", ({ target }) => unfoldErrors(target));
// An error about a whole list of rows marks no input, so the list's first control takes the focus.
const firstFault =
  document.querySelector(".error-summary") ??
  document.querySelector(":is(input, select, textarea)[aria-invalid]") ??
  document.querySelector(".refused") ??
  document.querySelector(".errorlist")?.parentElement.querySelector("input:not([type=hidden]), select, textarea, button");
firstFault?.focus();

// A box with data-ticks="NAME" ticks or clears all its form's boxes of that name.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.ticks) return;
  for (const box of target.form.querySelectorAll(`[name="${target.dataset.ticks}"]`)) box.checked = target.checked;
});
