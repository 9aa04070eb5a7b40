const KINDS = { ":": "parameter", "*": "rest" };

function compile(pattern) {
  return pattern
    .split("/")
    .filter(Boolean)
    .map((text) => {
      const kind = KINDS[text[0]];
      return kind ? { kind, name: text.slice(1) } : { kind: "fixed", text };
    });
}

/** Returns the parameters, or null if the segments do not match. */
function match(parts, segments) {
  const params = {};
  for (const [index, part] of parts.entries()) {
    if (index >= segments.length) return null;
    if (part.kind === "rest") return { ...params, [part.name]: segments.slice(index).join("/") };
    if (part.kind === "parameter") params[part.name] = segments[index];
    else if (part.text !== segments[index]) return null;
  }
  return parts.length === segments.length ? params : null;
}

module.exports = { compile, match };
