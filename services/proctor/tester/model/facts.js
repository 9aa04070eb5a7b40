// What can identify an element. `typed` are the texts that the test has entered.
(element, typed) => {
  const kind = (each) => each.localName + (each.classList[0] ? `.${CSS.escape(each.classList[0])}` : "");
  const path = (each) => !each.parentElement ? "html" : `${path(each.parentElement)} > ` +
    `${each.localName}:nth-child(${[...each.parentElement.children].indexOf(each) + 1})`;
  // An id with a digit or a colon in it is likely to be generated.
  const handles = (each) => ["id", "data-testid", "name"].flatMap((name) => {
    const value = each.getAttribute(name) ?? "";
    return /^[a-z][a-z_-]*$/i.test(value) ? [`${each.localName}[${name}=${value}]`] : [];
  });
  const ancestors = [];
  for (let up = element; (up = up.parentElement ?? up.getRootNode().host) && up !== document.body;)
    ancestors.push(up);
  const typedIn = (each) => {
    const values = [each, ...each.querySelectorAll("input")].map((input) => input.value ?? "");
    const text = [each.innerText, ...values].join("\n");
    return typed.filter((entered) => text.includes(entered));
  };

  const owners = ancestors.flatMap((up) => {
    const others = [...up.querySelectorAll("li, tr")].filter((item) => !item.contains(element));
    const isOwn = (entered) => !others.some((item) => item.innerText.includes(entered));
    const text = typed.findLast((entered) => up.innerText?.includes(entered) && isOwn(entered));
    return text ? [{ css: kind(up), has_text: text }] : [];
  });
  const titled = ancestors.slice(0, 3).flatMap((up) => {
    const title = up.querySelector(":scope > :is(h1, h2, h3, h4, h5, h6, legend, th, dt, label)");
    const text = title && !title.contains(element) && title.innerText.trim();
    return text && text.length <= 80 ? [{ css: kind(up), has_text: text }] : [];
  });
  const regions = ancestors.slice(0, 3).flatMap((up) =>
    [...handles(up), ...(up.matches("div:not([class]), span:not([class])") ? [] : [kind(up)])]);
  return JSON.stringify({
    text: element.innerText?.trim() ?? "",
    placeholder: element.getAttribute("placeholder") ?? "",
    handles: handles(element),
    kind: kind(element),
    path: path(element),
    owners: [...owners.slice(0, 2), ...titled.slice(0, 1)],
    regions: regions.map((css) => ({ css })),
    typed: [element, ...ancestors.slice(0, 6)].map(typedIn),
  });
}
