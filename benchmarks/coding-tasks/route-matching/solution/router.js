const { segments } = require("./path");
const { compile, match } = require("./pattern");

const RANKS = { fixed: "0", parameter: "1", rest: "2" };

class Router {
  #routes = [];

  add(method, pattern, handler) {
    const parts = compile(pattern);
    const rank = parts.map((part) => RANKS[part.kind]).join(""); // compared as text
    this.#routes.push({ method, pattern, handler, parts, rank });
  }

  list() {
    return this.#routes.map((route) => `${route.method} ${route.pattern}`);
  }

  /** Returns { handler, params }, or null if no route matches. */
  find(method, url) {
    const wanted = segments(url);
    if (!wanted) return null;
    let best = null;
    for (const route of this.#routes) {
      const params = route.method === method && match(route.parts, wanted);
      if (params && (!best || route.rank < best.rank)) best = { ...route, params };
    }
    return best && { handler: best.handler, params: best.params };
  }
}

module.exports = { Router };
