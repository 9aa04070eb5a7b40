const { segments } = require("./path");
const { compile, match } = require("./pattern");

class Router {
  #routes = [];

  add(method, pattern, handler) {
    this.#routes.push({ method, pattern, handler, parts: compile(pattern) });
  }

  list() {
    return this.#routes.map((route) => `${route.method} ${route.pattern}`);
  }

  /** Returns { handler, params }, or null if no route matches. */
  find(method, url) {
    const wanted = segments(url);
    for (const route of this.#routes) {
      const params = route.method === method && match(route.parts, wanted);
      if (params) return { handler: route.handler, params };
    }
    return null;
  }
}

module.exports = { Router };
