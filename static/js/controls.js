function announce(text) {
  document.getElementById("announcer").textContent = text;
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.dataset.copy || button.previousElementSibling.textContent);
  announce(document.body.dataset.copied);
  const icon = button.querySelector("use");
  button.classList.add("copied");
  icon.setAttribute("href", "#i-good");
  setTimeout(() => {
    button.classList.remove("copied");
    icon.setAttribute("href", "#i-copy");
  }, 1200);
});

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.key !== "/" || !search || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  search.select();
});

// After a filter or a tab, tell a screen reader what the list now holds.
document.addEventListener("htmx:afterSettle", ({ detail }) => {
  if (!detail.boosted) return;
  announce([...document.querySelectorAll("[data-announce]")].map((el) => el.textContent).join(" "));
});

// The language switch is outside what a filter replaces, so it learns the address when used.
document.addEventListener("submit", ({ target }) => {
  if (target.closest(".account") && target.elements.next) {
    target.elements.next.value = location.pathname + location.search;
  }
});

// On a phone the sections are a strip that scrolls sideways.
const here = document.querySelector(".side [aria-current]");
if (here) here.parentElement.scrollLeft = here.offsetLeft - innerWidth / 3;
