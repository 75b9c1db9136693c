// Behaviour of every page: the side panel, dialogs, menus, toasts, local times and polling.

const TOAST_SECONDS = { success: 5, info: 8, arrived: 20 };
const byId = (id) => document.getElementById(id);
const on = (type, listener, options) => document.addEventListener(type, listener, options);

function showLocalTimes() {
  const language = navigator.languages.find((tag) => tag.startsWith(document.documentElement.lang));
  for (const time of document.querySelectorAll("time:not([title])")) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const parts = "clock" in time.dataset ? { second: "2-digit" } : { day: "numeric", month: "short", year };
    const locale = language ?? document.documentElement.lang;
    // The text keeps the workspace's clock, as the server wrote it. The tooltip has the reader's own.
    const wallClock = new Date(`${time.dateTime.slice(0, 19)}Z`);
    time.textContent = wallClock.toLocaleString(locale, { timeZone: "UTC", hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...parts });
    time.title = moment.toLocaleString(locale, { dateStyle: "full", timeStyle: "long" });
  }
}

function markOpenCase() {
  const open = byId("case")?.dataset.shows;
  for (const element of document.querySelectorAll("[data-case]")) {
    element.ariaCurrent = element.dataset.case === open ? "true" : null;
  }
}

function expireToasts() {
  for (const toast of document.querySelectorAll("#toasts .toast:not([data-timed])")) {
    // The answers to a double click can both carry the same notice.
    for (const earlier of document.querySelectorAll("#toasts .toast[data-timed]")) {
      if (earlier.innerHTML === toast.innerHTML) earlier.remove();
    }
    const seconds = TOAST_SECONDS[toast.classList[1]];
    toast.dataset.timed = "";
    if (seconds) setTimeout(() => toast.remove(), seconds * 1000);
  }
}

// A table with nothing to focus could not be scrolled by keyboard.
function makeTablesReachable() {
  for (const frame of document.querySelectorAll(".scrolls:not(:has(a, button, input))")) frame.tabIndex = 0;
}

// Prepares tables of three or more columns to be shown as cards on a phone. A matrix, marked `data-matrix`, scrolls instead.
function labelCells() {
  const HEADINGS = "thead > tr:first-child, tr:has(> th[scope=col])";
  for (const table of document.querySelectorAll("table:not([data-matrix]):has(> thead > tr > :nth-child(3), th[scope=col]:nth-child(3))")) {
    table.classList.add("stacks");
    for (const label of table.querySelectorAll("th.tick label")) label.dataset.label = label.control.ariaLabel;
    let labels = [];
    for (const row of table.rows) {
      if (row.matches(HEADINGS)) {
        const headings = [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(cell));
        labels = headings.map((cell) => (cell.querySelector(".unseen") ? "" : cell.textContent.trim()));
      }
      if (row.matches(`thead > tr, ${HEADINGS}`)) continue;
      let column = 0;
      for (const cell of row.cells) {
        if (cell.colSpan === 1 && labels[column]) cell.dataset.label = labels[column];
        cell.toggleAttribute("data-blank", !cell.childElementCount && !cell.textContent.trim());
        column += cell.colSpan;
      }
    }
  }
}

function decorate() {
  labelCells();
  makeTablesReachable();
  showLocalTimes();
  markOpenCase();
  expireToasts();
}

function closePanel() {
  const closer = document.querySelector("[data-close-panel]");
  if (!closer) return;
  const opener = closer.closest(".panel").dataset.opener;
  if (closer.href) history.replaceState(history.state, "", closer.href);
  byId("panel").replaceChildren();
  markOpenCase();
  byId(opener)?.focus({ preventScroll: true });
}

on("click", (event) => {
  event.target.closest("[data-dismiss]")?.closest(".toast").remove();
  if (event.target.closest("#expand-menu")) byId("expand-menu").ariaExpanded = byId("expand-menu").ariaExpanded === "false";
  if (event.target.closest("[data-close-panel]")) {
    event.preventDefault();
    closePanel();
  }
});

// Let the browser open a new tab or window on a modified click, which htmx would intercept.
on("click", (event) => {
  if ((event.ctrlKey || event.metaKey || event.shiftKey) && event.target.closest("a[hx-get]")) event.stopPropagation();
}, { capture: true });

const isChoosing = () => document.querySelector(":popover-open, dialog[open]");

on("keydown", (event) => {
  if (event.key !== "Escape" || isChoosing()) return;
  closePanel();
  if (byId("expand-menu")) byId("expand-menu").ariaExpanded = "false";
});

on("beforetoggle", ({ target: menu, newState }) => {
  if (newState !== "open" || !menu.matches(".menu")) return;
  const button = byId(`open-${menu.id}`).getBoundingClientRect();
  const { clientWidth, clientHeight } = document.documentElement;
  const opensUp = button.bottom > clientHeight - 200;
  menu.style.right = `${clientWidth - button.right}px`;
  menu.style.top = opensUp ? "auto" : `${button.bottom + 4}px`;
  menu.style.bottom = opensUp ? `${clientHeight - button.top + 4}px` : "auto";
}, { capture: true });

let confirmed = null;
on("submit", (event) => {
  const form = event.target;
  if (!form.dataset.confirm || form === confirmed) return;
  event.preventDefault();
  event.stopPropagation();
  const dialog = byId("confirm");
  byId("question").textContent = form.dataset.confirm;
  const className = event.submitter.matches(".danger") ? "button danger" : "button primary";
  Object.assign(dialog.querySelector("[value=yes]"), { className, textContent: event.submitter.textContent });
  dialog.returnValue = "";
  dialog.onclose = () => {
    if (dialog.returnValue !== "yes") return;
    confirmed = form;
    form.requestSubmit();
    confirmed = null;
  };
  dialog.showModal();
}, { capture: true });

let isPointerDown = false;
on("pointerdown", (event) => (isPointerDown = event.button === 0));
for (const type of ["pointerup", "pointercancel"]) on(type, () => (isPointerDown = false));

// Skip a poll's swap if it would close a menu, clear a selection or swallow a click. The next poll catches up.
on("htmx:beforeSwap", ({ detail }) => {
  const isPoll = detail.target.matches("[data-live]") && !detail.requestConfig.triggeringEvent;
  const selection = getSelection();
  const isSelecting = !selection.isCollapsed && detail.target.contains(selection.anchorNode);
  if (isPoll && (isPointerDown || isSelecting || isChoosing())) detail.shouldSwap = false;
});

on("htmx:afterSwap", ({ detail: { target } }) => {
  decorate();
  if (target.id === "dialog" && !target.open) target.showModal();
  if (target.id === "panel" || target.id === "pane") {
    target.scrollTop = 0;
    if (!target.contains(document.activeElement)) byId("panel-title").focus({ preventScroll: true });
  }
});

on("htmx:afterRequest", ({ detail }) => {
  byId("offline").hidden = Boolean(detail.successful);
});

function printIfAsked() {
  if (location.hash !== "#print") return;
  history.replaceState(history.state, "", location.pathname + location.search);
  print();
}

addEventListener("load", printIfAsked);
addEventListener("hashchange", printIfAsked);
decorate();
