// A part that reloads on a signal misses one sent while its replacement is on the way. The replacement then reloads.

const SIGNALS = ["refresh", "reviewed"];
const latest = new Map();
const knownAtSending = new WeakMap();

// Captured, so that a signal is known before the requests that it causes are sent.
for (const name of SIGNALS) document.addEventListener(name, (event) => latest.set(name, event), { capture: true });

document.addEventListener("htmx:beforeSend", ({ detail: { xhr } }) => knownAtSending.set(xhr, new Map(latest)));

document.addEventListener("htmx:afterSettle", ({ target: arrived, detail: { xhr } }) => {
  for (const [name, event] of latest) {
    if (event === knownAtSending.get(xhr).get(name)) continue;
    const listens = `[hx-trigger*="${name} from:body"]`;
    for (const part of [arrived, ...arrived.querySelectorAll(listens)]) {
      // The page's banner reports a request that failed.
      if (part.matches(listens)) htmx.ajax("get", part.getAttribute("hx-get"), { source: part, event }).catch(() => {});
    }
  }
});
