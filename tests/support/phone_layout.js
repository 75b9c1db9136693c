// Lists what a reader could not read at the window's width: text that is covered, clipped or cut mid-word, and
// whatever scrolls sideways. Only a matrix, a grid of records, Django admin's lists and code may scroll.
() => {
  const MAY_SCROLL = "[data-matrix], .record-grid, #result_list, pre, textarea";
  const faults = new Set();
  const width = document.documentElement.clientWidth;
  const report = (fault, node) => faults.add(`${fault}: “${(node.value || node.textContent).trim().replace(/\s+/g, " ").slice(0, 60)}”`);
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  if (document.documentElement.scrollWidth > width) faults.add("The page scrolls sideways.");

  // On a phone, an open panel takes the page's place.
  const root = document.querySelector("#panel:has(.panel)") ?? document.body;
  const boxes = [];

  function visit(element, frame, floats) {
    const style = getComputedStyle(element);
    if (style.display === "none" || style.visibility === "hidden" || style.clipPath !== "none") return;
    const box = element.getBoundingClientRect();
    // A toast, or a bar that sticks to the top or the bottom, uncovers the page as that scrolls.
    const sticks = style.position === "sticky" && (style.top !== "auto" || style.bottom !== "auto");
    if (sticks || style.position === "fixed") floats = element;
    const isControl = element.matches("input, select, textarea, .button");
    const isOnTop = !["static", "relative"].includes(style.position) && style.backgroundColor !== "rgba(0, 0, 0, 0)";
    if ((isControl || isOnTop) && element !== root) add(element, box, frame, floats);
    if (element.matches("input, select, textarea")) return;
    if (style.overflowX !== "visible") {
      const scrolls = style.overflowX !== "hidden" && element.scrollWidth > element.clientWidth + 1;
      if (scrolls && !element.matches(MAY_SCROLL) && !element.querySelector(MAY_SCROLL)) report("Scrolls sideways", element);
      const showsEllipsis = style.textOverflow === "ellipsis" || style.webkitLineClamp !== "none";
      const [top, bottom] = element === root ? [-Infinity, Infinity] : [box.top, box.bottom];
      frame = { left: box.left, right: box.right, top, bottom, mayClip: frame.mayClip || scrolls || showsEllipsis };
    }
    // Of the folded sections that share a name, only one can be open.
    for (const child of element.matches("details:not([open])") ? [element.firstElementChild] : element.childNodes) {
      if (child.nodeType === Node.ELEMENT_NODE) visit(child, frame, floats);
      else if (child.nodeType === Node.TEXT_NODE && child.data.trim()) visitText(child, frame, floats);
    }
  }

  function visitText(text, frame, floats) {
    const range = new Range();
    range.selectNodeContents(text);
    const lines = [...range.getClientRects()];
    for (const line of lines) add(text, line, frame, floats);
    if (lines.length < 2 || text.parentElement.closest("pre, code")) return;
    // An address or a key has no better place to break.
    for (const { 1: word, index } of text.data.matchAll(/(?<!\S)(\p{P}?[\p{L}\p{N}]{2,24})\p{P}?(?!\S)/gu)) {
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      if (new Set([...range.getClientRects()].map((part) => part.top)).size > 1) faults.add(`Cut mid-word: “${word}”`);
    }
  }

  function add(node, box, frame, floats) {
    if (!box.width) return;
    if (!frame.mayClip && (box.left < frame.left - 1 || box.right > frame.right + 1)) report("Clipped", node);
    const [left, right] = [Math.max(box.left, frame.left), Math.min(box.right, frame.right)];
    boxes.push({ node, floats, left, right, top: Math.max(box.top, frame.top), bottom: Math.min(box.bottom, frame.bottom) });
  }

  visit(root, { left: 0, right: width, top: -Infinity, bottom: Infinity, mayClip: false }, null);
  boxes.sort((one, other) => one.top - other.top);
  boxes.forEach((one, position) => {
    for (const other of boxes.slice(position + 1)) {
      // Lines of text overlap by a few pixels where they are set tightly.
      if (other.top > one.bottom - 5) break;
      const overlaps = Math.min(one.right, other.right) - Math.max(one.left, other.left) > 1 && other.bottom - other.top > 5;
      const holds = (outer, inner) => outer.node.contains(inner.node);
      if (overlaps && one.floats === other.floats && !holds(one, other) && !holds(other, one)) {
        report("Covered", one.node.nodeType === Node.TEXT_NODE ? one.node : other.node);
      }
    }
  });
  return [...faults];
};
