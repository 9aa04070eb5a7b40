// What a snapshot leaves out: strike-through, and canvases and clickable spans, which have no role.
() => {
  const under = (root) => [...root.querySelectorAll("*")].flatMap(
    (each) => each.shadowRoot ? [each, ...under(each.shadowRoot)] : [each]);
  const isShown = (each) => each.checkVisibility({ visibilityProperty: true });
  const shown = under(document).slice(0, 10000).filter(isShown);
  const points = (each) => each && getComputedStyle(each).cursor === "pointer";
  const isControl = (each) => each.title || (points(each) && !points(each.parentElement));
  const words = (each) => each.textContent.trim().replace(/\s+/g, " ").slice(0, 60);

  const target = (each) => {
    const css = each.localName + (each.classList[0] ? `.${CSS.escape(each.classList[0])}` : "");
    const nth = shown.filter((other) => other.matches(css)).indexOf(each);
    const about = each.matches("canvas")
      ? `${each.clientWidth}x${each.clientHeight} on the screen, ${each.width}x${each.height} inside`
      : [words(each), each.title].filter(Boolean).join(" | ");
    return `${JSON.stringify({ css, nth })}: ${about}`;
  };
  const roleless = shown.filter(
    (each) => each.matches("canvas") || (each.matches("span:not([role]), i, svg") && isControl(each)));
  const struck = shown.filter(
    (each) => getComputedStyle(each).textDecorationLine.includes("line-through") && words(each));
  const list = (heading, found, line) =>
    found.length ? [heading, ...found.slice(0, 40).map((each) => `  ${line(each)}`)] : [];
  return [
    ...list("Also there, by target:", roleless, target),
    ...list("Struck through:", struck, (each) => JSON.stringify(words(each))),
  ].join("\n");
}
