// A poll patches the page in place. Whatever has not changed is not touched, so a selection, a
// tick, half-typed text, the focus and the scroll position all stay as the reader left them.

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    // The reader opens and closes a <details>. A form's one-time id must outlive a poll.
    if (name === "open" || old.name === "submission") continue;
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

function patchChildren(parent, fresh) {
  const byId = new Map([...parent.children].filter((el) => el.id).map((el) => [el.id, el]));
  const wanted = new Set([...fresh.children].map((el) => el.id));
  let cursor = parent.firstChild;
  const dropUntil = (isKept) => {
    while (cursor && !isKept(cursor)) {
      const gone = cursor;
      cursor = cursor.nextSibling;
      byId.delete(gone.id);
      // A row that someone has ticked stays, though newer ones have pushed it off the page.
      if (!gone.matches?.("tr:has(:checked), label:has(:checked)")) gone.remove();
    }
  };
  for (const node of [...fresh.childNodes]) {
    if (byId.has(node.id)) dropUntil((old) => old.id === node.id);
    else dropUntil((old) => !old.id || wanted.has(old.id));
    if (cursor?.nodeName === node.nodeName && cursor.id === node.id) {
      patch(cursor, node);
      cursor = cursor.nextSibling;
    } else {
      parent.insertBefore(node, cursor);
    }
  }
  dropUntil(() => false);
}

function isInView(element) {
  return element.getBoundingClientRect().top >= 0;
}

htmx.defineExtension("patch", {
  handleSwap(style, target, fragment) {
    if (style !== "patch") return false;
    // New rows push the others down, so the page scrolls along with the first row in view.
    const rows = scrollY ? [...target.querySelectorAll("tr[id]")] : [];
    const anchor = rows[0]?.getBoundingClientRect().top < 0 && rows.find(isInView);
    const top = anchor && anchor.getBoundingClientRect().top;
    patchChildren(target, fragment);
    if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
    htmx.process(target);
    return true;
  },
});

document.addEventListener("htmx:configRequest", ({ target, detail }) => {
  if (target.id === "poll") detail.headers["Waybill-Stamp"] = document.getElementById("content").dataset.stamp;
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.target.id === "poll" && document.hidden) event.preventDefault();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.successful) document.getElementById("poll-failed").hidden = true;
});

for (const failure of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) {
  document.addEventListener(failure, () => {
    document.getElementById("poll-failed").hidden = false;
  });
}
