// Keeps a page up to date by asking for it again. No connection or position is kept, so it goes on
// after a restart, and on any replica.

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const regionsOf = (page) => [...page.querySelectorAll("[data-region]")];
// A swap would lose a click that has begun, close a menu, or drop the selected text.
const isBusy = (region) =>
  region.querySelector(":active, select:focus") || (!getSelection().isCollapsed && region.contains(getSelection().anchorNode));

// Swaps a region for its newer self, and keeps what the visitor opened, ticked, scrolled or focused.
function replace(old, fresh) {
  const pairs = (selector) => {
    const now = fresh.querySelectorAll(selector);
    return [...old.querySelectorAll(selector)].map((was, index) => [was, now[index]]).filter(([, is]) => is);
  };
  for (const [was, is] of pairs("details")) is.open ||= was.open;
  for (const { id } of old.querySelectorAll("input[id]:checked")) fresh.querySelector(`#${id}`)?.toggleAttribute("checked", true);
  const scrolls = pairs(".scrolls, pre").map(([was, is]) => [is, was.scrollLeft, was.scrollTop]);
  const [, focused] =
    pairs("a, button, input, summary").find(([was, is]) => was === document.activeElement && was.href === is.href) ?? [];
  old.replaceWith(fresh);
  for (const [element, left, top] of scrolls) element.scrollTo(left, top);
  focused?.focus({ preventScroll: true });
}

export async function keepFresh(prepare) {
  const shown = new Map(regionsOf(document).map((region) => [region.id, region.outerHTML]));
  const offline = document.getElementById("offline");
  const url = new URL(location);
  url.searchParams.set("wait", "1");
  let { live, pending } = document.body.dataset;
  let delay = pending === undefined ? 1000 : 0;
  while (live !== undefined || pending !== undefined) {
    await pause(delay);
    delay = 1000;
    if (document.hidden && pending === undefined) continue;
    const start = performance.now();
    const response = await fetch(url).catch(() => null);
    const html = response && response.status < 500 ? await response.text().catch(() => null) : null;
    offline.hidden = html !== null;
    if (html === null) continue;
    if (response.redirected || !response.ok || document.getElementById("error")) return location.reload();
    const page = new DOMParser().parseFromString(html, "text/html");
    prepare(page);
    document.title = page.title;
    ({ live, pending } = page.body.dataset);
    for (const fresh of regionsOf(page)) {
      const old = document.getElementById(fresh.id);
      if (!old || shown.get(fresh.id) === fresh.outerHTML) continue;
      if (isBusy(old)) {
        live = ""; // try again, even if this was the last change
      } else {
        shown.set(fresh.id, fresh.outerHTML);
        replace(old, fresh);
      }
    }
    // A large run's page takes longer, and must not keep the server from the run itself.
    delay = Math.min(Math.max(1000, 10 * (performance.now() - start)), 10000);
  }
}
