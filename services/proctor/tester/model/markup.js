// An element's HTML with its live state. Code is left out, since it shows what the app is meant to
// do and not what it does.
(element) => {
  const copy = document.implementation.createHTMLDocument().importNode(element, true);
  const copies = [copy, ...copy.querySelectorAll("*")];
  [element, ...element.querySelectorAll("*")].forEach((live, position) => {
    const each = copies[position];
    for (const name of each.getAttributeNames()) if (/^on/.test(name)) each.removeAttribute(name);
    if (live.matches("option")) each.toggleAttribute("selected", live.selected);
    else if (live.matches("[type=checkbox], [type=radio]")) each.toggleAttribute("checked", !!live.checked);
    else if (live.matches("input")) each.setAttribute("value", live.value);
    else if (live.matches("textarea")) each.textContent = live.value;
    if (getComputedStyle(live).textDecorationLine.includes("line-through"))
      each.style.textDecorationLine = "line-through";
  });
  for (const each of copy.querySelectorAll("script, style")) each.remove();
  return copy.outerHTML;
}
