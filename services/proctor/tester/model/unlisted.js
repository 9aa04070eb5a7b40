// Canvases, and spans that take clicks, have no role and so no line in a snapshot.
() => {
  const isShown = (each) => each.checkVisibility({ visibilityProperty: true });
  const points = (each) => getComputedStyle(each).cursor === "pointer";
  const isControl = (each) => each.title || (points(each) && !points(each.parentElement));
  const found = [...document.querySelectorAll("canvas, span:not([role]), i, svg")]
    .slice(0, 2000)
    .filter((each) => isShown(each) && (each.matches("canvas") || isControl(each)))
    .slice(0, 40);
  const line = (each) => {
    const css = each.localName + (each.classList[0] ? `.${CSS.escape(each.classList[0])}` : "");
    const nth = [...document.querySelectorAll(css)].filter(isShown).indexOf(each);
    const about = each.matches("canvas")
      ? `${each.clientWidth}x${each.clientHeight} on the screen, ${each.width}x${each.height} inside`
      : [each.textContent.trim().slice(0, 40), each.title].filter(Boolean).join(" | ");
    return `- ${JSON.stringify({ css, nth })}: ${about}`;
  };
  return found.length ? ["Also there, by target:", ...found.map(line)].join("\n") : "";
}
