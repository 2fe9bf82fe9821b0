// A poll patches the page in place. Whatever has not changed is not touched, so a selection, a
// tick, half-typed text, the focus and the scroll position all stay as the reader left them.
// A poll never navigates, and never changes a form that the reader has begun to fill in.

const editedForms = new Set();

// A list's form is its rows, which must go on changing. Their ticks are kept as they are patched.
function formToHold(control) {
  const form = control?.matches("input, select, textarea") && control.closest("#live form");
  return form && !form.querySelector("table") ? form : null;
}

document.addEventListener("input", ({ target }) => {
  if (formToHold(target)) editedForms.add(formToHold(target));
});

function hasText(form) {
  const fields = form.querySelectorAll("textarea, input:not([type]), input[type=text]");
  return [...fields].some((field) => field.value.trim() && field.value !== field.defaultValue);
}

// The browser asks before a link, or another form, takes the reader away from unsaved words.
let submitted = null;
document.addEventListener("submit", ({ target }) => (submitted = target));
addEventListener("beforeunload", (event) => {
  const unsaved = [...editedForms].filter((form) => form !== submitted && form.isConnected);
  submitted = null;
  if (unsaved.some((form) => form.method === "post" && hasText(form))) event.preventDefault();
});

function isHeld(node) {
  return editedForms.has(node) || node === formToHold(document.activeElement);
}

function isSameThing(old, fresh) {
  if (old?.nodeName !== fresh.nodeName || old.id !== fresh.id) return false;
  return old.nodeName !== "FORM" || old.getAttribute("action") === fresh.getAttribute("action");
}

// What surrounded an edited form has gone. It takes the place of its fresh copy, if there is one.
function putBack(form) {
  const twin = [...document.querySelectorAll("#live form")].find((each) => isSameThing(form, each));
  if (twin) {
    twin.replaceWith(form);
    form.closest("details")?.setAttribute("open", "");
  } else if (hasText(form)) {
    const kept = document.getElementById("kept");
    const why = { className: "notice warn", role: "alert", textContent: kept.dataset.why };
    kept.append(Object.assign(document.createElement("p"), why), form);
    kept.hidden = false;
  }
}

function patch(old, fresh) {
  if (isHeld(old)) {
    // Each sign-in changes the token.
    const token = "[name=csrfmiddlewaretoken]";
    if (old.querySelector(token)) patch(old.querySelector(token), fresh.querySelector(token));
    return;
  }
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
    if (isSameThing(cursor, node)) {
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
    const focused = document.activeElement;
    const editing = [...editedForms].filter((form) => target.contains(form));
    patchChildren(target, fragment);
    editing.filter((form) => !form.isConnected).forEach(putBack);
    if (focused !== document.activeElement && focused.isConnected) focused.focus();
    if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
    htmx.process(target);
    return true;
  },
});

document.addEventListener("htmx:configRequest", ({ target, detail }) => {
  if (target.id !== "poll") return;
  detail.headers["Waybill-Stamp"] = document.getElementById("content")?.dataset.stamp ?? "";
  detail.headers["Waybill-Person"] = document.body.dataset.person;
});

document.addEventListener("htmx:beforeRequest", (event) => {
  if (event.target.id === "poll" && document.hidden) event.preventDefault();
});

// A refusal brings its own notice, which stays until a request is next answered with the page.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful) return;
  document.getElementById("poll-failed").hidden = true;
  if (detail.xhr.status < 400) document.getElementById("poll-refused").replaceChildren();
});

for (const failure of ["htmx:sendError", "htmx:responseError", "htmx:timeout"]) {
  document.addEventListener(failure, () => {
    document.getElementById("poll-failed").hidden = false;
  });
}

// Signing in leaves the page, so with something typed on it that happens in another tab.
document.addEventListener("click", ({ target }) => {
  if (target.id !== "sign-in-again") return;
  target.target = editedForms.size || document.querySelector("#ticked :checked") ? "_blank" : "";
});
