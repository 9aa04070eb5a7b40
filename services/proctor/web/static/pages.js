import { keepFresh } from "./live.js";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
let submitted; // the form that is on its way
const isTyping = (element) => element.matches("textarea, select, input:not([type=checkbox])");

function showLocalTimes(root) {
  for (const time of all("time", root)) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (style.colorScheme = isDark ? "light" : "dark"));
}

async function copyLink(button) {
  const address = new URL(button.dataset.copy, location).href;
  try {
    await navigator.clipboard.writeText(address);
    button.textContent = "Copied";
  } catch {
    prompt("Copy this link:", address); // there is no clipboard without HTTPS
  }
}

function chooseRow(row) {
  for (const each of all(".verdict")) each.classList.toggle("current", each === row);
}

function press(key) {
  const rows = all(".verdict");
  const current = document.querySelector(".verdict.current");
  if (current && (key === "s" || key === "w")) {
    const next = rows[rows.indexOf(current) + (key === "s" ? 1 : -1)] ?? current;
    chooseRow(next);
    next.scrollIntoView({ block: "nearest" });
    return true;
  }
  const target =
    (current && all("[data-row-key]", current).find((each) => each.dataset.rowKey === key)) ??
    all("[data-key]").find((each) => each.dataset.key === key);
  if (target) isTyping(target) ? target.focus() : target.click();
  return Boolean(target);
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!isTyping(event.target)) {
    // A key that is held down must not give a verdict on one trial after another.
    if (!event.repeat && !submitted?.matches(".verdict") && press(event.key)) event.preventDefault();
  } else if (event.key === "Escape") {
    event.target.blur();
  } else if (event.key === "Enter" && !event.shiftKey && event.target.name === "note") {
    event.preventDefault();
    event.target.form.requestSubmit(event.target.form.elements.keep);
  }
});

// Choosing a row moves the others, so a mouse chooses only when its click has landed.
addEventListener("focusin", ({ target }) => target.matches?.(".verdict :focus-visible") && chooseRow(target.closest(".verdict")));

addEventListener("click", ({ target }) => {
  if (target.closest?.(".verdict")) chooseRow(target.closest(".verdict"));
  if (target.id === "theme") switchTheme();
  if (target.id === "back") history.back();
  if (target.dataset?.copy) copyLink(target);
});

addEventListener("change", ({ target }) => target.form?.matches(".filters") && target.form.requestSubmit());

addEventListener("submit", (event) => {
  // Until the next page is there, another key would change the verdict that was just given.
  if (submitted?.matches(".verdict")) return event.preventDefault();
  const form = (submitted = event.target);
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  if (form.matches(".filters")) {
    event.preventDefault();
    const url = new URL(location.pathname, location);
    url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    location.assign(url);
  }
});

addEventListener("beforeunload", (event) => {
  const isUnsaved = (note) => note.value !== note.defaultValue && note.form !== submitted;
  if (all("textarea[name=note]").some(isUnsaved)) {
    event.preventDefault();
    submitted = undefined; // the visitor may choose to stay
  }
});

// After Back, a browser may show the page as it was left, with a filter that the address lacks.
addEventListener("pageshow", (event) => event.persisted && location.reload());

document.getElementById("insecure")?.toggleAttribute("hidden", isSecureContext);
const chosen = document.querySelector(".verdict.current");
if (chosen && location.search.includes("row=")) chosen.scrollIntoView({ block: "nearest" });
showLocalTimes(document);
keepFresh(showLocalTimes);
